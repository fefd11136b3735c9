//! Seeded inputs for the property tests.
#![allow(dead_code, reason = "which of these are used depends on the features")]

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tensor_ops::{Element, RaggedTensor, Tensor, TensorView, s};

/// Runs `cases` cases, the same ones each time.
pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(0x7e45);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// A quick source of values, so that a property draws one seed and not thousands of elements.
#[derive(Clone, Debug)]
pub struct Draw(u64);

pub fn draw() -> impl Strategy<Value = Draw> {
    any::<u64>().prop_map(Draw::new).no_shrink()
}

impl Draw {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    /// SplitMix64.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.bits() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// In (-4, 4) with a full mantissa, so that the order of additions shows in the result.
    pub fn float(&mut self) -> f32 {
        ((self.bits() >> 11) as f64 / (1u64 << 50) as f64 - 4.0) as f32
    }

    /// Often tied, and sometimes infinite, a zero of either sign or a NaN of either sign.
    pub fn awkward_float(&mut self) -> f32 {
        match self.below(8) {
            0 => self.pick(&[f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0]),
            1..4 => self.float().round(),
            _ => self.float(),
        }
    }

    pub fn tensor<T: Element>(
        &mut self,
        shape: &[usize],
        mut element: impl FnMut(&mut Self) -> T,
    ) -> Tensor<T> {
        Tensor::from_fn(shape, |_| element(self)).unwrap()
    }

    pub fn indices(&mut self, shape: &[usize], bound: usize) -> Tensor<i64> {
        self.tensor(shape, |draw| draw.below(bound) as i64)
    }

    /// Rows of up to `longest` elements, a quarter of them empty.
    pub fn ragged<T: Element>(
        &mut self,
        rows: usize,
        longest: usize,
        element: impl FnMut(&mut Self) -> T,
    ) -> RaggedTensor<T> {
        let mut splits = vec![0];
        for row in 0..rows {
            let len = if self.below(4) == 0 { 0 } else { self.below(longest + 1) };
            splits.push(splits[row] + len as i64);
        }
        let values = self.tensor(&[splits[rows] as usize], element);
        RaggedTensor::from_row_splits(values, splits).unwrap()
    }
}

/// A tensor's elements, stored so that viewing them takes strides.
pub struct Strided<T> {
    storage: Tensor<T>,
    layout: usize,
}

impl<T: Element> Strided<T> {
    /// Picks among row-major, column-major, a column range, and a reversed last axis.
    pub fn new(draw: &mut Draw, tensor: &Tensor<T>) -> Self {
        let layout = if tensor.rank() == 0 { 0 } else { draw.below(4) };
        let mut shape = tensor.shape().to_vec();
        match layout {
            1 => shape.reverse(),
            2 => shape[tensor.rank() - 1] += 3,
            _ => {}
        }
        let mut strided = Self { storage: Tensor::zeros(shape).unwrap(), layout };
        strided.view_mut().assign(tensor).unwrap();
        strided
    }

    pub fn view(&self) -> TensorView<'_, T> {
        let (selectors, axes) = self.recipe();
        self.storage.slice(selectors).unwrap().transpose(axes).unwrap()
    }

    pub fn view_mut(&mut self) -> tensor_ops::TensorViewMut<'_, T> {
        let (selectors, axes) = self.recipe();
        self.storage.slice_mut(selectors).unwrap().into_transposed(axes).unwrap()
    }

    fn recipe(&self) -> (Vec<tensor_ops::Selector>, Vec<isize>) {
        let rank = self.storage.rank();
        let mut selectors = s![..].repeat(rank);
        let mut axes = Vec::from_iter(0..rank as isize);
        match self.layout {
            1 => axes.reverse(),
            2 => selectors[rank - 1] = s![1..-2][0],
            3 => selectors[rank - 1] = s![..;-1][0],
            _ => {}
        }
        (selectors, axes)
    }
}
