//! Splitting, joining and moving strings.

use tensor_ops::{
    Backend, DenseOrRaggedStrings, Index, JoinStrings, MoveStrings, Pad, RaggedConcat,
    RaggedGather, RaggedMask, RaggedStrings, RaggedTensor, Selector, SplitStrings, Tensor,
};

use super::typed::{Outputs, one};
use crate::args::Args;

pub fn split(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let separator: Option<String> = args.get("separator")?;
    let split = separator.map_or_else(SplitStrings::whitespace, SplitStrings::on);
    one(split.run(backend, args.get::<DenseOrRaggedStrings>("x")?)?)
}

pub fn join(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let rt: DenseOrRaggedStrings = args.get("rt")?;
    one(JoinStrings::with(args.word("separator")?).run(backend, rt)?)
}

pub fn index(_: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(args.get::<RaggedStrings>("rt")?.slice(args.get::<Vec<Selector>>("key")?)?)
}

pub fn concat(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let parts: Vec<RaggedStrings> = args.get("parts")?;
    let concat = RaggedConcat::along(args.get("axis")?);
    one(MoveStrings::new().run_parts(backend, &parts, |at| concat.run(backend, at))?)
}

pub fn gather<I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, indices): (RaggedStrings, Tensor<I>) = (args.get("rt")?, args.get("indices")?);
    one(RaggedGather::new().run_strings(backend, &rt, indices)?)
}

pub fn mask(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (rt, moves) = (args.get::<RaggedStrings>("rt")?, MoveStrings::new());
    if args.is_ragged("mask") {
        let mask: RaggedTensor<bool> = args.get("mask")?;
        one(moves.run(backend, rt, |at| RaggedMask::new().run(backend, at, mask))?)
    } else {
        let mask: Tensor<bool> = args.get("mask")?;
        one(moves.run(backend, rt, |at| RaggedMask::new().run_rows(backend, at, mask))?)
    }
}

pub fn to_dense(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let shape: Option<Vec<Option<usize>>> = args.get("shape")?;
    let (pad, rt) =
        (Pad::new(-1).shape(shape.unwrap_or_default()), args.get::<RaggedStrings>("rt")?);
    one(MoveStrings::new().fill(args.word("pad")?).run(backend, rt, |at| pad.run(backend, at))?)
}
