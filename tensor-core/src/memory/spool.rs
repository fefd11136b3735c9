//! Writing an output from start to end, in place or past the cache.
//!
//! Only whole lines can be written past the cache, and kernels write pieces of any length. So the
//! pieces are collected in a little of the L1 cache, and go on to memory a few lines at a time.
#![doc(hidden)]

use std::ops::Range;

use super::buffer::Buffer;
use super::cache::{LINE, Streaming, streaming};
use crate::element::Element;
use crate::exec::work;
use crate::vectorize;

/// How many bytes are collected before they are sent on. With more, reading stalls while they drain.
const BURST: usize = 8 * LINE;
/// The most bytes that can be collected in one piece. A longer one is written in place.
const LONGEST: usize = 16 << 10;

/// The end of an output that is being written. See [`spool`].
pub struct Spool<'a, 'w, T> {
    writer: &'w Streaming<'a>,
    /// The output from the first held element on.
    rest: &'a mut [T],
    /// Where elements are held. Without it, they are held in their own places.
    stage: Option<&'w mut [T]>,
    held: usize,
}

/// Lends `body` a [`Spool`] to write all of `out` with, past the cache if it `streams`.
#[inline(always)]
pub fn spool<T: Element, R>(
    out: &mut [T],
    streams: bool,
    body: impl FnOnce(&mut Spool<'_, '_, T>) -> R,
) -> R {
    // Streaming only saves time, so a task that cannot allocate the stage goes without.
    let len = (2 * BURST + LONGEST) / size_of::<T>();
    let mut stage = streams.then(|| Buffer::scratch(len).ok()).flatten();
    streaming(
        #[inline(always)]
        |writer| {
            let stage = stage.as_deref_mut();
            let mut spool = Spool { writer, rest: out, stage, held: 0 };
            let result = body(&mut spool);
            spool.settle();
            result
        },
    )
}

/// Has `write` fill `out` with ranges of its items, which are `width` elements each, in order.
#[inline]
pub fn spool_items<T: Element>(
    out: &mut [T],
    width: usize,
    streams: bool,
    write: &mut dyn FnMut(Range<usize>, &mut [T]),
) {
    let count = out.len().checked_div(width).unwrap_or(0);
    if !streams || count == 0 {
        return write(0..count, out);
    }
    spool(out, true, |spool| {
        for items in work::blocks(0..count, (spool.block() / width).max(1)) {
            write(items.clone(), spool.next(items.len() * width));
        }
    });
}

impl<T: Element> Spool<'_, '_, T> {
    /// How many elements are best asked for at a time.
    #[inline(always)]
    pub fn block(&self) -> usize {
        if self.stage.is_some() { 2 * BURST / size_of::<T>() } else { usize::MAX }
    }

    /// The next `len` elements, all of which must be written.
    #[inline(always)]
    pub fn next(&mut self, len: usize) -> &mut [T] {
        &mut self.next_and_more(len)[..len]
    }

    /// The same, followed by any number of elements that may be written to in vain.
    #[inline(always)]
    pub fn next_and_more(&mut self, len: usize) -> &mut [T] {
        if self.stage.is_some() {
            if len > LONGEST / size_of::<T>() {
                self.settle();
            } else if self.held >= BURST / size_of::<T>() {
                self.send();
            }
        }
        self.held += len;
        &mut self.stage.as_deref_mut().unwrap_or(&mut *self.rest)[self.held - len..]
    }

    /// Sends on what is held, up to the last line that it completes.
    #[inline(always)]
    fn send(&mut self) {
        let Some(stage) = &mut self.stage else { return };
        let kept = self.rest[self.held..].as_ptr().addr() % LINE / size_of::<T>();
        let sent = std::mem::replace(&mut self.held, kept) - kept;
        send(self.writer, self.rest.split_off_mut(..sent).expect("the output has room"), stage);
    }

    /// Puts what is held in its place, and holds all that follows in place too.
    #[inline(always)]
    fn settle(&mut self) {
        if let Some(stage) = self.stage.take() {
            let out = self.rest.split_off_mut(..std::mem::take(&mut self.held));
            send(self.writer, out.expect("the output has room"), stage);
        }
    }
}

/// Fills `out` from the start of `stage`, and moves the line that follows there.
#[inline(never)]
fn send<'a, T: Element>(writer: &Streaming<'a>, out: &'a mut [T], stage: &mut [T]) {
    let len = out.len();
    vectorize!(@256 simd => {
        writer.copy(simd, out, &stage[..len]);
        stage.copy_within(len..len + LINE / size_of::<T>(), 0);
    });
}
