//! A file for each family of workloads.

mod bag;
mod dense;
mod draws;
mod gather;
mod keys;
mod lookup;
mod models;
mod ragged;
mod scatter;
mod search;
mod segments;
mod select;
mod sequences;
mod text;
mod training;

use crate::job::{Form, Job};

/// The ways to do `job`. There are none for a graph or a file format.
pub fn forms(job: &Job) -> Vec<Form<'_>> {
    match &*job.operation {
        "lookup" => vec![lookup::form(job)],
        "bag" | "bags" | "int4_bag" => vec![bag::form(job)],
        "top_k" | "argmax" | "sort" | "argsort" => select::forms(job),
        "scatter" | "scatter_rows" | "scatter_nd" => scatter::forms(job),
        "gather" | "gather_elements" | "gather_nd" | "mask" | "nonzero" => vec![gather::form(job)],
        "softmax" | "normalize" | "reduce" | "binary" | "transpose" | "cast" | "matmul" => {
            vec![dense::form(job)]
        }
        "search" | "search_among" => vec![search::form(job)],
        "unique" | "vocabulary_lookup" | "hash_bucket" | "hashed_cross" | "bucketize"
        | "bincount" => vec![keys::form(job)],
        "split" | "join" | "ngrams" | "lowercase" | "substring" | "string_lengths"
        | "parse_numbers" | "format_numbers" => vec![text::form(job)],
        "step" | "steps" | "gradient" | "cross_entropy" => training::forms(job),
        "segment_softmax" | "scatter_argmax" | "bag_heads" | "grouped_matmul" | "max_sim"
        | "max_sim_search" => models::forms(job),
        "top_p"
        | "top_p_sample"
        | "multinomial"
        | "multinomial_distinct"
        | "sample_within"
        | "negatives" => draws::forms(job),
        "where" | "any" | "logsumexp" | "cumsum" | "gather_within" | "pack" | "batch_by_length"
        | "windows" => vec![sequences::form(job)],
        other if other.starts_with("ragged_") => vec![ragged::form(job)],
        _ => Vec::new(),
    }
}
