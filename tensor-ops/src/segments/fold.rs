//! Reducing segments of any lengths, with the work shared evenly between threads.

use std::ops::Range;

use tensor_core::kernel::work::{self, Parts, Split};
use tensor_core::kernel::{Arithmetic, Buffer, RowsMut, cast, copy, same_type_mut};
use tensor_core::{Backend, Number, Result, vectorize};

use super::bounds::Segments;
use super::lanes::{BLOCK, Monoid};

/// Columns are dealt out to tasks in groups of this many, so that tasks read whole cache lines.
const COLUMN_GROUP: usize = 64;

/// What a reduction computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fold {
    Sum,
    Prod,
    Mean,
    Min,
    Max,
}

/// Evaluates `$body` with the monoid of `$fold`, so that its loop is compiled for each.
macro_rules! with_monoid {
    ($fold:expr, $W:ty, |$monoid:ident| $body:expr) => {
        with_monoid!(@$fold, $W, $monoid, $body,
            Fold::Sum | Fold::Mean => plus, Fold::Prod => times,
            Fold::Min => least, Fold::Max => greatest)
    };
    (@$fold:expr, $W:ty, $monoid:ident, $body:expr, $($case:pat => $combine:ident),*) => {
        match $fold {$($case => {
            let $monoid = Monoid { identity: $fold.identity::<$W>(), combine: <$W>::$combine };
            $body
        })*}
    };
}

/// A task's work: some columns of some segments, and the rows that their totals go to.
struct Piece<'a, T: Number> {
    segments: Segments<'a, T>,
    columns: Range<usize>,
    out: RowsMut<'a, T::Wide>,
}

impl Fold {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Mean => "mean",
            Self::Min => "min",
            Self::Max => "max",
        }
    }

    pub(crate) fn identity<W: Number>(self) -> W {
        match self {
            Self::Sum | Self::Mean => W::ADD_IDENTITY,
            Self::Prod => W::MUL_IDENTITY,
            Self::Min => W::MIN_IDENTITY,
            Self::Max => W::MAX_IDENTITY,
        }
    }

    /// Reduces each segment to one item of `out`.
    pub(crate) fn reduce<T: Number>(
        self,
        backend: &dyn Backend,
        segments: Segments<'_, T>,
        out: &mut [T],
    ) -> Result<()> {
        in_wide(backend, out, |totals| {
            self.totals(backend, segments, totals)?;
            if self == Self::Mean {
                divide_by_lengths(backend, segments, totals);
            }
            Ok(())
        })
    }

    /// Combines each slice of `parts` into the start of `totals`, one after another.
    pub(crate) fn absorb<'a, T: Number>(
        self,
        totals: &mut [T::Wide],
        parts: impl Iterator<Item = &'a [T]>,
    ) {
        with_monoid!(self, T::Wide, |monoid| vectorize!(for part in parts {
            monoid.absorb(totals, part);
        }));
    }

    /// Each segment's total, not yet rounded to `T`. For a mean it is the sum.
    pub(crate) fn totals<T: Number>(
        self,
        backend: &dyn Backend,
        segments: Segments<'_, T>,
        out: &mut [T::Wide],
    ) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let width = segments.width;
        let mut out = RowsMut::new(out, segments.count(), width);
        let shares = segments.shares(backend, size_of::<T::Wide>().max(4));
        if let [share] = &shares[..]
            && share.tasks == 1
        {
            return self.run(Piece { segments, columns: 0..width, out });
        }

        // An oversized segment of several blocks is reduced to their totals first.
        let mut partials = Vec::new();
        for share in shares.iter().filter(|share| share.tasks > 1) {
            let blocks = segments.blocks(share.segments.start, BLOCK).count();
            if blocks > 1 {
                partials.push((share.segments.start, Buffer::scratch(blocks * width)?));
            }
        }
        let (mut pieces, mut rest) = (Vec::new(), out.reborrow());
        let mut pending = partials.iter_mut().peekable();
        for share in shares {
            let own;
            (own, rest) = rest.split(share.segments.len());
            let (segments, out) = match pending.next_if(|next| next.0 == share.segments.start) {
                Some((segment, totals)) => {
                    let blocks = segments.blocks(*segment, BLOCK);
                    (blocks, RowsMut::new(totals, blocks.count(), width))
                }
                None => (segments.range(share.segments), own),
            };
            cut(segments, out, share.tasks, &mut pieces);
        }
        work::try_for_each(backend, pieces.into_iter(), |piece| self.run(piece))?;
        partials.iter().try_for_each(|(segment, totals)| {
            self.totals(backend, Segments::single(totals, width), out.row(*segment))
        })
    }

    fn run<T: Number>(self, Piece { segments, columns, mut out }: Piece<'_, T>) -> Result<()> {
        let skipped = with_monoid!(self, T::Wide, |monoid| {
            monoid.fold(segments, columns.clone(), out.reborrow())
        });
        if !skipped {
            return Ok(());
        }
        let width = columns.len();
        for segment in (0..segments.count()).filter(|&n| segments.bounds.len(n) > BLOCK) {
            let blocks = segments.blocks(segment, BLOCK);
            let mut totals = Buffer::scratch(blocks.count() * width)?;
            let rows = RowsMut::new(&mut totals, blocks.count(), width);
            self.run(Piece { segments: blocks, columns: columns.clone(), out: rows })?;
            let (segments, out) =
                (Segments::single(&totals, width), out.range(segment..segment + 1));
            self.run(Piece { segments, columns: 0..width, out })?;
        }
        Ok(())
    }
}

/// Makes about `tasks` pieces, by segments as far as there are any and then by columns.
fn cut<'a, T: Number>(
    segments: Segments<'a, T>,
    out: RowsMut<'a, T::Wide>,
    tasks: usize,
    pieces: &mut Vec<Piece<'a, T>>,
) {
    let parts = Parts::equal(segments.count(), tasks);
    let strip = segments.width.div_ceil(tasks / parts.count()).next_multiple_of(COLUMN_GROUP);
    for (range, out) in parts.cut(out) {
        let mut rest = out.by_columns();
        for columns in work::blocks(0..segments.width, strip) {
            let own;
            (own, rest) = rest.split(columns.len());
            pieces.push(Piece { segments: segments.range(range.clone()), columns, out: own.0 });
        }
    }
}

fn divide_by_lengths<T: Number>(
    backend: &dyn Backend,
    segments: Segments<'_, T>,
    totals: &mut [T::Wide],
) {
    let width = segments.width;
    let parts = Parts::even(backend, totals.len(), work::SCALAR_STEP);
    work::run(backend, &parts, totals, |range, mut rest| {
        // A part may start and end inside a segment's item.
        let (mut segment, mut skip) = (range.start / width.max(1), range.start % width.max(1));
        while !rest.is_empty() {
            let totals;
            (totals, rest) = rest.split_at_mut(rest.len().min(width - skip));
            let len = cast(segments.bounds.len(segment) as i64);
            totals.iter_mut().for_each(|total| *total = total.over(len));
            (segment, skip) = (segment + 1, 0);
        }
    });
}

/// Has `fill` compute `out` in the type that `T` accumulates in, and rounds once.
pub(crate) fn in_wide<T: Number>(
    backend: &dyn Backend,
    out: &mut [T],
    fill: impl FnOnce(&mut [T::Wide]) -> Result<()>,
) -> Result<()> {
    if let Some(out) = same_type_mut(out) {
        return fill(out);
    }
    let mut wide = Buffer::scratch(out.len())?;
    fill(&mut wide)?;
    copy::cast_slice(backend, &wide, out);
    Ok(())
}
