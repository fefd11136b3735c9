//! Growing a `Vec` without the risk of an abort, for items that a [`Buffer`] cannot hold or whose
//! number is not known beforehand.
//!
//! [`Buffer`]: super::buffer::Buffer

use super::buffer::release_cached_memory;
use crate::base::error::{Error, ErrorKind, Result};

/// Makes room in `list` for `additional` more items.
#[inline]
pub fn reserve<T>(list: &mut Vec<T>, additional: usize) -> Result<()> {
    if list.try_reserve(additional).is_ok() { Ok(()) } else { reserve_tightly(list, additional) }
}

#[cold]
fn reserve_tightly<T>(list: &mut Vec<T>, additional: usize) -> Result<()> {
    release_cached_memory();
    let len = list.len().saturating_add(additional);
    list.try_reserve_exact(additional).map_err(|_| refusal(len, size_of::<T>()))
}

#[cold]
fn refusal(len: usize, size: usize) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {len} items of {size} bytes"))
}

/// An empty list with room for `capacity` items.
#[inline]
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>> {
    let mut list = Vec::new();
    reserve(&mut list, capacity).map(|()| list)
}

/// `vec![value; len]`.
pub fn filled<T: Clone>(value: T, len: usize) -> Result<Vec<T>> {
    let mut list = with_capacity(len)?;
    list.resize(len, value);
    Ok(list)
}

/// `list.push(item)`.
#[inline]
pub fn push<T>(list: &mut Vec<T>, item: T) -> Result<()> {
    reserve(list, 1).map(|()| list.push(item))
}

/// `items.collect()`.
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    try_collect(items.into_iter().map(Ok))
}

/// [`collect`] for items that can fail. It stops at the first that does.
pub fn try_collect<T>(items: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut list = with_capacity(items.size_hint().0)?;
    for item in items {
        push(&mut list, item?)?;
    }
    Ok(list)
}

/// Fails unless `count` allocations of `bytes` each would fit now. It comes before many small ones
/// that cannot fail gracefully themselves, such as an `Arc` for each shard.
pub fn check_room(count: usize, bytes: usize) -> Result<()> {
    let room = with_capacity::<u8>(count.saturating_mul(bytes));
    // The compiler would take an allocation that nothing uses for granted.
    std::hint::black_box(room).map(drop).map_err(|_| refusal(count, bytes))
}
