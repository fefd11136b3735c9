//! The worked examples, the element types and the errors.

use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::{
    Element, ErrorKind, Partition, Reduce, Result, Scatter, ScatterNd, ScatterPlan, ScatterRows,
    Sequential, Sharded, Tensor, bf16, f16, s, scatter, scatter_nd, scatter_nd_in_place,
    scatter_rows, tensor,
};

fn counting(shape: [usize; 2]) -> Tensor<i32> {
    Tensor::arange(1, (shape[0] * shape[1]) as i32 + 1, 1).unwrap().reshape(shape).unwrap()
}

fn into_zeros(axis: isize, index: Tensor<i64>, src: &Tensor<i32>) -> Result<Tensor<i32>> {
    Scatter::along(axis).run_copy(&Sequential, Tensor::zeros([3, 5])?, index, src)
}

fn message<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn values_go_where_the_index_says() -> Result<()> {
    let (a, b) = (counting([2, 5]), counting([3, 4]));
    let expected = tensor![[1, 0, 0, 4, 0], [0, 2, 0, 0, 0], [0, 0, 3, 0, 0]];
    assert_eq!(into_zeros(0, tensor![[0, 1, 2, 0]], &a)?, expected);
    let expected = tensor![[1, 2, 3, 0, 0], [6, 7, 0, 0, 8], [0, 0, 0, 0, 0]];
    assert_eq!(into_zeros(1, tensor![[0, 1, 2], [0, 1, 4]], &a)?, expected);
    let expected = tensor![[1, 2, 3, 0, 0], [0, 0, 0, 0, 0], [0, 0, 0, 0, 0]];
    assert_eq!(into_zeros(1, tensor![[0, 1, 2]], &a)?, expected);
    let expected = tensor![[1, 2, 3, 0, 0], [5, 6, 0, 0, 7], [0, 0, 9, 10, 11]];
    assert_eq!(into_zeros(1, tensor![[0, 1, 2], [0, 1, 4], [2, 3, 4]], &b)?, expected);
    Ok(())
}

#[test]
fn the_index_may_be_longer_on_the_scatter_axis_and_the_last_duplicate_wins() -> Result<()> {
    let result = into_zeros(1, tensor![[0, 1, 2, 3, 4, 0]], &counting([1, 6]))?;
    assert_eq!(result.row(0)?, [6, 2, 3, 4, 5]);
    Ok(())
}

#[test]
fn the_index_must_fit_the_destination_then_the_source_then_the_axis() {
    let (a, b) = (counting([2, 5]), counting([3, 4]));
    assert_eq!(
        message(into_zeros(1, tensor![[0, 1, 2], [0, 1, 4], [2, 3, 4]], &a)),
        "scatter: the index is larger than the source on axis 0: [3, 3] and [2, 5]"
    );
    assert_eq!(
        message(into_zeros(1, tensor![[0, 1, 2], [0, 1, 4], [2, 3, 4], [1, 1, 2]], &b)),
        "scatter: the index is larger than the destination on axis 0: [4, 3] and [3, 5]"
    );
    assert_eq!(
        message(into_zeros(0, tensor![[3]], &a)),
        "scatter: index 3 (at [0, 0]) is outside axis 0 of size 3"
    );
    assert_eq!(
        message(into_zeros(0, tensor![0], &a)),
        "scatter: the index has rank 1, but the destination has rank 2"
    );
}

#[test]
fn a_scalar_goes_to_every_indexed_cell() -> Result<()> {
    let mut dest = Tensor::<f32>::zeros([2, 3, 4])?;
    scatter(&mut dest, tensor![[1, 1, 2], [0, 0, 2]].unsqueeze(1)?, 1.5, 1)?;
    let set = [[0, 1, 0], [0, 1, 1], [0, 2, 2], [1, 0, 0], [1, 0, 1], [1, 2, 2]];
    assert_eq!(tensor_ops::nonzero(&dest)?, set);
    assert_eq!(tensor_ops::gather_nd(&dest, set)?, [1.5; 6]);
    Ok(())
}

