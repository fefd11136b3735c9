//! Exact search and re-ranking.

use tensor_ops::{Backend, Float, Index, Metric, RaggedTensor, Score, Search, Tensor};

use super::selection::with_filter;
use super::typed::{Outputs, one, two};
use crate::args::Args;

const METRICS: &[(&str, Metric)] = &[
    ("inner_product", Metric::InnerProduct),
    ("cosine", Metric::Cosine),
    ("squared_l2", Metric::SquaredL2),
];

pub fn search<T: Float, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (table, queries) = (args.table::<T>()?, args.get::<Tensor<f32>>("queries")?);
    let search = Search::new(args.get("k")?).metric(args.choice("metric", METRICS)?);
    with_filter::<I>(args, &|filter| {
        let hits = if args.has("exclude") || args.has("allow") {
            search.run_filtered(backend, &table, &queries, filter)?
        } else {
            search.run(backend, &table, &queries)?
        };
        two(hits.scores, hits.ids)
    })
}

pub fn score<T: Float, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (table, queries) = (args.table::<T>()?, args.get::<Tensor<f32>>("queries")?);
    let score = Score::new().metric(args.choice("metric", METRICS)?);
    one(score.run(backend, &table, &queries, args.get::<RaggedTensor<I>>("candidates")?)?)
}
