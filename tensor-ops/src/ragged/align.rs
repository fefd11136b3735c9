//! Matching an operand's elements with those of a ragged result, without expanding either.

use tensor_core::kernel::{
    Buffer, Contiguous, Shape, broadcast_shapes, ensure, join_shapes, operation, unravel,
};
use tensor_core::{Backend, Element, Error, ErrorKind, Result, Tensor, TensorView};
use tensor_ragged::kernel::{Form, Splits, check_same_rows};
use tensor_ragged::{RaggedTensor, RaggedView};

use crate::dense::elementwise::select;
use crate::segments::bounds::Bounds;
use crate::segments::spread::Spread;
use crate::stream::zip::Zip;
use crate::stream::{Broadcast, Source};

/// Runs `zip` on two operands.
pub(super) fn combine<T: Element, U: Element>(
    zip: &Zip<T, U, impl Fn(&[T], &[T], &mut [U]) + Sync>,
    backend: &dyn Backend,
    [a, b]: [Form<'_, T>; 2],
) -> Result<RaggedTensor<U>> {
    operation(zip.name, || {
        let frame = deepest(&[frame_of(&a), frame_of(&b)])?;
        let (a, b) = (Aligned::new(&a, frame)?, Aligned::new(&b, frame)?);
        let shape = flat_shape(frame, &[a.values.shape(), b.values.shape()])?;
        let coordinates = |position: usize| {
            let within = unravel(position, &shape);
            join_shapes(&[&frame.coordinates(within[0]), &within[1..]])
        };
        let values = Tensor::build_view(&shape, |out| {
            a.with_source(backend, frame, &shape, |a| {
                b.with_source(backend, frame, &shape, |b| {
                    zip.write(backend, [a, b], out, &coordinates)
                })
            })
        })?;
        RaggedTensor::from_trusted(values, frame.owned_levels()?)
    })
}

/// `a` where `condition` holds, and `b` elsewhere.
pub(super) fn choose<T: Element>(
    backend: &dyn Backend,
    condition: Form<'_, bool>,
    [a, b]: [Form<'_, T>; 2],
) -> Result<RaggedTensor<T>> {
    let frame = deepest(&[frame_of(&condition), frame_of(&a), frame_of(&b)])?;
    let condition = Aligned::new(&condition, frame)?;
    let (a, b) = (Aligned::new(&a, frame)?, Aligned::new(&b, frame)?);
    let shape = flat_shape(frame, &[condition.values.shape(), a.values.shape(), b.values.shape()])?;
    let values = Tensor::build_view(&shape, |out| {
        condition.with_source(backend, frame, &shape, |condition| {
            a.with_source(backend, frame, &shape, |a| {
                b.with_source(backend, frame, &shape, |b| {
                    select::write(backend, condition, [a, b], out)
                })
            })
        })
    })?;
    RaggedTensor::from_trusted(values, frame.owned_levels()?)
}

/// The rows of a ragged operand, whatever its type.
trait Frame: Sync {
    fn rank(&self) -> usize;
    fn levels(&self) -> &[Splits<'_>];
    fn owned_levels(&self) -> Result<Vec<Tensor<i64>>>;
    fn coordinates(&self, item: usize) -> Shape;
}

impl<T: Element> Frame for RaggedView<'_, T> {
    fn rank(&self) -> usize {
        self.rank()
    }

    fn levels(&self) -> &[Splits<'_>] {
        self.levels()
    }

    fn owned_levels(&self) -> Result<Vec<Tensor<i64>>> {
        self.owned_levels(self.ragged_rank())
    }

    fn coordinates(&self, item: usize) -> Shape {
        self.coordinates(item)
    }
}

fn frame_of<'a, T: Element>(operand: &'a Form<'_, T>) -> Option<&'a dyn Frame> {
    if let Form::Ragged(view) = operand { Some(view) } else { None }
}

/// The operand with the most ragged axes, which gives the result its rows. Fails unless the ragged
/// ones agree on their rank, and on the ragged axes that they share.
fn deepest<'a>(operands: &[Option<&'a dyn Frame>]) -> Result<&'a dyn Frame> {
    let named = operands.iter().zip(["first", "second", "third"]);
    let mut ragged = named.filter_map(|(&operand, ordinal)| Some((operand?, ordinal)));
    let refusal =
        if operands.len() == 2 { "neither operand is ragged" } else { "no operand is ragged" };
    let (first, _) = ragged.next().ok_or_else(|| Error::new(ErrorKind::Type, refusal))?;
    ragged.try_fold(first, |a, (b, ordinal)| {
        ensure(a.rank() == b.rank(), ErrorKind::Shape, || {
            format!("ragged operands need one rank, but have {} and {}", a.rank(), b.rank())
        })?;
        let shared = a.levels().len().min(b.levels().len());
        check_same_rows(a.levels(), b.levels(), shared, format_args!("the {ordinal} operand"))?;
        Ok(if a.levels().len() >= b.levels().len() { a } else { b })
    })
}

/// The shape of the result's flat values, from those of the aligned operands.
fn flat_shape(frame: &dyn Frame, shapes: &[&[usize]]) -> Result<Shape> {
    let inner = (shapes.iter())
        .try_fold(Shape::new(), |inner, shape| broadcast_shapes(&inner, &shape[1..]))
        .map_err(|error| error.context("in the uniform inner axes"))?;
    let items = frame.levels().last().map_or(0, |level| level.items());
    Ok(join_shapes(&[&[items], &inner]))
}

/// An operand with a first axis of items, followed by as many inner axes as the result has.
struct Aligned<'a, T> {
    values: TensorView<'a, T>,
    /// The level of the result that has a row for each item, unless the items broadcast against the
    /// result's own.
    level: Option<usize>,
}

impl<'a, T: Element> Aligned<'a, T> {
    fn new(side: &Form<'a, T>, frame: &dyn Frame) -> Result<Self> {
        let (mut values, level) = match side {
            Form::Dense(dense) => (dense.clone(), 0),
            Form::Ragged(ragged) => (ragged.flat_values(), ragged.ragged_rank()),
        };
        let (given, rows, depth) =
            (Shape::from_slice(values.shape()), frame.levels()[0].nrows(), frame.levels().len());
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
        for axis in level + 1..=depth {
            ensure(values.shape()[1] == 1, ErrorKind::Shape, || {
                let per_row = join_shapes(&[&[rows], &vec![1; frame.rank() - 1]]);
                refusal(format!(
                    "axis {axis} is ragged; one value for each row has shape {per_row:?}"
                ))
            })?;
            values = values.squeeze(1)?;
        }
        let items = values.shape()[0];
        ensure(level > 0 || items == 1 || items == rows, ErrorKind::Shape, || {
            refusal(format!("that has {} rows", rows))
        })?;
        Ok(Self { values, level: (level < depth && items != 1).then_some(level) })
    }

    /// Calls `then` with the operand's elements for flat values of `shape`.
    fn with_source(
        &self,
        backend: &dyn Backend,
        frame: &dyn Frame,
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