#[test]
fn an_empty_index_changes_nothing_and_skips_the_shape_checks() -> Result<()> {
    let (mut dest, index) = (tensor![1, 2], Tensor::<i64>::zeros([7, 0, 3])?);
    scatter(&mut dest, &index, [[5]], 0)?;
    ScatterPlan::elements(&Sequential, &index, [2], 0)?.run(&Sequential, &mut dest, [[5]])?;
    assert_eq!(dest, [1, 2]);
    assert_eq!(
        message(scatter(&mut dest, &index, 5, 1)),
        "scatter: axis 1 does not exist at rank 1"
    );
    Ok(())
}

#[test]
fn the_first_bad_index_is_reported_and_nothing_is_written() -> Result<()> {
    let mut index = vec![1i64; 3000];
    (index[1700], index[2900]) = (-1, 2);
    let (column, original) = (Tensor::from_slice(&index, [3000, 1])?, tensor![[1.0f32], [2.0]]);
    on_every_backend(|backend| {
        let mut dest = original.view().to_tensor().unwrap();
        assert_eq!(
            message(Scatter::along(0).run(backend, &mut dest, &column, 9.0)),
            "scatter: index -1 (at [1700, 0]) is outside axis 0 of size 2"
        );
        assert_eq!(
            message(ScatterRows::new().run(backend, &mut dest, &index, 9.0)),
            "scatter_rows: index -1 (at [1700]) is outside the destination's 2 rows"
        );
        assert_eq!(
            message(ScatterNd::new().run(backend, &mut dest, &column, 9.0)),
            "scatter_nd: index -1 (at [1700, 0]) is outside axis 0 of size 2"
        );
        assert_eq!(
            ScatterPlan::rows(backend, &index, 2).unwrap_err().kind(),
            ErrorKind::OutOfRange
        );
        assert_eq!(dest, original);
    });
    Ok(())
}

#[test]
fn indices_are_checked_even_when_rows_are_empty() -> Result<()> {
    let mut dest = Tensor::<f32>::zeros([1 << 30, 0])?;
    ScatterRows::new().reduce(Reduce::Mean).run(&Sequential, &mut dest, [5, (1 << 30) - 1], 1.0)?;
    assert_eq!(scatter_rows(&mut dest, [1 << 30], 1.0).unwrap_err().kind(), ErrorKind::OutOfRange);
    Ok(())
}

