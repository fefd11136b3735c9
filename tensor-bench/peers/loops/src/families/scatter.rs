//! Scatters in place. Either each thread owns a part of the destination, or a part of the updates.

use std::ops::Range;
use std::slice;

use rayon::prelude::*;

use crate::job::{Form, Job};
use crate::tasks::{for_pieces, for_rows, items, shares};
use crate::value::{Id, Value, Wide, with_type};

/// How the index points into the destination, whose slots are elements or whole rows.
#[derive(Clone, Copy)]
enum Layout<'a> {
    Flat,
    /// Along the first axis of a matrix that is this wide.
    Columns(usize),
    /// Along the last axis, with this many updates and this many cells in each row.
    Lines(usize, usize),
    Rows,
    /// By coordinates in this shape.
    Coordinates(&'a [usize]),
}

#[derive(Clone, Copy)]
struct Updates<'a, T, I> {
    layout: Layout<'a>,
    index: &'a [I],
    source: &'a [T],
    /// The length of the index's first axis.
    len: usize,
    /// The elements of a slot.
    width: usize,
}

impl<T: Value, I: Id> Updates<'_, T, I> {
    /// Calls `visit` with the slot and the values of each update in a `part` of the first axis.
    #[inline(always)]
    fn each(&self, part: Range<usize>, mut visit: impl FnMut(usize, &[T])) {
        let index = items(self.index, part.clone(), self.index.len() / self.len);
        let source = items(self.source, part.clone(), self.source.len() / self.len);
        let lines = |len| index.chunks_exact(len).zip(source.chunks_exact(len));
        match self.layout {
            Layout::Flat => {
                index.iter().zip(source).for_each(|(id, x)| visit(id.at(), slice::from_ref(x)))
            }
            Layout::Columns(width) => {
                for (index, source) in lines(width) {
                    for (column, (id, x)) in index.iter().zip(source).enumerate() {
                        visit(id.at() * width + column, slice::from_ref(x));
                    }
                }
            }
            Layout::Lines(len, cells) => {
                for ((index, source), line) in lines(len).zip(part) {
                    for (id, x) in index.iter().zip(source) {
                        visit(line * cells + id.at(), slice::from_ref(x));
                    }
                }
            }
            Layout::Rows => index
                .iter()
                .zip(source.chunks_exact(self.width))
                .for_each(|(id, x)| visit(id.at(), x)),
            Layout::Coordinates(shape) => {
                let slot =
                    |at: &[I]| at.iter().zip(shape).fold(0, |slot, (id, len)| slot * len + id.at());
                let slots = index.chunks_exact(shape.len()).map(slot);
                match self.width {
                    1 => slots.zip(source).for_each(|(slot, x)| visit(slot, slice::from_ref(x))),
                    width => {
                        slots.zip(source.chunks_exact(width)).for_each(|(slot, x)| visit(slot, x))
                    }
                }
            }
        }
    }

    /// Combines a `part` of the updates into `out`, which starts at the slot `first`. Updates to
    /// slots outside it are skipped.
    fn apply<A>(
        &self,
        part: Range<usize>,
        first: usize,
        out: &mut [A],
        combine: impl Fn(&mut A, T),
    ) {
        let slots = out.len() / self.width;
        self.each(
            part,
            #[inline(always)]
            |slot, values| {
                let slot = slot.wrapping_sub(first);
                if slot < slots {
                    let cells = &mut out[slot * values.len()..][..values.len()];
                    cells.iter_mut().zip(values).for_each(|(cell, &value)| combine(cell, value));
                }
            },
        );
    }
}

pub fn forms(job: &Job) -> Vec<Form<'_>> {
    with_type!(job["source"], T: numbers => with_type!(job["index"], I: ids => typed::<T, I>(job)))
}

fn typed<T: Value, I: Id>(job: &Job) -> Vec<Form<'_>> {
    let (destination, index) = (&job["destination"], &job["index"]);
    let (layout, width) = match (&*job.operation, &*index.shape) {
        ("scatter_nd", &[_, depth]) => {
            (Layout::Coordinates(&destination.shape[..depth]), destination.len_from(depth))
        }
        (_, [_]) if destination.len_from(1) == 1 => (Layout::Flat, 1),
        (_, &[_, width]) if job.count("axis") == 0 => (Layout::Columns(width), 1),
        (_, &[_, len]) => (Layout::Lines(len, destination.shape[1]), 1),
        _ => (Layout::Rows, destination.len_from(1)),
    };
    let updates = Updates::<T, I> {
        layout,
        index: index.get(),
        source: job["source"].get(),
        len: index.shape[0],
        width,
    };
    let reduce = job.word("reduce");
    // Halves must be summed in `f32`. Otherwise copies pay only if they are smaller than the updates.
    let partial = (size_of::<T>() == 2 && matches!(reduce, "add" | "mean"))
        || (reduce != "write"
            && destination.len() <= updates.source.len()
            && rayon::current_num_threads() > 1);
    [Some(in_place(job, updates)), partial.then(|| by_partial_results(job, updates))]
        .into_iter()
        .flatten()
        .collect()
}

