//! Working memory that a task reuses from one line to the next.

use bytemuck::Pod;
use tensor_core::kernel::Buffer;
use tensor_core::{Element, Result};

/// Rooms grow by this many elements at a time, which also has them aligned for any type.
const STEP: usize = 128;

/// A [`Buffer`] that is allocated when it is first needed, and replaced when it is too short.
pub(crate) struct Room<T = u64>(Option<Buffer<T>>);

impl<T> Default for Room<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Element> Room<T> {
    /// `len` elements of unspecified value.
    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&mut [T]> {
        if self.0.as_ref().is_none_or(|buffer| buffer.len() < len) {
            self.grow(len)?;
        }
        Ok(self.0.as_mut().map_or(&mut [], |buffer| &mut buffer[..len]))
    }

    #[inline(never)]
    fn grow(&mut self, len: usize) -> Result<()> {
        self.0 = None;
        self.0 = Some(Buffer::scratch((len | (STEP - 1)).saturating_add(1))?);
        Ok(())
    }
}

impl Room {
    /// [`take`](Self::take) for items of any plain type.
    #[inline]
    pub(crate) fn take_as<P: Pod>(&mut self, len: usize) -> Result<&mut [P]> {
        let words = len.saturating_mul(size_of::<P>()).div_ceil(size_of::<u64>());
        Ok(&mut bytemuck::cast_slice_mut(self.take(words)?)[..len])
    }
}
