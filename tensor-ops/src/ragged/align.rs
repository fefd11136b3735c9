//! Matching an operand's elements with those of a ragged result, without expanding either.

use tensor_core::kernel::{
    Buffer, Contiguous, Shape, broadcast_shapes, ensure, join_shapes, operation, unravel,
};
use tensor_core::{Backend, Element, Error, ErrorKind, Result, Tensor, TensorView};
use tensor_ragged::kernel::{Form, Splits, check_same_rows};
use tensor_ragged::{RaggedTensor, RaggedView};

use crate::segments::bounds::Bounds;
use crate::segments::spread::Spread;
use crate::stream::zip::Zip;
use crate::stream::{Broadcast, Source};

/// Runs `zip` on two operands. The one with more ragged axes gives the result its rows.
pub(super) fn combine<T: Element, U: Element>(
    zip: &Zip<T, U>,
    backend: &dyn Backend,
    [a, b]: [Form<'_, T>; 2],
) -> Result<RaggedTensor<U>> {
    operation(zip.name, || {
        let frame = match (&a, &b) {
            (Form::Ragged(a), Form::Ragged(b)) => {
                check_rows(a, b)?;
                if a.ragged_rank() >= b.ragged_rank() { a } else { b }
            }
            (Form::Ragged(frame), _) | (_, Form::Ragged(frame)) => frame,
            _ => return Err(Error::new(ErrorKind::Type, "neither operand is ragged")),
        };
        let (a, b) = (Aligned::new(&a, frame)?, Aligned::new(&b, frame)?);
        let inner = broadcast_shapes(&a.values.shape()[1..], &b.values.shape()[1..])
            .map_err(|error| error.context("in the uniform inner axes"))?;
        let shape = join_shapes(&[&[frame.flat_rows().count()], &inner]);
        let width: usize = inner.iter().product();
        let coordinates = |position: usize| {
            join_shapes(&[&frame.coordinates(position / width), &unravel(position % width, &inner)])
        };
        let values = Tensor::build_view(&shape, |out| {
            a.with_source(backend, frame, &shape, |a| {
                b.with_source(backend, frame, &shape, |b| {
                    zip.write(backend, [a, b], out, &coordinates)
                })
            })
        })?;
        RaggedTensor::from_trusted(values, frame.owned_levels(frame.ragged_rank())?)
    })
}

/// Fails unless the ranks agree, and so do the ragged axes that both have.
fn check_rows<T: Element>(a: &RaggedView<'_, T>, b: &RaggedView<'_, T>) -> Result<()> {
    ensure(a.rank() == b.rank(), ErrorKind::Shape, || {
        format!("ragged operands need one rank, but have {} and {}", a.rank(), b.rank())
    })?;
    let shared = a.ragged_rank().min(b.ragged_rank());
    check_same_rows(a.levels(), b.levels(), shared, "the second operand")
}

/// An operand with a first axis of items, followed by as many inner axes as the result has.
struct Aligned<'a, T> {
    values: TensorView<'a, T>,
    /// The level of the result that has a row for each item, unless the items broadcast against the
    /// result's own.
    level: Option<usize>,
}

impl<'a, T: Element> Aligned<'a, T> {
    fn new(side: &Form<'a, T>, frame: &RaggedView<'_, T>) -> Result<Self> {
        let (mut values, level) = match side {
            Form::Dense(dense) => (dense.clone(), 0),
            Form::Ragged(ragged) => (ragged.flat_values(), ragged.ragged_rank()),
        };
        let given = Shape::from_slice(values.shape());
        let refusal = |reason: String| match level {
            0 => format!("shape {given:?} does not fit the ragged operand: {reason}"),
            _ => format!("inner shape {:?} does not fit the other operand: {reason}", &given[1..]),
        };
        ensure(values.rank() <= frame.rank(), ErrorKind::Shape, || {
            refusal(format!("that has only {} axes", frame.rank()))
        })?;
        while values.rank() < frame.rank() - level {
            values = values.unsqueeze(0)?;
        }
        for axis in level + 1..=frame.ragged_rank() {
            ensure(values.shape()[1] == 1, ErrorKind::Shape, || {
                let per_row = join_shapes(&[&[frame.nrows()], &vec![1; frame.rank() - 1]]);
                refusal(format!(
                    "axis {axis} is ragged; one value for each row has shape {per_row:?}"
                ))
            })?;
            values = values.squeeze(1)?;
        }
        let items = values.shape()[0];
        ensure(level > 0 || items == 1 || items == frame.nrows(), ErrorKind::Shape, || {
            refusal(format!("that has {} rows", frame.nrows()))
        })?;
        Ok(Self { values, level: (level < frame.ragged_rank() && items != 1).then_some(level) })
    }

    /// Calls `then` with the operand's elements for flat values of `shape`.
    fn with_source(
        &self,
        backend: &dyn Backend,
        frame: &RaggedView<'_, T>,
        shape: &[usize],
        then: impl FnOnce(&dyn Source<T>) -> Result<()>,
    ) -> Result<()> {
        if shape.contains(&0) {
            return Ok(());
        }
        let Some(level) = self.level else {
            return then(&Broadcast::new(backend, &self.values, shape)?);
        };
        let items =
            self.values.broadcast_to(join_shapes(&[&self.values.shape()[..1], &shape[1..]]))?;
        let (values, splits) = (items.contiguous(backend)?, flat_splits(&frame.levels()[level..])?);
        let bounds = Bounds::Ragged(Splits::trusted(&splits));
        then(&Spread { values: &values, bounds, width: shape[1..].iter().product() })
    }
}

/// Where each row of the first of `levels` starts among the items of the last.
fn flat_splits<'a>(levels: &[Splits<'a>]) -> Result<Contiguous<'a, i64>> {
    if let [only] = levels {
        return Ok(Contiguous::Borrowed(only.as_slice()));
    }
    let mut splits = Buffer::scratch(levels[0].nrows() + 1)?;
    for (row, split) in splits.iter_mut().enumerate() {
        *split = levels.iter().fold(row, |row, level| level.start(row)) as i64;
    }
    Ok(Contiguous::Copied(splits))
}
