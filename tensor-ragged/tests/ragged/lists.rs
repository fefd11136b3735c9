//! Nested lists: the reference that the operations are held to.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use tensor_core::testing::on_every_backend;
use tensor_ragged::{Backend, RaggedTensor, RaggedView, Tensor};

#[derive(Clone)]
pub enum List {
    Value(i32),
    Items(Vec<List>),
}

impl List {
    pub fn items(&self) -> &[List] {
        let Self::Items(items) = self else { panic!("a value has no items") };
        items
    }

    /// Replaces each list on `axis`.
    pub fn on_axis(&self, axis: usize, change: &dyn Fn(&[List]) -> Vec<List>) -> List {
        Self::Items(match axis {
            0 => change(self.items()),
            _ => self.items().iter().map(|item| item.on_axis(axis - 1, change)).collect(),
        })
    }

    pub fn text(&self) -> String {
        match self {
            Self::Value(value) => value.to_string(),
            Self::Items(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(Self::text)).join(", "))
            }
        }
    }

    pub fn of_dense(shape: &[usize], values: &[i32]) -> Self {
        let Some((&len, inner)) = shape.split_first() else { return Self::Value(values[0]) };
        let width: usize = inner.iter().product();
        Self::Items((0..len).map(|n| Self::of_dense(inner, &values[n * width..])).collect())
    }

    pub fn of_parts(flat: &Tensor<i32>, levels: &[Tensor<i64>]) -> Self {
        levels.iter().rev().fold(Self::of_dense(flat.shape(), flat.as_slice()), |below, splits| {
            let row = |ends: &[i64]| {
                Self::Items(below.items()[ends[0] as usize..ends[1] as usize].to_vec())
            };
            Self::Items(splits.as_slice().windows(2).map(row).collect())
        })
    }

    pub fn of(rt: &RaggedTensor<i32>) -> Self {
        Self::of_parts(rt.flat_values(), rt.nested_row_splits())
    }
}

#[track_caller]
pub fn assert_holds(actual: tensor_ragged::Result<RaggedTensor<i32>>, expected: &List) {
    assert_eq!(List::of(&actual.unwrap()).text(), expected.text());
}

/// Calls `check` on every backend with seeded views, some of them sliced, and their lists.
pub fn for_all(
    check: impl Fn(&dyn Backend, &RaggedView<'_, i32>, &List, &mut dyn FnMut(usize) -> usize),
) {
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = |bound: usize| rng.next_u32() as usize % bound;
    for case in 0..54 {
        let (rows, longest) = (below(7), [0, 3, 5, 3, 4][case % 5]);
        let (mut count, mut levels) = (rows, Vec::new());
        for _ in 0..=case % 3 {
            levels.push(Vec::from_iter((0..count).map(|_| below(longest + 1))));
            count = levels[levels.len() - 1].iter().sum();
        }
        let inner: &[usize] = [&[][..], &[2], &[], &[2, 3], &[], &[0]][case / 3 % 6];
        let flat = Tensor::from_fn([&[count], inner].concat(), |n| n as i32).unwrap();
        let rt = RaggedTensor::from_nested_row_lengths(flat, &levels).unwrap();
        let kept = if case % 2 == 1 && rows > 2 { 1..rows - 1 } else { 0..rows };
        let list = List::Items(List::of(&rt).items()[kept.clone()].to_vec());
        on_every_backend(|backend| {
            check(backend, &rt.slice_rows(kept.clone()).unwrap(), &list, &mut below)
        });
    }
}
