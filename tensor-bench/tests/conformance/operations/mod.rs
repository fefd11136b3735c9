//! Turns a case's `op` and `args` into calls of the public API.

mod dense;
mod embedding;
mod everyday;
mod gather;
mod keys;
mod ragged_convert;
mod ragged_layout;
mod ragged_math;
mod scatter;
mod search;
mod selection;
mod strings;
mod training;
mod typed;

use tensor_ops::Backend;

use crate::args::Args;
use crate::compare::Precision::{self, Exact, Rounded};
use typed::{Outputs, typed};

pub type Operation = fn(&dyn Backend, &Args<'_>) -> Outputs;

/// The operation of this name, and how closely its floats must match.
pub fn find(name: &str, args: &Args<'_>) -> Option<(Operation, Precision)> {
    let of_scatter = if args.is("reduce", "replace") { Exact } else { Rounded };
    let of_lookup = if args.has("max_norm") { Rounded } else { Exact };
    let is_mean = args.is("reduce", "mean");
    let is_text = ["x", "rt", "parts"].iter().any(|name| args.is_text(name));
    Some(match name {
        "unique" if is_text => (keys::unique::<str>, Exact),
        "unique" => (typed!(keys::unique, "x": indices), Exact),
        "hash_bucket" if is_text => (keys::hash_bucket::<str>, Exact),
        "hash_bucket" => (typed!(keys::hash_bucket, "x": indices), Exact),
        "vocabulary_lookup" if is_text => (keys::vocabulary_lookup::<str>, Exact),
        "vocabulary_lookup" => (typed!(keys::vocabulary_lookup, "x": indices), Exact),
        "searchsorted" => (typed!(keys::searchsorted, "values": numbers), Exact),
        "bucketize" => (typed!(keys::bucketize, "x": numbers), Exact),
        "bincount" => (typed!(keys::bincount, "weights": numbers, "x": indices), Rounded),
        "string_split" => (strings::split, Exact),
        "string_join" => (strings::join, Exact),
        "ragged_index" if is_text => (strings::index, Exact),
        "ragged_concat" if is_text => (strings::concat, Exact),
        "ragged_gather" if is_text => (typed!(strings::gather, "indices": indices), Exact),
        "ragged_mask" if is_text => (strings::mask, Exact),
        "ragged_to_dense" if is_text => (strings::to_dense, Exact),
        "top_k" => (typed!(selection::top_k, "x": elements), Exact),
        "top_k_filtered" => {
            (typed!(selection::top_k_filtered, "x": elements, "exclude": indices), Exact)
        }
        "top_k_merge" => (typed!(selection::top_k_merge, "values": elements), Exact),
        "arg_best" => (typed!(selection::arg_best, "x": elements), Exact),
        "sort" => (typed!(selection::sort, "x": elements), Exact),
        "ragged_top_k" => (typed!(selection::ragged_top_k, "rt": elements), Exact),
        "ragged_arg_best" => (typed!(selection::ragged_arg_best, "rt": elements), Exact),
        "ragged_sort" => (typed!(selection::ragged_sort, "rt": elements), Exact),
        "search" => (typed!(search::search, "shards": floats, "exclude": indices), Rounded),
        "score" => (typed!(search::score, "shards": floats, "candidates": indices), Rounded),
        "scatter" => (typed!(scatter::scatter, "dest": elements, "index": indices), of_scatter),
        "scatter_rows" => {
            (typed!(scatter::scatter_rows, "dest": elements, "index": indices), of_scatter)
        }
        "scatter_nd" => {
            (typed!(scatter::scatter_nd, "updates": numbers, "indices": indices), Rounded)
        }
        "scatter_nd_into" => {
            (typed!(scatter::scatter_nd_into, "dest": elements, "indices": indices), of_scatter)
        }
        "gather" => (typed!(gather::gather, "params": elements, "indices": indices), Exact),
        "gather_elements" => {
            (typed!(gather::gather_elements, "x": elements, "index": indices), Exact)
        }
        "gather_nd" => (typed!(gather::gather_nd, "params": elements, "indices": indices), Exact),
        "boolean_mask" => (typed!(gather::boolean_mask, "x": elements), Exact),
        "nonzero" => (typed!(gather::nonzero, "x": elements), Exact),
        "embedding_lookup" => {
            (typed!(embedding::embedding_lookup, "shards": elements, "ids": indices), of_lookup)
        }
        "embedding_bag" => {
            (typed!(embedding::embedding_bag, "shards": numbers, "ids": indices), Rounded)
        }
        "int8_quantize" => (embedding::int8_quantize, Exact),
        "int8_lookup" => (typed!(embedding::int8_lookup, "ids": indices), Rounded),
        "int8_bag" => (typed!(embedding::int8_bag, "ids": indices), Rounded),
        "quantize_int4" => (embedding::quantize_int4, Exact),
        "embedding_bag_int4" => (typed!(embedding::embedding_bag_int4, "ids": indices), Rounded),
        "embedding_bag_backward" => (typed!(training::bag_backward, "ids": indices), Rounded),
        "embedding_lookup_backward" => {
            (typed!(training::lookup_backward, "grad": floats, "ids": indices), Rounded)
        }
        "optimizer_steps" => (training::optimizer_steps, Rounded),
        "binary" => (typed!(dense::binary, "a": numbers), Rounded),
        "compare" => (typed!(dense::compare, "a": elements), Exact),
        "reduce" if is_mean => (typed!(dense::mean, "x": floats), Rounded),
        "reduce" => (typed!(dense::reduce, "x": numbers), Rounded),
        "softmax" => (typed!(dense::softmax, "x": floats), Rounded),
        "l2_normalize" => (typed!(dense::l2_normalize, "x": floats), Rounded),
        "matmul" => (typed!(dense::matmul, "a": floats), Rounded),
        "cast" => (typed!(dense::cast, "x": elements), Exact),
        "arange" => (typed!(dense::arange, "start": numbers), Rounded),
        "index" => (typed!(dense::index, "x": elements), Exact),
        "transpose" => (typed!(dense::transpose, "x": elements), Exact),
        "tile" => (typed!(dense::tile, "x": elements), Exact),
        "concat" => (typed!(dense::concat, "parts": elements), Exact),
        "stack" => (typed!(dense::stack, "parts": elements), Exact),
        "ragged_parts" => (typed!(ragged_convert::parts, "rt": elements), Exact),
        "ragged_from" => (
            typed!(ragged_convert::from_partition, "values": elements, "partition": indices),
            Exact,
        ),
        "ragged_to_dense" => (typed!(ragged_convert::to_dense, "rt": elements), Exact),
        "ragged_pad" => (typed!(ragged_convert::pad, "rt": elements), Exact),
        "ragged_from_dense" => {
            (typed!(ragged_convert::from_dense, "x": elements, "lengths": indices), Exact)
        }
        "ragged_to_sparse" => (typed!(ragged_convert::to_sparse, "rt": elements), Exact),
        "ragged_from_sparse" => {
            (typed!(ragged_convert::from_sparse, "values": elements, "indices": indices), Exact)
        }
        "ragged_group" => {
            (typed!(ragged_convert::group, "values": elements, "rowids": indices), Exact)
        }
        "ragged_range" => (typed!(ragged_convert::range, "starts": numbers), Rounded),
        "ragged_index" => (typed!(ragged_layout::index, "rt": elements), Exact),
        "ragged_concat" => (typed!(ragged_layout::concat, "parts": elements), Exact),
        "ragged_stack" => (typed!(ragged_layout::stack, "parts": elements), Exact),
        "ragged_gather" => {
            (typed!(ragged_layout::gather, "rt": elements, "indices": indices), Exact)
        }
        "ragged_gather_within" => {
            (typed!(ragged_layout::gather_within, "rt": elements, "indices": indices), Exact)
        }
        "ragged_mask" => (typed!(ragged_layout::mask, "rt": elements), Exact),
        "ragged_tile" => (typed!(ragged_layout::tile, "rt": elements), Exact),
        "ragged_reverse" => (typed!(ragged_layout::reverse, "rt": elements), Exact),
        "ragged_merge_dims" => (typed!(ragged_layout::merge_dims, "rt": elements), Exact),
        "ragged_reduce" if is_mean => (typed!(ragged_math::mean, "rt": floats), Rounded),
        "ragged_reduce" => (typed!(ragged_math::reduce, "rt": numbers), Rounded),
        "ragged_binary" => (typed!(ragged_math::binary, "a": numbers), Rounded),
        "ragged_compare" => (typed!(ragged_math::compare, "a": elements), Exact),
        "ragged_softmax" => (typed!(ragged_math::softmax, "rt": floats), Rounded),
        "ragged_normalize" => (typed!(ragged_math::normalize, "rt": floats), Rounded),
        "ragged_cumsum" => (typed!(ragged_math::cumsum, "rt": numbers), Rounded),
        "select" => (typed!(everyday::select, "a": elements), Exact),
        "any" => (everyday::any, Exact),
        "all" => (everyday::all, Exact),
        "logsumexp" => (typed!(everyday::logsumexp, "x": floats), Rounded),
        "cumsum" => (typed!(everyday::cumsum, "x": numbers), Rounded),
        "gather_ragged_indices" => {
            (typed!(everyday::gather, "params": elements, "indices": indices), Exact)
        }
        "segment_softmax" => {
            (typed!(everyday::segment_softmax, "x": floats, "segment_ids": indices), Rounded)
        }
        "scatter_arg" => (typed!(everyday::scatter_arg, "src": numbers, "index": indices), Exact),
        "embedding_bag_heads" => {
            (typed!(everyday::bag_heads, "table": floats, "ids": indices), Rounded)
        }
        "top_p" => (typed!(everyday::top_p, "logits": floats), Rounded),
        "grouped_matmul" => (typed!(everyday::grouped_matmul, "x": floats), Rounded),
        "max_sim" => (typed!(everyday::max_sim, "queries": floats), Rounded),
        _ => return None,
    })
}
