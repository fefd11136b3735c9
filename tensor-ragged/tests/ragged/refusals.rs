use tensor_ragged::*;

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T>, message: &str) {
    let error = result.unwrap_err().to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn errors_name_the_row() {
    let (rt, values) = (ragged![[1, 2], [3]], || vec![1, 2, 3]);
    assert_says(RaggedTensor::from_row_splits(values(), vec![0, 2, 1, 3]), "row 1 ends at 1");
    assert_says(RaggedTensor::from_row_lengths(values(), [1, -1]), "row 1 has length -1");
    assert_says(RaggedTensor::from_row_lengths(values(), [1, 1]), "there are 3 values");
    assert_says(RaggedTensor::from_value_rowids(values(), [0, 1, 0], 2), "(position 2) follows 1");
    assert_says(RaggedTensor::from_padded([[1], [2]], [1, 2]), "row 1 has length 2");
    assert_says(RaggedTensor::from_sparse([[0, 1]], vec![1], 1), "leaves a gap");
    assert_says(RaggedTensor::range(0, 3, [1, 0]), "row 1: range");
    assert_says(RaggedTensor::concat(&[&rt, &ragged![[1]]], 1), "part 1 has 1 rows, not 2");
    assert_says(rt.gather_rows([0, -1]), "gather_rows: index -1 (at [1])");
    assert_says(rt.gather_within(ragged![[2], []]), "index 2 (row 0, position 0)");
    assert_says(rt.boolean_mask(ragged![[true, true], []]), "row 1 of the mask has length 0");
    assert_says(rt.slice(s![.., 0]), "cannot follow a range");
}

#[test]
fn results_too_large_for_memory_are_errors() {
    let (rt, huge) = (ragged![[1, 2], [3]], usize::MAX);
    let hollow =
        RaggedTensor::from_row_lengths(Tensor::<u8>::zeros([huge / 4, 0]).unwrap(), [huge / 4])
            .unwrap();
    let errors = [
        Pad::new(0).length(huge / 64).run(&Sequential, &rt).err(),
        rt.tile([huge, 1]).err(),
        rt.tile([1, huge]).err(),
        RaggedTensor::range(0, [i64::MAX; 3], 1).err(),
        RaggedTensor::group_by_rowids([1], [0], huge).err(),
        RaggedTensor::from_sparse([[0, i64::MAX - 1, 0]], vec![1], 1).err(),
        hollow.gather_rows([0; 5]).err(),
        hollow.value_rowids().err(),
    ];
    assert_eq!(
        errors.map(|error| error.map(|error| error.kind())),
        [Some(ErrorKind::OutOfMemory); 8]
    );
    assert_eq!(hollow.reverse(1).unwrap(), hollow);
}
