//! The named tensors that a workload hands to everyone who runs it, in Rust or in Python.

use tensor_core::{AnyTensor, Element, Tensor};
use tensor_ragged::RaggedTensor;

use crate::error::{Context, Result};

/// A workload's inputs. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs(Vec<(&'static str, AnyTensor)>);

impl Inputs {
    /// Adds a tensor, in place of any of that name.
    pub fn with(mut self, name: &'static str, tensor: impl Into<AnyTensor>) -> Self {
        self.0.retain(|(other, _)| *other != name);
        self.0.push((name, tensor.into()));
        self
    }

    /// Adds a single integer, such as k.
    pub fn with_count(self, name: &'static str, count: usize) -> Self {
        self.with(name, Tensor::scalar(count as i64))
    }

    /// Converts the elements of the tensor `name`.
    pub fn cast<T: Element>(self, name: &'static str) -> Result<Self> {
        let converted = self.any(name)?.cast::<T>()?;
        Ok(self.with(name, converted))
    }

    /// Every tensor, with its name.
    pub fn iter(&self) -> impl Iterator<Item = &(&'static str, AnyTensor)> {
        self.0.iter()
    }

    /// The tensor `name`, of whatever type.
    pub fn any(&self, name: &str) -> Result<&AnyTensor> {
        let found = self.iter().find(|(other, _)| *other == name);
        Ok(&found.ok_or_else(|| format!("there is no input `{name}`"))?.1)
    }

    /// The tensor `name`, sharing its elements.
    pub fn tensor<T: Element>(&self, name: &str) -> Result<Tensor<T>> {
        self.any(name)?.clone().downcast().context(name)
    }

    /// A copy of the tensor `name`, to be changed in place.
    pub fn copy<T: Element>(&self, name: &str) -> Result<Tensor<T>> {
        Ok(self.tensor::<T>(name)?.view().to_tensor()?)
    }

    /// The tensor `name`, cut into rows by the input `row_splits`.
    pub fn ragged<T: Element>(&self, name: &str) -> Result<RaggedTensor<T>> {
        Ok(RaggedTensor::from_row_splits(self.tensor::<T>(name)?, self.tensor("row_splits")?)?)
    }

    /// The integer `name`.
    pub fn count(&self, name: &str) -> Result<usize> {
        Ok(self.tensor::<i64>(name)?[[]].try_into()?)
    }
}
