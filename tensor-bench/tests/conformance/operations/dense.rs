//! Arithmetic on dense tensors, and making, cutting and joining them.

use tensor_ops::{
    Backend, Binary, Cast, Comparison, Concat, DType, Element, Float, L2Normalize, LogSoftmax,
    Matmul, Number, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, Selector, Softmax,
    Stack, Tensor, Tile,
};

use super::typed::{Outputs, one, with_type};
use crate::args::Args;
use crate::fault::{Result, unreadable};

pub const BINARIES: &[(&str, Binary)] = &[
    ("add", Binary::Add),
    ("subtract", Binary::Subtract),
    ("multiply", Binary::Multiply),
    ("divide", Binary::Divide),
    ("minimum", Binary::Minimum),
    ("maximum", Binary::Maximum),
];

pub const COMPARISONS: &[(&str, Comparison)] = &[
    ("equal", Comparison::Equal),
    ("not_equal", Comparison::NotEqual),
    ("less", Comparison::Less),
    ("less_equal", Comparison::LessEqual),
    ("greater", Comparison::Greater),
    ("greater_equal", Comparison::GreaterEqual),
];

pub fn binary<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (a, b): (Tensor<T>, Tensor<T>) = (args.get("a")?, args.get("b")?);
    one(args.choice("op", BINARIES)?.run(backend, a, b)?)
}

pub fn compare<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (a, b): (Tensor<T>, Tensor<T>) = (args.get("a")?, args.get("b")?);
    one(args.choice("op", COMPARISONS)?.run(backend, a, b)?)
}

pub fn reduce<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, axis, keep) = (args.get::<Tensor<T>>("x")?, args.get("axis")?, args.get("keepdims")?);
    one(match args.word("reduce")? {
        "sum" => ReduceSum::along(axis).keepdims(keep).run(backend, x)?,
        "prod" => ReduceProd::along(axis).keepdims(keep).run(backend, x)?,
        "min" => ReduceMin::along(axis).keepdims(keep).run(backend, x)?,
        "max" => ReduceMax::along(axis).keepdims(keep).run(backend, x)?,
        other => return unreadable(format!("reduce: {other:?} is not known")),
    })
}

pub fn mean<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let mean = ReduceMean::along(args.get("axis")?).keepdims(args.get("keepdims")?);
    one(mean.run(backend, args.get::<Tensor<T>>("x")?)?)
}

pub fn softmax<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, axis) = (args.get::<Tensor<T>>("x")?, args.get("axis")?);
    if args.get("log")? {
        one(LogSoftmax::along(axis).run(backend, x)?)
    } else {
        one(Softmax::along(axis).run(backend, x)?)
    }
}

pub fn l2_normalize<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(L2Normalize::along(args.get("axis")?).run(backend, args.get::<Tensor<T>>("x")?)?)
}

pub fn matmul<T: Float>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (a, b): (Tensor<T>, Tensor<T>) = (args.get("a")?, args.get("b")?);
    one(Matmul::new().run(backend, a, b)?)
}

pub fn cast<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let x: Tensor<T> = args.get("x")?;
    with_type!(args.get::<DType>("dtype")?, U: elements => one(Cast::<U>::new().run(backend, x)?))
}

pub fn arange<T: Number>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    let scalar = |name| -> Result<T> {
        match args.get::<Tensor<T>>(name)?.as_slice() {
            &[value] => Ok(value),
            _ => unreadable(format!("{name}: expected a scalar")),
        }
    };
    one(Tensor::arange(scalar("start")?, scalar("stop")?, scalar("step")?)?)
}

pub fn index<T: Element>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(args.get::<Tensor<T>>("x")?.slice(args.get::<Vec<Selector>>("key")?)?.to_tensor()?)
}

pub fn transpose<T: Element>(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(args.get::<Tensor<T>>("x")?.transpose(args.get::<Vec<isize>>("axes")?)?.to_tensor()?)
}

pub fn tile<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let x: Tensor<T> = args.get("x")?;
    one(Tile::new(args.get::<Vec<usize>>("multiples")?).run(backend, x)?)
}

pub fn concat<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Concat::along(args.get("axis")?).run(backend, &args.get::<Vec<Tensor<T>>>("parts")?)?)
}

pub fn stack<T: Element>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(Stack::along(args.get("axis")?).run(backend, &args.get::<Vec<Tensor<T>>>("parts")?)?)
}
