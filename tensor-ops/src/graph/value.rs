//! What flows between nodes during a run.

use std::any::Any;

use tensor_core::{Backend, Element, Result, Tensor, TensorView};
use tensor_ragged::{AsRagged, RaggedTensor, RaggedView};

use super::lent::{AnyLent, Lent};
use super::shared_view::SharedView;

/// Handles are typed and feeds are checked, so a value of another type is a bug in this module.
const TYPED: &str = "a node's value has the type of its handle";

/// A node's value. `'a` covers the run's feeds and the session's constants.
pub enum Value<'a> {
    /// A feed, or a view of one.
    Lent(AnyLent<'a>),
    /// A constant.
    Kept(&'a dyn Any),
    /// A kernel's result, or a variable as it was when the run began.
    Owned(Box<dyn Any>),
}

impl<'a> Value<'a> {
    #[inline]
    pub(super) fn owned(value: impl Any) -> Self {
        Self::Owned(Box::new(value))
    }

    #[inline]
    fn get<V: Any>(&self) -> Option<&V> {
        match self {
            Self::Lent(_) => None,
            Self::Kept(value) => value.downcast_ref(),
            Self::Owned(value) => value.downcast_ref(),
        }
    }

    #[inline]
    fn lent<T: Element>(&self) -> Option<&Lent<'a, T>> {
        if let Self::Lent(lent) = self { lent.downcast() } else { None }
    }

    /// A value of a type that is never lent, such as a sharded table.
    pub(super) fn stored<V: Any>(&self) -> &V {
        self.get().expect(TYPED)
    }

    pub(super) fn dense<T: Element>(&self) -> TensorView<'_, T> {
        match (self.get::<Tensor<T>>(), self.lent()) {
            (Some(tensor), _) => tensor.view(),
            (_, Some(Lent::Dense(view))) => view.clone(),
            _ => self.stored::<SharedView<T>>().view(),
        }
    }

    pub(super) fn ragged<T: Element>(&self) -> RaggedView<'_, T> {
        match self.lent() {
            Some(Lent::Ragged(view)) => view.as_ragged(),
            _ => self.stored::<RaggedTensor<T>>().view(),
        }
    }

    /// A dense value as a tensor. Only a feed or a strided view is copied.
    pub(super) fn to_tensor<T: Element>(&self, backend: &dyn Backend) -> Result<Tensor<T>> {
        let shared = self.get().cloned().or_else(|| self.get::<SharedView<T>>()?.as_tensor());
        shared.map_or_else(|| Tensor::copy_of(backend, &self.dense()), Ok)
    }

    /// A ragged value as a tensor. Only a feed is copied.
    pub(super) fn to_ragged<T: Element>(&self, backend: &dyn Backend) -> Result<RaggedTensor<T>> {
        if let Some(tensor) = self.get::<RaggedTensor<T>>() {
            return Ok(tensor.clone());
        }
        let view = self.ragged();
        let values = Tensor::copy_of(backend, &view.flat_values())?;
        RaggedTensor::from_trusted(values, view.owned_levels(view.ragged_rank())?)
    }

    /// A view of a dense value, without a copy.
    pub(super) fn rearranged<T: Element>(
        &self,
        change: impl for<'v> FnOnce(&TensorView<'v, T>) -> Result<TensorView<'v, T>>,
    ) -> Result<Self> {
        let whole = match (self.get::<Tensor<T>>(), self.lent()) {
            (Some(tensor), _) => SharedView::new(tensor.clone()),
            (_, Some(Lent::Dense(view))) => return Ok(change(view)?.into()),
            _ => self.stored::<SharedView<T>>().clone(),
        };
        whole.map(change).map(Self::owned)
    }

    /// The flat values of a ragged value, without a copy.
    pub(super) fn flat_values<T: Element>(&self) -> Self {
        match self.lent::<T>() {
            Some(Lent::Ragged(view)) => view.flat_values().into(),
            _ => Self::owned(self.stored::<RaggedTensor<T>>().flat_values().clone()),
        }
    }
}

impl<'a, T: Element> From<TensorView<'a, T>> for Value<'a> {
    fn from(view: TensorView<'a, T>) -> Self {
        Self::Lent(AnyLent::new(Lent::Dense(view)))
    }
}

/// What a node's kernel is given: the backend, and its inputs by position.
pub struct Call<'c, 'a> {
    pub(super) backend: &'c dyn Backend,
    pub(super) slots: &'c mut [Option<Value<'a>>],
    /// The slot of each input.
    pub(super) inputs: &'c [usize],
    /// The slots that no later step reads.
    pub(super) last_uses: &'c [usize],
}

impl<'a> Call<'_, 'a> {
    #[inline]
    pub(super) fn value(&self, input: usize) -> &Value<'a> {
        self.slots[self.inputs[input]].as_ref().expect("a plan computes inputs first")
    }

    pub(super) fn dense<T: Element>(&self, input: usize) -> TensorView<'_, T> {
        self.value(input).dense()
    }

    pub(super) fn ragged<T: Element>(&self, input: usize) -> RaggedView<'_, T> {
        self.value(input).ragged()
    }

    pub(super) fn tensor<T: Element>(&self, input: usize) -> Result<Tensor<T>> {
        self.value(input).to_tensor(self.backend)
    }

    /// A dense input to write to: the input itself if nothing else will read it, or else a copy.
    /// The kernel must not ask for that input again.
    pub(super) fn take_writable<T: Element>(&mut self, input: usize) -> Result<Tensor<T>> {
        let (mut tensor, slot) = (self.tensor(input)?, self.inputs[input]);
        let reads = self.inputs.iter().filter(|&&other| other == slot).count();
        if reads == 1 && self.last_uses.contains(&slot) {
            self.slots[slot] = None;
        }
        make_writable(self.backend, &mut tensor)?;
        Ok(tensor)
    }
}

/// [`Tensor::make_unique`] on a given backend.
pub(super) fn make_writable<T: Element>(
    backend: &dyn Backend,
    tensor: &mut Tensor<T>,
) -> Result<()> {
    if tensor.as_mut_slice().is_err() {
        *tensor = Tensor::copy_of(backend, &tensor.view())?;
    }
    Ok(())
}
