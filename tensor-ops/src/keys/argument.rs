//! What operations accept wherever they take keys.

use std::fmt::Debug;

use tensor_core::kernel::{Buffer, Contiguous, Shape, as_words, copy, element_count};
use tensor_core::{Backend, Element, Index, Result, Tensor};
use tensor_ragged::{AsStrings, StringTensor};

use super::list::{Held, KeyKind, Keys, OwnedKeys};
use crate::batch::AsBatch;

/// What a key can be: `str`, or an integer of an [`Index`] type. Sealed.
pub trait KeyType: Sealed + 'static {
    /// A dense tensor of such keys: a [`StringTensor`] or a [`Tensor`].
    type Tensor: AsKeys<Self> + Clone + Debug + Send + Sync;
    /// Such keys in the structure of the batch `B`.
    type Like<B: AsBatch>;

    #[doc(hidden)]
    const KIND: KeyKind;

    #[doc(hidden)]
    fn tensor(keys: OwnedKeys) -> Result<Self::Tensor>;

    #[doc(hidden)]
    fn like<B: AsBatch>(batch: &B, flat: Self::Tensor) -> Result<Self::Like<B>>;
}

pub trait Sealed {}

impl Sealed for str {}

impl KeyType for str {
    type Tensor = StringTensor;
    type Like<B: AsBatch> = B::LikeStrings;
    const KIND: KeyKind = KeyKind::String;

    fn tensor(keys: OwnedKeys) -> Result<StringTensor> {
        let OwnedKeys::Strings(strings) = keys else { unreachable!("keys keep their kind") };
        Ok(strings)
    }

    fn like<B: AsBatch>(batch: &B, flat: StringTensor) -> Result<B::LikeStrings> {
        batch.like_strings(flat)
    }
}

impl<I: Index> Sealed for I {}

impl<I: Index> KeyType for I {
    type Tensor = Tensor<I>;
    type Like<B: AsBatch> = B::Like<I>;
    const KIND: KeyKind = if I::DTYPE.is_signed() { KeyKind::Signed } else { KeyKind::Unsigned };

    fn tensor(keys: OwnedKeys) -> Result<Tensor<I>> {
        let OwnedKeys::Integers(wide) = keys else { unreachable!("keys keep their kind") };
        Tensor::build(wide.shape(), |out| {
            copy::cast_values(wide.as_slice(), out);
            Ok(())
        })
    }

    fn like<B: AsBatch>(batch: &B, flat: Tensor<I>) -> Result<B::Like<I>> {
        batch.like(flat)
    }
}

/// Keys of type `K`, dense or ragged: anything [`AsStrings`] takes, or integers in anything
/// [`AsBatch`] takes. Sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` does not hold keys of type `{K}`")]
pub trait AsKeys<K: ?Sized>: SealedKeys<K> {
    /// An `i64` for each key: a [`Tensor`] if the keys are dense, a
    /// [`RaggedTensor`](crate::RaggedTensor) if they are ragged, and a
    /// [`DenseOrRagged`](crate::DenseOrRagged) if they may be either.
    type Ids: 'static;

    #[doc(hidden)]
    fn as_keys(&self, backend: &dyn Backend) -> Result<Keys<'_>>;

    /// Gives `flat` the ragged dimensions of `self`, if it has any.
    #[doc(hidden)]
    fn ids(&self, flat: Tensor<i64>) -> Result<Self::Ids>;
}

pub trait SealedKeys<K: ?Sized> {}

impl<S: AsStrings> SealedKeys<str> for S {}

impl<S: AsStrings> AsKeys<str> for S {
    type Ids = S::Like<i64>;

    fn as_keys(&self, _: &dyn Backend) -> Result<Keys<'_>> {
        let strings = self.as_strings()?;
        Ok(Keys {
            shape: Shape::from_slice(strings.flat.shape()),
            levels: strings.splits().collect(),
            held: Held::Strings(strings.flat),
            kind: KeyKind::String,
        })
    }

    fn ids(&self, flat: Tensor<i64>) -> Result<Self::Ids> {
        self.like(flat)
    }
}

impl<I: Index, B: AsBatch<Element = I>> SealedKeys<I> for B {}

impl<I: Index, B: AsBatch<Element = I>> AsKeys<I> for B {
    type Ids = B::Like<i64>;

    fn as_keys(&self, backend: &dyn Backend) -> Result<Keys<'_>> {
        let batch = self.as_batch();
        element_count(batch.flat.shape())?;
        Ok(Keys {
            held: Held::Integers(widen(backend, batch.flat.contiguous(backend)?)?),
            shape: Shape::from_slice(batch.flat.shape()),
            levels: batch.levels,
            kind: I::KIND,
        })
    }

    fn ids(&self, flat: Tensor<i64>) -> Result<Self::Ids> {
        self.like(flat)
    }
}

/// Integers as 64 bits, with their sign extended. Those that have 64 already are not copied.
fn widen<'a, I: Element>(
    backend: &dyn Backend,
    integers: Contiguous<'a, I>,
) -> Result<Contiguous<'a, u64>> {
    if let (Contiguous::Borrowed(integers), 8) = (&integers, size_of::<I>()) {
        return Ok(Contiguous::Borrowed(bytemuck::cast_slice(as_words(integers))));
    }
    let mut wide = Buffer::scratch(integers.len())?;
    copy::cast_slice(backend, &integers, &mut wide);
    Ok(Contiguous::Copied(wide))
}
