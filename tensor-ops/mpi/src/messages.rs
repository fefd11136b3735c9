//! Cutting a blob into MPI's messages.
//!
//! The sender and the receiver know the same lengths, so they cut alike. Small parts share a message,
//! since each costs a system call over TCP. Large ones go in pieces, since MPI counts in an `i32`.

use std::io::Read;

/// A shorter part is copied in less time than a message of its own would take.
const SMALL: usize = 16 << 10;

fn is_small(part: &[u8]) -> bool {
    part.len() < SMALL
}

/// Room for the small ones among `parts`, joined.
pub(crate) fn room_for_small(parts: &[&mut [u8]]) -> Vec<u8> {
    vec![0; parts.iter().filter(|part| is_small(part)).map(|part| part.len()).sum()]
}

pub(crate) fn join_small(parts: &[&[u8]]) -> Vec<u8> {
    Vec::from_iter(parts.iter().copied().filter(|part| is_small(part))).concat()
}

pub(crate) fn split_small(mut joined: &[u8], parts: &mut [&mut [u8]]) {
    for part in parts.iter_mut().filter(|part| is_small(part)) {
        joined.read_exact(part).expect("there was room for each");
    }
}

/// The messages that carry `parts`, whose small ones are `joined`.
pub(crate) fn to_send<'a>(
    joined: &'a [u8],
    parts: &[&'a [u8]],
    most: usize,
) -> impl Iterator<Item = &'a [u8]> {
    let large = parts.iter().copied().filter(|part| !is_small(part));
    [joined].into_iter().chain(large).flat_map(move |part| part.chunks(most))
}

/// Where each of the messages of [`to_send`] belongs.
pub(crate) fn to_receive<'a>(
    joined: &'a mut [u8],
    parts: &'a mut [&mut [u8]],
    most: usize,
) -> impl Iterator<Item = &'a mut [u8]> {
    let large = parts.iter_mut().map(|part| &mut **part).filter(|part| !is_small(part));
    [joined].into_iter().chain(large).flat_map(move |part| part.chunks_mut(most))
}
