//! Scatter by element, by row and by coordinates.

use tensor_ops::{
    Backend, Element, Index, Number, Reduce, Scatter, ScatterNd, ScatterRows, Tensor,
};

use super::typed::{Outputs, one};
use crate::args::Args;

const REDUCTIONS: &[(&str, Reduce)] = &[
    ("replace", Reduce::Replace),
    ("add", Reduce::Add),
    ("multiply", Reduce::Multiply),
    ("mean", Reduce::Mean),
    ("min", Reduce::Min),
    ("max", Reduce::Max),
];

pub fn scatter<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (mut dest, src): (Tensor<T>, Tensor<T>) = (args.get("dest")?, args.get("src")?);
    Scatter::along(args.get("axis")?)
        .reduce(args.choice("reduce", REDUCTIONS)?)
        .include_self(args.get("include_self")?)
        .run(backend, &mut dest, args.get::<Tensor<I>>("index")?, src)?;
    one(dest)
}

pub fn scatter_rows<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (mut dest, src): (Tensor<T>, Tensor<T>) = (args.get("dest")?, args.get("src")?);
    ScatterRows::new()
        .reduce(args.choice("reduce", REDUCTIONS)?)
        .include_self(args.get("include_self")?)
        .run(backend, &mut dest, args.get::<Tensor<I>>("index")?, src)?;
    one(dest)
}

pub fn scatter_nd<T: Number, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (indices, updates): (Tensor<I>, Tensor<T>) = (args.get("indices")?, args.get("updates")?);
    let shape: Vec<usize> = args.get("shape")?;
    one(ScatterNd::new().reduce(Reduce::Add).run_from_zeros(backend, indices, updates, shape)?)
}

pub fn scatter_nd_into<T: Element, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (indices, updates): (Tensor<I>, Tensor<T>) = (args.get("indices")?, args.get("updates")?);
    let (mut dest, reduce) = (args.get::<Tensor<T>>("dest")?, args.choice("reduce", REDUCTIONS)?);
    ScatterNd::new().reduce(reduce).run(backend, &mut dest, indices, updates)?;
    one(dest)
}
