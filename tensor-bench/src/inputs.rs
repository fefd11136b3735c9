//! The named tensors that a workload hands to everyone who runs it, in Rust or in Python.

use tensor_core::{AnyTensor, Element, Tensor};
use tensor_ragged::RaggedTensor;

use crate::contender::{Call, SharedBackend};
use crate::error::{Context, Result};
use crate::settings::Settings;

/// Sets up our call on a workload's inputs.
pub type Prepare = fn(&Inputs, SharedBackend) -> Result<Call>;

/// A workload's inputs. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inputs {
    tensors: Vec<(&'static str, AnyTensor)>,
    /// Whatever is not a tensor, such as k or the name of a reduction.
    pub settings: Settings,
}

impl Inputs {
    /// No tensors yet.
    pub fn new(settings: Settings) -> Self {
        Self { tensors: Vec::new(), settings }
    }

    /// Adds a tensor, in place of any of that name.
    pub fn with(mut self, name: &'static str, tensor: impl Into<AnyTensor>) -> Self {
        self.tensors.retain(|(other, _)| *other != name);
        self.tensors.push((name, tensor.into()));
        self
    }

    /// Adds a single integer, such as k.
    pub fn with_count(mut self, name: &'static str, count: usize) -> Self {
        self.settings.set(name, count);
        self
    }

    /// Converts the elements of the tensor `name`.
    pub fn cast<T: Element>(self, name: &'static str) -> Result<Self> {
        let converted = self.any(name)?.cast::<T>()?;
        Ok(self.with(name, converted))
    }

    /// Every tensor, with its name.
    pub fn iter(&self) -> impl Iterator<Item = &(&'static str, AnyTensor)> {
        self.tensors.iter()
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
        self.settings.get(name)
    }
}
