//! Gradients, optimizers, and tables that live long.

mod gradients;
mod growth;
mod many;
mod optimizers;

use tensor_ops::*;

use crate::strategies::Draw;

const COMBINERS: [Combiner; 4] = [Combiner::Sum, Combiner::Mean, Combiner::SqrtN, Combiner::Max];

/// Bags over a table of `rows` rows, in which -1 stands for an id to skip.
fn bags(draw: &mut Draw, count: usize, longest: usize, rows: usize) -> RaggedTensor<i64> {
    draw.ragged(count, longest, |draw| draw.below(rows + 1) as i64 - 1)
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, part: &str) {
    let error = result.err().expect("the call fails");
    assert!(error.kind() == kind && error.to_string().contains(part), "{error:?}");
}
