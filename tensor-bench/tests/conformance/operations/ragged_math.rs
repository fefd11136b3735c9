//! Arithmetic on ragged tensors.

use tensor_ops::{
    Backend, Cumsum, DenseOrRagged, Element, Float, L2Normalize, LogSoftmax, Number, RaggedTensor,
    ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, Softmax,
};

use super::dense::{BINARIES, COMPARISONS};
use super::typed::{Outputs, one};
use crate::args::Args;
use crate::fault::unreadable;

pub fn reduce<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, axis) = (args.get::<RaggedTensor<T>>("rt")?, args.get("axis")?);
    one(match args.word("reduce")? {
        "sum" => ReduceSum::along(axis).run_ragged(backend, rt)?,
        "prod" => ReduceProd::along(axis).run_ragged(backend, rt)?,
        "min" => ReduceMin::along(axis).run_ragged(backend, rt)?,
        "max" => ReduceMax::along(axis).run_ragged(backend, rt)?,
        other => return unreadable(format!("reduce: {other:?} is not known")),
    })
}

pub fn mean<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: RaggedTensor<T> = args.get("rt")?;
    one(ReduceMean::along(args.get("axis")?).run_ragged(backend, rt)?)
}

pub fn binary<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (a, b): (DenseOrRagged<T>, DenseOrRagged<T>) = (args.get("a")?, args.get("b")?);
    one(args.choice("op", BINARIES)?.run_ragged(backend, a, b)?)
}

pub fn compare<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (a, b): (DenseOrRagged<T>, DenseOrRagged<T>) = (args.get("a")?, args.get("b")?);
    one(args.choice("op", COMPARISONS)?.run_ragged(backend, a, b)?)
}

pub fn softmax<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Softmax::along(-1).run_ragged(backend, args.get::<RaggedTensor<T>>("rt")?)?)
}

pub fn normalize<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, axis) = (args.get::<RaggedTensor<T>>("rt")?, args.get("axis")?);
    one(match args.word("op")? {
        "log_softmax" => LogSoftmax::along(axis).run_ragged(backend, rt)?,
        "l2_normalize" => L2Normalize::along(axis).run_ragged(backend, rt)?,
        other => return unreadable(format!("op: {other:?} is not known")),
    })
}

pub fn cumsum<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let cumsum = Cumsum::along(args.get("axis")?)
        .exclusive(args.get("exclusive")?)
        .reverse(args.get("reverse")?);
    one(cumsum.run_ragged(backend, args.get::<RaggedTensor<T>>("rt")?)?)
}
