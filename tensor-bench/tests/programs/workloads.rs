//! The catalogue, and the checks that a workload's result goes through.

use std::collections::HashSet;
use std::sync::Arc;

use tensor_bench::workloads::{Case, Operation, Size, WORKLOADS, Workload};
use tensor_bench::{Agreement, Call, Inputs};
use tensor_core::{Parallel, Tensor};

use crate::program::has_a_library;

fn small_inputs(name: &str) -> Inputs {
    let workload = WORKLOADS.iter().find(|workload| workload.name == name).unwrap();
    (workload.inputs)(Size::Small).unwrap()
}

#[test]
fn every_workload_agrees_with_its_reference_on_both_backends() {
    for workload in WORKLOADS {
        let check = || {
            let case = Case::new(workload, Size::Small)?;
            case.on_both_backends()?.iter_mut().try_for_each(Call::run)
        };
        check().unwrap_or_else(|error| panic!("{}: {error}", workload.name));
    }
}

#[test]
fn names_are_unique_and_every_target_has_a_library_to_beat() {
    let names = HashSet::<_>::from_iter(WORKLOADS.iter().map(|workload| workload.name));
    assert_eq!(names.len(), WORKLOADS.len());
    for Workload { name, target, operation, .. } in WORKLOADS {
        assert!(target.is_none() || has_a_library(operation.name), "{name}");
    }
}

#[test]
fn inputs_do_not_depend_on_the_thread_count() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| small_inputs("bag_cold"))
    };
    assert!(on(1) == on(3));
}

#[test]
fn ragged_rows_are_geometric_from_zero_and_hold_standard_normal_values() {
    let rows = small_inputs("ragged_sum").ragged::<f32>("values").unwrap();
    let (values, count) = (rows.flat_values().as_slice(), rows.nrows() as f32);
    let empty = rows.row_splits().windows(2).filter(|ends| ends[0] == ends[1]).count();
    assert!((values.len() as f32 / count - 16.0).abs() < 1.0);
    assert!((empty as f32 / count - 1.0 / 17.0).abs() < 0.015);
    let moment = |power| values.iter().map(|x| x.powi(power)).sum::<f32>() / values.len() as f32;
    assert!(moment(1).abs() < 0.02 && (moment(2) - 1.0).abs() < 0.03);
}

#[test]
fn a_wrong_or_backend_dependent_result_is_never_timed() {
    fn constant(value: usize) -> tensor_bench::Result<Call> {
        Ok(Call::fresh(move || Ok(Tensor::scalar(value as f32))))
    }
    const WRONG: Operation = Operation {
        name: "wrong",
        settings: "",
        ours: |_, backend| constant(backend.threads().get()),
        reference: |_| constant(0),
        agreement: Agreement::Exact,
    };
    const UNSTEADY: Operation =
        Operation { reference: |_| constant(rayon::current_num_threads()), ..WRONG };
    let case = |operation| {
        let inputs = |_| Ok(Inputs::default());
        Case::new(&Workload { name: "", work: "", target: None, operation, inputs }, Size::Small)
    };

    let error = case(&WRONG).err().unwrap().to_string();
    assert!(error.starts_with("our result differs from the reference"), "{error}");
    let other = Parallel::with_threads(rayon::current_num_threads() + 1).unwrap();
    let error = case(&UNSTEADY).unwrap().ours(Arc::new(other)).err().unwrap();
    assert_eq!(error.to_string(), "our result differs between backends");
}
