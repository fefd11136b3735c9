//! Which differences between two answers matter.

use tensor_bench::{Agreement, Inputs};
use tensor_core::{Tensor, tensor};

fn verdict(agreement: Agreement, expected: Tensor<f32>, given: Tensor<f32>) -> Result<(), String> {
    let checked = agreement.check(&Inputs::default(), &vec![expected.into()], &vec![given.into()]);
    checked.map_err(|error| error.to_string())
}

/// The verdict on other best two of the scores 5, 7, 5 and 1.
fn ranking(agreement: Agreement, values: [f32; 2], indices: [i32; 2]) -> Result<(), String> {
    let inputs = Inputs::default()
        .with("x", tensor![[5f32, 7.0, 5.0, 1.0]])
        .with("table", tensor![[2.5f32], [3.5], [2.5], [0.5]])
        .with("queries", tensor![[2f32]]);
    let expected = vec![tensor![[7f32, 5.0]].into(), tensor![[1i64, 0]].into()];
    let given = vec![tensor![values].into(), tensor![indices].into()];
    agreement.check(&inputs, &expected, &given).map_err(|error| error.to_string())
}

#[test]
fn exact_agreement_notices_one_bit_and_another_shape() {
    let exact = |given| verdict(Agreement::Exact, tensor![1.0, 2.0], given);
    assert_eq!(exact(tensor![1.0, 2.0]), Ok(()));
    assert_eq!(exact(tensor![1.0, 2f32.next_up()]).unwrap_err(), "element 1 is 2.0000002, not 2");
    assert_eq!(exact(tensor![[1.0, 2.0]]).unwrap_err(), "the shapes are [[1, 2]], not [[2]]");
}

#[test]
fn a_tolerance_grows_with_the_value_and_never_admits_nan() {
    let close = |given| verdict(Agreement::Within(0.01), tensor![0.0, 100.0], given).is_ok();
    assert!(close(tensor![0.005, 100.5]));
    assert!(!close(tensor![0.5, 100.0]));
    assert!(!close(tensor![0.0, f32::NAN]));
}

#[test]
fn a_ranking_may_break_ties_differently_but_not_give_a_wrong_index() {
    for agreement in [Agreement::TopK, Agreement::Search] {
        let error = |values, indices| ranking(agreement, values, indices).unwrap_err();
        assert_eq!(ranking(agreement, [7.0, 5.0], [1, 2]), Ok(()));
        assert_eq!(error([7.0, 5.0], [1, 3]), "index 3 of row 0 does not hold 5");
        assert_eq!(error([7.0, 5.0], [1, -1]), "index -1 of row 0 does not hold 5");
        assert_eq!(error([7.0, 5.0], [1, 1]), "row 0 gives index 1 twice");
        assert_eq!(error([7.0, 1.0], [1, 3]), "element 1 is 1, not 5");
    }
}

#[test]
fn rounding_is_judged_by_the_size_of_the_values_and_nan_matches_only_nan() {
    let close = |given| verdict(Agreement::Rounded, tensor![1e-6, 3e-6, f32::NAN], given).is_ok();
    assert!(close(tensor![1.0001e-6, 3e-6, f32::NAN]));
    assert!(!close(tensor![1.01e-6, 3e-6, f32::NAN]));
    assert!(!close(tensor![1e-6, 3e-6, 0.0]));
}

#[test]
fn only_a_peer_may_add_in_another_order() {
    let next = |agreement| verdict(agreement, tensor![2.0], tensor![2f32.next_up()]).is_ok();
    assert!(!next(Agreement::InOrder) && next(Agreement::InOrder.for_peers()));
}

#[test]
fn positions_may_differ_only_among_equal_values() {
    let inputs = Inputs::default().with("x", tensor![[5i32, 7, 5]]);
    let check = |given: [i64; 3]| {
        let (expected, given) = (tensor![[0i64, 2, 1]].into(), tensor![given].into());
        Agreement::Positions.check(&inputs, &vec![expected], &vec![given]).is_ok()
    };
    assert_eq!([[2, 0, 1], [0, 1, 2], [0, 0, 1]].map(check), [true, false, false]);
}

#[test]
fn draws_may_differ_but_must_be_possible_and_about_as_likely() {
    let mut inputs =
        Inputs::default().with("weights", tensor![1.0f32, 9.0, 0.0]).with_count("rows", 200);
    inputs.settings.update("operation=negatives length=3").unwrap();
    let draws =
        |at: fn(usize) -> i64| vec![tensor_core::Tensor::from_fn([200, 1], at).unwrap().into()];
    let check =
        |at| Agreement::Drawn.check(&inputs, &draws(|n| (n % 10 > 0).into()), &draws(at)).is_ok();
    assert!(check(|n| (n % 9 != 4).into()));
    assert!(!check(|n| n as i64 % 2));
    assert!(!check(|n| if n == 0 { 2 } else { (n % 10 > 0).into() }));
    assert!(!check(|n| if n == 0 { 3 } else { (n % 10 > 0).into() }));
}
