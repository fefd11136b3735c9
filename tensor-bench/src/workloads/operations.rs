//! What the workloads compute, and who else computes it.

use tensor_core::f16;

use super::agreement::{Agreement, HALF_PRECISION, REORDERED_SUM};
use super::workload::Library::{Arrow, Awkward, Faiss, NumPy, OnnxRuntime, TensorFlow, Torch};
use super::workload::Operation;
use crate::loops::{dense, embedding, indexing, ragged, selection};
use crate::ours;

pub(super) static LOOKUP_INTO: Operation = Operation {
    name: "lookup_into",
    ours: ours::lookup_into::<f32, i64>,
    reference: embedding::lookup_into,
    agreement: Agreement::Exact,
    loops: &[("loop", embedding::lookup_into)],
    libraries: &[Torch, OnnxRuntime],
};

pub(super) static LOOKUP_SHARDED: Operation = Operation {
    name: "lookup_sharded",
    ours: ours::lookup_sharded,
    reference: embedding::lookup,
    agreement: Agreement::Exact,
    loops: &[("loop (unsharded)", embedding::lookup)],
    libraries: &[TensorFlow],
};

pub(super) static BAG: Operation = Operation {
    name: "bag",
    ours: ours::bag::<f32, i64>,
    reference: embedding::bag,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[("loop", embedding::bag)],
    libraries: &[Torch],
};

pub(super) static BAG_SHARDED: Operation = Operation {
    name: "bag_sharded",
    ours: ours::bag_sharded,
    reference: embedding::bag,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[("loop (unsharded)", embedding::bag)],
    libraries: &[TensorFlow],
};

pub(super) static BAG_F16: Operation = Operation {
    name: "bag_f16",
    ours: ours::bag::<f16, i64>,
    reference: embedding::bag_f16,
    agreement: Agreement::Within(HALF_PRECISION),
    loops: &[("loop", embedding::bag_f16)],
    libraries: &[Torch],
};

pub(super) static BAG_INT8: Operation = Operation {
    name: "bag_int8",
    ours: ours::bag_int8,
    reference: embedding::bag_int8,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[("loop", embedding::bag_int8)],
    libraries: &[Torch],
};

pub(super) static TOP_K: Operation = Operation {
    name: "top_k",
    ours: ours::top_k::<f32>,
    reference: selection::select_nth,
    agreement: Agreement::TopK,
    loops: &[
        ("loop (threshold scan)", selection::threshold_scan),
        ("loop (select_nth)", selection::select_nth),
    ],
    libraries: &[Torch, TensorFlow, OnnxRuntime, Faiss, NumPy],
};

pub(super) static SCATTER: Operation = Operation {
    name: "scatter",
    ours: ours::scatter::<f32, i64>,
    reference: indexing::scatter,
    agreement: Agreement::Exact,
    loops: &[("loop", indexing::scatter)],
    libraries: &[Torch, OnnxRuntime, NumPy],
};

pub(super) static SCATTER_ROWS_ADD: Operation = Operation {
    name: "scatter_rows_add",
    ours: ours::scatter_rows_add::<f32, i64>,
    reference: indexing::scatter_rows_add,
    agreement: Agreement::Exact,
    loops: &[("loop", indexing::scatter_rows_add)],
    libraries: &[Torch],
};

pub(super) static SCATTER_ROWS_MAX: Operation = Operation {
    name: "scatter_rows_max",
    ours: ours::scatter_rows_max,
    reference: indexing::scatter_rows_max,
    agreement: Agreement::Exact,
    loops: &[("loop", indexing::scatter_rows_max)],
    libraries: &[Torch],
};

pub(super) static GATHER_ND: Operation = Operation {
    name: "gather_nd",
    ours: ours::gather_nd,
    reference: indexing::gather_nd,
    agreement: Agreement::Exact,
    loops: &[("loop", indexing::gather_nd)],
    libraries: &[Torch, TensorFlow, OnnxRuntime],
};

pub(super) static RAGGED_SUM: Operation = Operation {
    name: "ragged_sum",
    ours: ours::ragged_sum,
    reference: ragged::precise_sum,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[("loop", ragged::sum)],
    libraries: &[Torch, Awkward],
};

pub(super) static RAGGED_PAD: Operation = Operation {
    name: "ragged_pad",
    ours: ours::ragged_pad,
    reference: ragged::pad,
    agreement: Agreement::Exact,
    loops: &[("loop", ragged::pad)],
    libraries: &[TensorFlow],
};

pub(super) static RAGGED_GATHER: Operation = Operation {
    name: "ragged_gather",
    ours: ours::ragged_gather,
    reference: ragged::gather,
    agreement: Agreement::Exact,
    loops: &[("loop", ragged::gather)],
    libraries: &[TensorFlow, Arrow, Awkward],
};

pub(super) static RAGGED_SAVE: Operation = Operation {
    name: "ragged_save",
    ours: ours::ragged_save,
    reference: ragged::unchanged,
    agreement: Agreement::Exact,
    loops: &[],
    libraries: &[Arrow, NumPy],
};

pub(super) static RAGGED_LOAD: Operation = Operation {
    name: "ragged_load",
    ours: ours::ragged_load,
    reference: ragged::unchanged,
    agreement: Agreement::Exact,
    loops: &[],
    libraries: &[Arrow, NumPy],
};

pub(super) static SEARCH: Operation = Operation {
    name: "search",
    ours: ours::search,
    reference: selection::search,
    agreement: Agreement::Search,
    loops: &[("loop", selection::search)],
    libraries: &[Torch, Faiss],
};

/// Its peers are the other frameworks. A loop that fuses the five steps is no graph.
pub(super) static GATE: Operation = Operation {
    name: "gate",
    ours: ours::graph::gate,
    reference: selection::gate,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[],
    libraries: &[Torch, TensorFlow],
};

pub(super) static ADD_ONE: Operation = Operation {
    name: "add_one",
    ours: ours::graph::add_one,
    reference: dense::add_one,
    agreement: Agreement::Exact,
    loops: &[],
    libraries: &[],
};

pub(super) static LAYERS_GRAPH: Operation = Operation {
    name: "layers_graph",
    ours: ours::graph::layers,
    reference: dense::layers,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[],
    libraries: &[],
};

pub(super) static LAYERS_DIRECT: Operation = Operation {
    name: "layers_direct",
    ours: ours::graph::direct_layers,
    reference: dense::layers,
    agreement: Agreement::Within(REORDERED_SUM),
    loops: &[],
    libraries: &[],
};