#[test]
fn scatter_nd_adds_duplicates_and_checks_each_coordinate_against_its_own_axis() -> Result<()> {
    assert_eq!(scatter_nd([[1], [1]], [[1, 2], [3, 4]], [2, 2])?, [[0, 0], [4, 6]]);
    assert_eq!(scatter_nd([[9999]], 7, [10_000])?.as_slice().iter().sum::<i32>(), 7);
    assert_eq!(
        message(scatter_nd([[0, 2]], [1], [3, 2])),
        "scatter_nd: index 2 (at [0, 1]) is outside axis 1 of size 2"
    );
    let no_coordinates = Tensor::<i32>::zeros([1, 0])?;
    assert_eq!(scatter_nd(no_coordinates, [[1]], [1]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(scatter_nd([[0, 0]], [1], [1]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(scatter_nd([[0]], 1, [usize::MAX / 4]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn rows_of_the_source_must_match_the_index_and_the_destination() {
    let mut dest = counting([3, 2]);
    assert_eq!(
        message(scatter_rows(&mut dest, [0], [[1, 2], [3, 4]])),
        "scatter_rows: the source has shape [2, 2], but the index and destination call for [1, 2]"
    );
    assert_eq!(scatter_rows(&mut dest, [[0]], 1).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(scatter_rows(&mut Tensor::scalar(1), [0], 1).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn a_plan_refuses_a_destination_that_it_was_not_made_for() -> Result<()> {
    assert_eq!(
        message(ScatterPlan::rows(&Sequential, [2], 3)?.run(&Sequential, &mut [0; 2], 1)),
        "scatter_plan: the destination has shape [2], but the plan is for shapes that start with [3]"
    );
    let plan = ScatterPlan::elements(&Sequential, [2], [3], 0)?;
    assert_eq!(plan.run(&Sequential, &mut [[0]; 3], 1).unwrap_err().kind(), ErrorKind::Shape);
    let mut table = Sharded::split([0; 3], 2, Partition::Mod)?;
    let refusal = plan.run_sharded(&Sequential, &mut table, 1).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn shared_storage_is_refused_before_any_shard_is_written() -> Result<()> {
    let mut table = Sharded::split([1, 2, 3], 3, Partition::Mod)?;
    let mut shared = table.shards()[2].clone();
    let refusal = ScatterRows::new().run_sharded(&Sequential, &mut table, [0, 2], 9).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::SharedStorage);
    assert_eq!(table.join()?, [1, 2, 3]);
    assert!(message(scatter(&mut shared, [0], 9, 0)).contains("make_unique()"));
    Ok(())
}

#[test]
fn the_copying_forms_leave_the_destination_alone_and_fill_a_column_range() -> Result<()> {
    let (dest, mut wide) = (counting([2, 2]), Tensor::<i32>::zeros([2, 6])?);
    Scatter::along(1).run_into(&Sequential, &dest, [[1]], 7, wide.slice_mut(s![.., ..2])?)?;
    ScatterRows::new().run_into(&Sequential, &dest, [1], 8, wide.slice_mut(s![.., 2..4])?)?;
    ScatterNd::new().run_into(&Sequential, &dest, [0, 0], 8, wide.slice_mut(s![.., 4..])?)?;
    assert_eq!(wide, [[1, 7, 1, 2, 9, 2], [3, 4, 8, 8, 3, 4]]);
    assert_eq!(ScatterRows::new().run_copy(&Sequential, &dest, [0], 0)?, [[0, 0], [3, 4]]);
    assert_eq!(ScatterNd::new().run_copy(&Sequential, &dest, [1], 1)?, [[1, 2], [4, 5]]);
    assert_eq!(dest, counting([2, 2]));
    Ok(())
}

/// What a cell that holds `old` becomes when it is sent `values`.
fn reduced<T: Element>(reduce: Reduce, old: Option<T>, values: &[T]) -> T {
    let mut cell = [old.unwrap_or_default()];
    let options = ScatterRows::new().reduce(reduce).include_self(old.is_some());
    options
        .run(
            &Sequential,
            &mut cell,
            vec![0usize; values.len()],
            Tensor::from_slice(values, [values.len()]).unwrap(),
        )
        .unwrap();
    cell[0]
}

#[test]
fn integers_wrap_and_their_mean_rounds_down() {
    assert_eq!(reduced(Reduce::Add, Some(200u8), &[100]), 44);
    assert_eq!(reduced(Reduce::Multiply, Some(i64::MAX), &[2]), -2);
    assert_eq!(reduced(Reduce::Mean, Some(-4i64), &[-3]), -4);
    assert_eq!(reduced(Reduce::Mean, None, &[1u8; 256]), 0);
    assert_eq!(reduced(Reduce::Min, None, &[u8::MAX]), u8::MAX);
    assert_eq!(reduced(Reduce::Max, None, &[i64::MIN]), i64::MIN);
}

#[test]
fn half_precision_is_rounded_once() {
    let (large, small) = (f16::from_f32(2048.0), bf16::from_f32(256.0));
    assert_eq!(reduced(Reduce::Add, Some(large), &[f16::ONE; 4]), f16::from_f32(2052.0));
    assert_eq!(reduced(Reduce::Add, Some(small), &[bf16::ONE; 4]), bf16::from_f32(260.0));
}

#[test]
fn min_and_max_keep_nan_and_order_the_zeros() {
    assert!(reduced(Reduce::Max, Some(0.0), &[-f32::NAN, 1.0]).is_nan());
    assert!(reduced(Reduce::Min, Some(f32::NAN), &[1.0]).is_nan());
    let zeros =
        [Reduce::Min, Reduce::Max].map(|reduce| reduced(reduce, None, &[0.0f32, -0.0, 0.0]));
    assert_same_bits(&zeros, &[-0.0, 0.0]);
}

#[test]
fn bool_is_replaced_and_compared_but_has_no_arithmetic() {
    assert!(!reduced(Reduce::Replace, Some(true), &[true, false]));
    assert!(!reduced(Reduce::Max, None, &[false]) && reduced(Reduce::Max, None, &[true, false]));
    assert!(reduced(Reduce::Min, None, &[true]) && !reduced(Reduce::Min, None, &[false, true]));
    let refusal = scatter_nd_in_place(&mut [true], [[0]], true, Reduce::Add).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Type);
}
