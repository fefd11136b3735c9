//! Ragged tensors to and from their other forms.

use tensor_ragged::{
    Backend, DenseOrRagged, Element, GroupByRowids, Index, Number, Pad, RaggedRange, RaggedTensor,
    Side, Tensor, Unpad,
};

use super::typed::{Outputs, one, two};
use crate::args::{Args, FromJson};
use crate::array::Array;
use crate::fault::unreadable;

pub fn parts<T: Element>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    Ok(vec![
        Tensor::from(rt.row_lengths()).into(),
        rt.value_rowids()?.into(),
        Tensor::from(rt.row_starts().to_vec()).into(),
        Tensor::from(rt.row_limits().to_vec()).into(),
        Array::of_sizes(&rt.bounding_shape()),
    ])
}

pub fn from_partition<T: Element, I: Index>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (values, partition): (DenseOrRagged<T>, Tensor<I>) =
        (args.get("values")?, args.get("partition")?);
    one(match args.word("kind")? {
        "row_splits" => RaggedTensor::from_row_splits(values, partition.cast::<i64>()?)?,
        "row_lengths" => RaggedTensor::from_row_lengths(values, partition)?,
        "row_starts" => RaggedTensor::from_row_starts(values, partition)?,
        "row_limits" => RaggedTensor::from_row_limits(values, partition)?,
        "value_rowids" => RaggedTensor::from_value_rowids(values, partition, args.get("nrows")?)?,
        other => return unreadable(format!("kind: {other:?} is not known")),
    })
}

pub fn to_dense<T: Element + FromJson>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let mut pad = Pad::<T>::new(args.get("pad")?);
    if let Some(shape) = args.get::<Option<Vec<Option<usize>>>>("shape")? {
        pad = pad.shape(shape);
    }
    one(pad.run(backend, args.get::<RaggedTensor<T>>("rt")?)?)
}

pub fn pad<T: Element + FromJson>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let side = args.choice("side", &[("left", Side::Left), ("right", Side::Right)])?;
    let (pad, rt) =
        (Pad::<T>::new(args.get("pad")?).side(side), args.get::<RaggedTensor<T>>("rt")?);
    two(pad.run(backend, &rt)?, pad.run_mask(backend, &rt)?)
}

pub fn from_dense<T: Element + FromJson, I: Index>(
    backend: &dyn Backend,
    args: &Args<'_>,
) -> Outputs {
    let x: Tensor<T> = args.get("x")?;
    one(match (args.get::<Option<Tensor<I>>>("lengths")?, args.get("pad")?) {
        (Some(lengths), None) => Unpad::new().run(backend, x, lengths)?,
        (None, Some(pad)) => Unpad::new().run_by_value(backend, x, pad)?,
        (None, None) => RaggedTensor::from_dense(x)?,
        (Some(_), Some(_)) => return unreadable("lengths and pad exclude each other"),
    })
}

pub fn to_sparse<T: Element>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    let sparse = args.get::<RaggedTensor<T>>("rt")?.to_sparse()?;
    Ok(vec![sparse.indices.into(), sparse.values.into(), Array::of_sizes(&sparse.dense_shape)])
}

pub fn from_sparse<T: Element, I: Index>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (indices, values): (Tensor<I>, Tensor<T>) = (args.get("indices")?, args.get("values")?);
    one(RaggedTensor::from_sparse(indices, values, args.get("nrows")?)?)
}

pub fn group<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (values, rowids): (Tensor<T>, Tensor<I>) = (args.get("values")?, args.get("rowids")?);
    one(GroupByRowids::new(args.get("nrows")?).run(backend, values, rowids)?)
}

pub fn range<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let [starts, stops, steps] =
        ["starts", "stops", "steps"].map(|name| args.get::<Tensor<T>>(name));
    one(RaggedRange::new().run(backend, starts?, stops?, steps?)?)
}
