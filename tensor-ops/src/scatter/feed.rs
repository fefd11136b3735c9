//! How a task that owns some rows comes by their updates.

use std::ops::Range;

use tensor_core::kernel::{INDEX_BLOCK, IndexBlock, Indices, work};
use tensor_core::{Element, vectorize};

use super::batch::{Batch, Origins};
use super::destination::Destination;
use super::groups::Groups;
use super::reduce::{Piece, divide};
use super::source::Source;
use super::tally::Tally;

pub(super) enum Feed<'a> {
    /// Every update.
    All(Indices<'a>),
    /// The updates to a range of rows, picked out of the whole index.
    Within(Indices<'a>, Range<usize>),
    Group {
        groups: &'a Groups,
        owner: usize,
        reordered: bool,
    },
}

impl Feed<'_> {
    fn for_each_batch(&self, visit: &mut dyn FnMut(Batch<'_>)) {
        match *self {
            Self::All(targets) => match targets.as_usizes() {
                Some(rows) => visit(Batch { rows, origins: Origins::From(0) }),
                None => {
                    let mut room = IndexBlock::default();
                    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
                        let origins = Origins::From(block.start);
                        visit(Batch { rows: targets.read(block, &mut room), origins });
                    }
                }
            },
            Self::Within(targets, ref owned) => scan(targets, owned.start, owned.len(), visit),
            Self::Group { groups, owner, reordered } => {
                groups.for_each_batch(owner, reordered, visit);
            }
        }
    }
}

/// Picks out the updates to `count` rows from `first` on.
fn scan(targets: Indices<'_>, first: usize, count: usize, visit: &mut dyn FnMut(Batch<'_>)) {
    let (mut rows, mut origins) = ([0; INDEX_BLOCK], [0; INDEX_BLOCK]);
    let mut room = IndexBlock::default();
    for block in work::blocks(0..targets.len(), INDEX_BLOCK) {
        let targets = targets.read(block.clone(), &mut room);
        let is_owned = |&target: &usize| target.wrapping_sub(first) < count;
        // In an index that is roughly in order, a block is wholly one task's.
        let (starts_owned, ends_owned) =
            (is_owned(&targets[0]), is_owned(&targets[block.len() - 1]));
        let alike = |part: &[usize]| {
            part.iter().fold(true, |alike, target| alike & (is_owned(target) == starts_owned))
        };
        if starts_owned == ends_owned && vectorize!(targets.chunks(32).all(alike)) {
            if starts_owned {
                rows.iter_mut().zip(targets).for_each(|(row, target)| *row = target - first);
                visit(Batch { rows: &rows[..block.len()], origins: Origins::From(block.start) });
            }
            continue;
        }
        // Every update is written and only those owned are passed, so nothing branches.
        let mut held = 0;
        for (origin, target) in block.zip(targets) {
            rows[held % INDEX_BLOCK] = target.wrapping_sub(first);
            origins[held % INDEX_BLOCK] = origin;
            held += usize::from(is_owned(target));
        }
        visit(Batch { rows: &rows[..held], origins: Origins::Listed(&origins[..held]) });
    }
}

/// Some rows of the destination, with their updates.
pub(super) struct RowPiece<'a, T, D> {
    pub(super) dest: &'a mut D,
    pub(super) feed: Feed<'a>,
    pub(super) source: Source<'a, T>,
}

impl<T: Element, D: Destination<T>> Piece<T> for RowPiece<'_, T, D> {
    fn update(&mut self, combine: impl Fn(T, T) -> T + Copy) {
        self.feed.for_each_batch(&mut |batch| batch.apply(self.dest, self.source, combine));
    }

    fn average(&mut self, room: &mut [usize], extra: usize) {
        let mut tally = Tally::new(room, self.dest.count());
        self.feed.for_each_batch(&mut |batch| batch.rows.iter().for_each(|&row| tally.add(row)));
        tally.for_each(|row, count| divide(self.dest.row(row), count + extra));
    }
}
