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
/// for writes by whoever holds the only reference to `owner`.
#[derive(Clone)]
pub(crate) struct Storage<T> {
    elements: NonNull<[T]>,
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
    pub(crate) fn from_buffer(mut buffer: Buffer<T>) -> Self {
        // The elements are on the heap, so moving the buffer does not move them.
        Self { elements: NonNull::from(&mut *buffer), owner: Arc::new(buffer), writable: true }
    }

    pub(crate) fn from_vec(mut vec: Vec<T>) -> Self {
        Self { elements: NonNull::from(vec.as_mut_slice()), owner: Arc::new(vec), writable: true }
    }

    pub(crate) fn from_owner(owner: impl AsRef<[T]> + Send + Sync + 'static) -> Self {
        // The owner reaches its final address before it is asked, and is never borrowed mutably.
        let owner = Arc::new(owner);
        Self { elements: NonNull::from((*owner).as_ref()), owner, writable: false }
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
        let start = unsafe { self.elements.cast::<T>().add(range.start) };
        Self { elements: NonNull::slice_from_raw_parts(start, len), ..self.clone() }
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
        Storage { elements, owner: self.owner, writable: self.writable }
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
        assert!(start.is_aligned() && bytes.is_multiple_of(size_of::<T>()), "not a slice of T");
        let elements = NonNull::slice_from_raw_parts(start, bytes / size_of::<T>());
        Storage { elements, owner: self.owner, writable: self.writable }
    }
}