fn in_place<'a, T: Value, I: Id>(job: &'a Job, updates: Updates<'a, T, I>) -> Form<'a> {
    let (destination, reduce, width) = (&job["destination"], job.word("reduce"), updates.width);
    let (rows, slots_a_row) = (destination.shape[0], destination.len_from(1) / width);
    let mut counts = vec![0u32; if reduce == "mean" { rows * slots_a_row } else { 0 }];
    Form::new("in place", [destination.copy()], move |[out]| {
        let out = out.get_mut::<T>();
        for_pieces(
            out,
            shares(rows),
            &mut |rows| rows.len() * slots_a_row * width,
            &|rows, out| {
                let first = rows.start * slots_a_row;
                let part =
                    if let Layout::Lines(..) = updates.layout { rows } else { 0..updates.len };
                match reduce {
                    "write" => updates.apply(part, first, out, |cell, x| *cell = x),
                    "max" => updates.apply(part, first, out, |cell, x| {
                        *cell = T::narrow(cell.wide().larger(x.wide()))
                    }),
                    _ => updates.apply(part, first, out, |cell, x| {
                        *cell = T::narrow(cell.wide().plus(x.wide()))
                    }),
                }
            },
        );
        if reduce == "mean" {
            updates.each(0..updates.len, |slot, _| counts[slot] += 1);
            let mut divide = |slot: usize, count: u32| {
                let count = T::Wide::of(count as usize + 1);
                out[slot * width..][..width]
                    .iter_mut()
                    .for_each(|x| *x = T::narrow(x.wide() / count));
            };
            let mut finish = |slot: usize| match std::mem::take(&mut counts[slot]) {
                0 => {}
                count => divide(slot, count),
            };
            match rows * slots_a_row * width <= updates.source.len() {
                true => (0..rows * slots_a_row).for_each(finish),
                false => updates.each(0..updates.len, |slot, _| finish(slot)),
            }
        }
    })
}

fn by_partial_results<'a, T: Value, I: Id>(job: &'a Job, updates: Updates<'a, T, I>) -> Form<'a> {
    let (destination, width) = (&job["destination"], updates.width);
    let [mean, max] = ["mean", "max"].map(|name| job.word("reduce") == name);
    let reduce_part = move |part: Range<usize>| {
        let mut partial =
            vec![if max { T::Wide::LOWEST } else { T::Wide::of(0) }; destination.len()];
        let mut counts = vec![0u32; if mean { destination.len() / width } else { 0 }];
        match max {
            true => updates
                .apply(part.clone(), 0, &mut partial, |cell, x| *cell = cell.larger(x.wide())),
            false => {
                updates.apply(part.clone(), 0, &mut partial, |cell, x| *cell = cell.plus(x.wide()))
            }
        }
        if mean {
            updates.each(part, |slot, _| counts[slot] += 1);
        }
        (partial, counts)
    };
    Form::new("partial results", [destination.copy()], move |[out]| {
        let parts: Vec<_> = shares(updates.len).into_par_iter().map(reduce_part).collect();
        for_rows(out.get_mut::<T>(), width, &|slots, out| {
            let mut totals = T::widen(out, &mut Vec::new()).to_vec();
            for (partial, _) in &parts {
                let pairs = totals.iter_mut().zip(items(partial, slots.clone(), width));
                pairs.for_each(|(total, &x)| {
                    *total = if max { total.larger(x) } else { total.plus(x) }
                });
            }
            if mean {
                for (totals, slot) in totals.chunks_exact_mut(width).zip(slots) {
                    let count =
                        parts.iter().map(|(_, counts)| counts[slot] as usize).sum::<usize>();
                    totals.iter_mut().for_each(|total| *total = *total / T::Wide::of(count + 1));
                }
            }
            T::fill(out, &mut Vec::new(), |out| out.copy_from_slice(&totals));
        });
    })
}
