//! Ragged arithmetic and reductions, held to the same operations on nested lists.

mod alike;
mod elementwise;
mod reduce;
mod rows;

use tensor_ops::{DenseOrRagged, Element, RaggedTensor, RaggedView, Tensor};

use crate::strategies::Draw;

/// A tensor as nested lists, whichever of its axes are ragged.
#[derive(Clone, Debug, PartialEq)]
pub enum Tree<T> {
    Leaf(T),
    List(Vec<Self>),
}

impl<T: Element> Tree<T> {
    pub fn of(x: impl Into<DenseOrRagged<T>>) -> Self {
        let x = x.into();
        let flat = x.flat_values();
        let mut items = Vec::from_iter(flat.as_slice().iter().copied().map(Self::Leaf));
        for axis in (1..flat.rank()).rev() {
            let (count, len) = (flat.shape()[..axis].iter().product(), flat.shape()[axis]);
            items = (0..count).map(|n| Self::List(items[n * len..][..len].to_vec())).collect();
        }
        for splits in x.nested_row_splits().iter().rev() {
            let row = |ends: &[i64]| Self::List(items[ends[0] as usize..ends[1] as usize].to_vec());
            items = splits.as_slice().windows(2).map(row).collect();
        }
        Self::List(items)
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Leaf(_) => panic!("a value has no items"),
        }
    }
}

/// A tensor of `depth` ragged axes, with empty rows on each.
pub fn nested<T: Element>(
    draw: &mut Draw,
    rows: usize,
    depth: usize,
    inner: &[usize],
    element: impl FnMut(&mut Draw) -> T,
) -> RaggedTensor<T> {
    let (mut levels, mut items) = (Vec::<Tensor<i64>>::new(), rows);
    for _ in 0..depth {
        let level = draw.ragged(items, 5, |_| false);
        items = level.flat_values().len();
        levels.push(level.row_splits().to_vec().into());
    }
    let values = draw.tensor(&[&[items], inner].concat(), element);
    RaggedTensor::from_nested_row_splits(values, levels).unwrap()
}

/// All rows but the first, so that no level's splits need start at 0.
pub fn without_first_row<T: Element>(x: &RaggedTensor<T>) -> (RaggedView<'_, T>, Tree<T>) {
    (x.view().slice_rows(1..).unwrap(), Tree::List(Tree::of(x.clone()).items()[1..].to_vec()))
}

pub fn with_lengths<T: Element>(
    draw: &mut Draw,
    lengths: &[usize],
    inner: &[usize],
    element: impl FnMut(&mut Draw) -> T,
) -> RaggedTensor<T> {
    let splits = (0..=lengths.len()).map(|row| lengths[..row].iter().sum::<usize>() as i64);
    let values = draw.tensor(&[&[lengths.iter().sum()], inner].concat(), element);
    RaggedTensor::from_row_splits(values, Vec::from_iter(splits)).unwrap()
}

/// Each row as a dense tensor.
pub fn dense_rows<T: Element>(x: &RaggedTensor<T>) -> impl Iterator<Item = Tensor<T>> {
    let row = |ends: &[i64]| x.flat_values().slice_rows(ends[0] as usize..ends[1] as usize);
    x.row_splits().windows(2).map(move |ends| row(ends).unwrap())
}

/// One long row among short ones.
pub fn skewed() -> RaggedTensor<f32> {
    let splits = Vec::from_iter((0..100).map(|row| if row < 50 { row } else { row + 600_000 }));
    RaggedTensor::from_row_splits(Tensor::zeros([600_099]).unwrap(), splits).unwrap()
}
