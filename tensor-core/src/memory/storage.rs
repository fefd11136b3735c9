//! The shared memory behind a tensor.
#![allow(unsafe_code)]

use std::any::Any;
use std::ops::Range;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::ptr::NonNull;
use std::sync::Arc;

use super::buffer::Buffer;
use crate::element::Element;

/// A slice kept alive by a reference-counted owner.
///
/// Invariants: `elements` is valid for reads while `owner` lives. If `writable`, it is also valid
/// for writes by whoever holds the only reference to `owner`. As many elements from `scattered` on are
/// valid for reads.
#[derive(Clone)]
pub(crate) struct Storage<T> {
    elements: NonNull<[T]>,
    /// Where to read a few rows at random places. Only a mapped file has them at a second address.
    scattered: NonNull<T>,
    owner: Arc<dyn Any + Send + Sync>,
    writable: bool,
}

// SAFETY: it acts as an `Arc<[T]>`, and the owner is `Send` and `Sync`.
unsafe impl<T: Send + Sync> Send for Storage<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Storage<T> {}
// The owner is only ever dropped, so a panic cannot expose a broken state of it.
impl<T> UnwindSafe for Storage<T> {}
impl<T> RefUnwindSafe for Storage<T> {}

impl<T: Element> Storage<T> {
    #[inline]
    fn new(elements: NonNull<[T]>, owner: Arc<dyn Any + Send + Sync>, writable: bool) -> Self {
        Self { elements, scattered: elements.cast(), owner, writable }
    }

    #[inline]
    pub(crate) fn from_buffer(mut buffer: Buffer<T>) -> Self {
        // The elements are on the heap, so moving the buffer does not move them.
        Self::new(NonNull::from(&mut *buffer), Arc::new(buffer), true)
    }

    pub(crate) fn from_vec(mut vec: Vec<T>) -> Self {
        Self::new(NonNull::from(vec.as_mut_slice()), Arc::new(vec), true)
    }

    pub(crate) fn from_owner(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        // The owner reaches its final address before it is asked, and is never borrowed mutably.
        let owner = Arc::new(owner);
        Self::new(NonNull::from((*owner).as_ref()), owner, false)
    }

    /// `self`, whose scattered reads go to `twin`. Panics unless that is as long.
    pub(crate) fn with_twin(self, twin: Self) -> Self {
        assert_eq!(self.elements.len(), twin.elements.len(), "twins have one length");
        let (elements, scattered) = (self.elements, twin.elements.cast());
        Self { elements, scattered, owner: Arc::new([self.owner, twin.owner]), writable: false }
    }

    /// The same elements, for reading a few rows at random places.
    #[inline(always)]
    pub(crate) fn scattered(&self) -> &[T] {
        // SAFETY: as in `as_slice`.
        unsafe { NonNull::slice_from_raw_parts(self.scattered, self.elements.len()).as_ref() }
    }

    /// Cuts it into pieces of `len` elements, the last maybe fewer. If the whole could be written,
    /// each can be on its own.
    pub(crate) fn into_pieces(mut self, len: usize) -> impl ExactSizeIterator<Item = Self> {
        let (total, writable) = (self.elements.len(), self.as_mut_slice().is_some());
        (0..total).step_by(len).map(move |start| {
            let piece = self.range(start..total.min(start + len));
            // Nothing else refers to the old owner but these pieces, and no two of them overlap.
            Self { owner: Arc::new(piece.owner), writable, ..piece }
        })
    }

    #[inline]
    pub(crate) fn as_slice(&self) -> &[T] {
        // SAFETY: `self` keeps the owner alive, and a writer would need the only reference to it.
        unsafe { self.elements.as_ref() }
    }

    #[inline]
    pub(crate) fn as_mut_slice(&mut self) -> Option<&mut [T]> {
        if !self.writable || Arc::get_mut(&mut self.owner).is_none() {
            return None;
        }
        // SAFETY: the memory is writable, and nothing else refers to its owner.
        Some(unsafe { self.elements.as_mut() })
    }

    /// Where the elements start. It allows writes whenever [`as_mut_slice`](Self::as_mut_slice) would.
    #[inline(always)]
    pub(crate) fn start(&self) -> *mut T {
        self.elements.as_ptr().cast()
    }

    /// A part of the elements, with the same owner. Panics if `range` reaches outside.
    pub(crate) fn range(&self, range: Range<usize>) -> Self {
        let len = self.as_slice()[range.clone()].len();
        // SAFETY: the line above checked that the range lies inside.
        let [start, scattered] =
            [self.elements.cast(), self.scattered].map(|at| unsafe { at.add(range.start) });
        Self { elements: NonNull::slice_from_raw_parts(start, len), scattered, ..self.clone() }
    }

    /// The `Vec` that this storage was made from, if it is all of it and nothing else shares it.
    pub(crate) fn try_into_vec(mut self) -> Result<Vec<T>, Self> {
        let len = self.elements.len();
        let owner = if self.writable { Arc::get_mut(&mut self.owner) } else { None };
        match owner.and_then(|owner| owner.downcast_mut::<Vec<T>>()) {
            Some(vec) if vec.len() == len => Ok(std::mem::take(vec)),
            _ => Err(self),
        }
    }

    pub(crate) fn into_bytes(self) -> Storage<u8> {
        let len = size_of_val(self.as_slice());
        let elements = NonNull::slice_from_raw_parts(self.elements.cast(), len);
        Storage {
            elements,
            scattered: self.scattered.cast(),
            owner: self.owner,
            writable: self.writable,
        }
    }
}

impl Storage<u8> {
    /// The same memory as elements of `T`. Panics unless it is aligned and a whole number of them.
    ///
    /// # Safety
    ///
    /// The bytes must be valid values of `T`.
    pub(crate) unsafe fn into_elements<T: Element>(self) -> Storage<T> {
        let (start, bytes) = (self.elements.cast::<T>(), self.elements.len());
        let scattered = self.scattered.cast::<T>();
        assert!(
            start.is_aligned() && scattered.is_aligned() && bytes.is_multiple_of(size_of::<T>()),
            "not a slice of T"
        );
        let elements = NonNull::slice_from_raw_parts(start, bytes / size_of::<T>());
        Storage { elements, scattered, owner: self.owner, writable: self.writable }
    }
}
