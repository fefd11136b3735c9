//! Which sequences go into which row of a fixed length.

use tensor_core::kernel::{Buffer, Groups, Indices, lists};
use tensor_core::{Backend, Error, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{GroupByRowids, RaggedTensor};

/// How sequences are dealt to the rows of a [`PackSequences`](crate::PackSequences).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Packing {
    /// In their order. A sequence that does not fit starts the next row.
    #[default]
    InOrder,
    /// Longest first, each into the fullest row that has room. This leaves the least padding of the
    /// ways that keep sequences whole.
    #[doc(alias = "best_fit_decreasing")]
    BestFit,
    /// In their order, and cut wherever a row ends. Only the last row is padded.
    Split,
}

impl Packing {
    /// The sequences that have items in each row of `len`, which is not 0.
    pub(super) fn deal(
        self,
        backend: &dyn Backend,
        sequences: Splits<'_>,
        len: usize,
    ) -> Result<RaggedTensor<i64>> {
        if self != Self::Split && sequences.longest() > len {
            let mut lengths = sequences.iter().map(|items| items.len()).enumerate();
            let (row, own) = lengths.find(|&(_, own)| own > len).expect("one is too long");
            let fault = format!("sequence {row} has {own} items, but a packed row only {len}");
            return Err(Error::new(ErrorKind::Shape, fault + "; `Packing::Split` would cut it"));
        }
        if self == Self::BestFit {
            return best_fit(backend, sequences, len);
        }
        let mut all = Buffer::scratch(sequences.nrows() + sequences.items() / len + 1)?;
        let (members, mut splits, mut count, mut limit) = (&mut *all, Vec::new(), 0, 0);
        for (sequence, items) in (0..).zip(sequences.iter()) {
            while items.end > limit {
                let first = if self == Self::Split { limit } else { items.start };
                members[count] = sequence;
                count += usize::from(first > items.start);
                lists::push(&mut splits, count as i64)?;
                limit = first.saturating_add(len);
            }
            members[count] = sequence;
            count += usize::from(!items.is_empty());
        }
        lists::push(&mut splits, count as i64)?;
        all.truncate(count);
        RaggedTensor::from_trusted(Tensor::from_buffer(all, &[count])?, vec![splits.into()])
    }
}

/// Lengths only fall, so rows become roomy enough in order of their room, and a stack keeps the fullest
/// of those on top. The others wait in a list for each amount of room. No step searches.
fn best_fit(backend: &dyn Backend, sequences: Splits<'_>, len: usize) -> Result<RaggedTensor<i64>> {
    const NONE: usize = usize::MAX;
    let longest = sequences.longest();
    let shortfalls = lists::collect(sequences.iter().map(|items| longest - items.len()))?;
    let Groups { keys, splits, positions } =
        Groups::new(backend, Indices::from(&shortfalls[..]), longest + 1)?;
    let (mut rows, mut count) = (Buffer::<usize>::scratch(positions.len())?, 0);
    let (mut roomy, mut waiting) =
        (lists::with_capacity(rows.len())?, lists::filled(NONE, longest + 1)?);
    let (mut next_waiting, mut placed, mut least_room) =
        (Buffer::<usize>::scratch(rows.len())?, 0, longest);
    for (&shortfall, &end) in keys.iter().zip(&splits[1..]).filter(|&(&key, _)| key < longest) {
        let own = longest - shortfall;
        for free in (own..least_room).rev() {
            let mut row = waiting[free];
            while row != NONE {
                roomy.push((row, free));
                row = next_waiting[row];
            }
        }
        for slot in &mut rows[placed..end] {
            let (row, free) = roomy.pop().unwrap_or((count, len));
            (*slot, count) = (row, count.max(row + 1));
            match free - own {
                free if free >= own => roomy.push((row, free)),
                free => next_waiting[row] = std::mem::replace(&mut waiting[free], row),
            }
        }
        (placed, least_room) = (end, own);
    }
    let members = Tensor::from_fn([placed], |n| positions[n] as i64)?;
    GroupByRowids::new(count).run(backend, members, &rows[..placed])
}
