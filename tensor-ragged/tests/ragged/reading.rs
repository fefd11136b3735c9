use tensor_ragged::*;

#[test]
fn the_four_ways_of_reading_agree() -> Result<()> {
    let rt = ragged![[1, 2], [3, 4, 5], [6], [], [7]];
    assert_eq!(rt.to_string(), "[[1, 2], [3, 4, 5], [6], [], [7]]");
    assert_eq!(rt.to_vecs(), [vec![1, 2], vec![3, 4, 5], vec![6], vec![], vec![7]]);
    assert_eq!(RaggedTensor::from_rows(rt.dense_rows()?)?, rt);
    assert_eq!(rt.values()?, tensor![1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(rt.row_splits(), [0, 2, 5, 6, 6, 7]);
    assert_eq!(rt.row_lengths(), [2, 3, 1, 0, 1]);
    assert_eq!(rt.value_rowids()?, [0, 0, 1, 1, 1, 2, 4]);
    assert_eq!((&rt[1], rt[[1, 2]], rt.get([0, 2])), (&[3, 4, 5][..], 5, None));
    assert_eq!(RaggedTensor::from_row_starts(rt.values()?, rt.row_starts())?, rt);
    assert_eq!(RaggedTensor::from_row_limits(rt.values()?, rt.row_limits())?, rt);
    assert_eq!(RaggedTensor::from_value_rowids(rt.values()?, rt.value_rowids()?, 5)?, rt);
    assert_eq!(rt.slice(s![1..3])?.flat_values().as_slice().as_ptr(), rt[1].as_ptr());
    Ok(())
}

#[test]
fn a_view_of_nested_splits_may_start_anywhere() -> Result<()> {
    let view =
        RaggedView::from_nested_row_splits(&[0, 1, 2, 3, 4][..], &[&[1, 3], &[1, 2, 2, 4, 5]])?;
    assert_eq!(view.to_ragged()?, ragged![[[], [2, 3]]]);
    Ok(())
}

#[test]
fn large_tensors_are_elided() {
    let rt = RaggedTensor::from_iter([0..2000, 0..2]);
    assert_eq!(format!("{rt:?}"), "i32[2, ?] [[0, 1, 2, ..., 1997, 1998, 1999], [0, 1]]");
    assert_eq!(format!("{:.2}", ragged![[0.5], []]), "[[0.50], []]");
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(RaggedTensor<u8>, RaggedView<u8>, AnyRagged, DenseOrRagged<u8>, RaggedBuilder<u8>)>();
    check::<(RowIter<u8>, RowIterMut<u8>, Pad<u8>, RaggedSlice, SparseCoordinates<u8>)>();
    check::<(RaggedConcat, RaggedStack, RaggedGather, RaggedMask, RaggedReverse, RaggedTile)>();
    check::<(GroupByRowids, MapValues<fn(u8) -> u8>, RaggedRange, Side, Unpad)>();
}
