//! What the workloads compute.

use tensor_core::f16;

use super::workload::Operation;
use crate::agreement::{Agreement, HALF_PRECISION, REORDERED_SUM};
use crate::ours;
use crate::references::{dense, embedding, indexing, ragged, selection};

pub(super) static LOOKUP_INTO: Operation = Operation {
    name: "lookup",
    settings: "",
    ours: ours::lookup_into::<f32, i64>,
    reference: embedding::lookup_into,
    agreement: Agreement::Exact,
};

pub(super) static LOOKUP_SHARDED: Operation = Operation {
    name: "lookup",
    settings: "",
    ours: ours::lookup_sharded,
    reference: embedding::lookup,
    agreement: Agreement::Exact,
};

pub(super) static BAG: Operation = Operation {
    name: "bag",
    settings: "combiner=sum",
    ours: ours::bag::<f32, i64>,
    reference: embedding::bag,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static BAG_SHARDED: Operation = Operation {
    name: "bag",
    settings: "combiner=sum",
    ours: ours::bag_sharded,
    reference: embedding::bag,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static BAG_F16: Operation = Operation {
    name: "bag",
    settings: "combiner=sum",
    ours: ours::bag::<f16, i64>,
    reference: embedding::bag_f16,
    agreement: Agreement::Within(HALF_PRECISION),
};

pub(super) static BAG_INT8: Operation = Operation {
    name: "bag",
    settings: "combiner=sum",
    ours: ours::bag_int8,
    reference: embedding::bag_int8,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static TOP_K: Operation = Operation {
    name: "top_k",
    settings: "",
    ours: ours::top_k::<f32>,
    reference: selection::select_nth,
    agreement: Agreement::TopK,
};

pub(super) static SCATTER: Operation = Operation {
    name: "scatter",
    settings: "reduce=add",
    ours: ours::scatter::<f32, i64>,
    reference: indexing::scatter,
    agreement: Agreement::InOrder,
};

pub(super) static SCATTER_ROWS_ADD: Operation = Operation {
    name: "scatter_rows",
    settings: "reduce=add",
    ours: ours::scatter_rows_add::<f32, i64>,
    reference: indexing::scatter_rows_add,
    agreement: Agreement::InOrder,
};

pub(super) static SCATTER_ROWS_MAX: Operation = Operation {
    name: "scatter_rows",
    settings: "reduce=max",
    ours: ours::scatter_rows_max,
    reference: indexing::scatter_rows_max,
    agreement: Agreement::Exact,
};

pub(super) static GATHER_ND: Operation = Operation {
    name: "gather_nd",
    settings: "",
    ours: ours::gather_nd,
    reference: indexing::gather_nd,
    agreement: Agreement::Exact,
};

pub(super) static RAGGED_SUM: Operation = Operation {
    name: "ragged_reduce",
    settings: "reduce=sum",
    ours: ours::ragged_sum,
    reference: ragged::precise_sum,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static RAGGED_PAD: Operation = Operation {
    name: "ragged_pad",
    settings: "",
    ours: ours::ragged_pad,
    reference: ragged::pad,
    agreement: Agreement::Exact,
};

pub(super) static RAGGED_GATHER: Operation = Operation {
    name: "ragged_gather",
    settings: "",
    ours: ours::ragged_gather,
    reference: ragged::gather,
    agreement: Agreement::Exact,
};

pub(super) static RAGGED_SAVE: Operation = Operation {
    name: "save",
    settings: "format=tsr",
    ours: ours::ragged_save,
    reference: ragged::unchanged,
    agreement: Agreement::Exact,
};

pub(super) static RAGGED_LOAD: Operation = Operation {
    name: "load",
    settings: "format=tsr",
    ours: ours::ragged_load,
    reference: ragged::unchanged,
    agreement: Agreement::Exact,
};

pub(super) static SEARCH: Operation = Operation {
    name: "search",
    settings: "metric=inner_product",
    ours: ours::search,
    reference: selection::search,
    agreement: Agreement::Search,
};

/// Its peers are the other frameworks. A loop that fuses the five steps is no graph.
pub(super) static GATE: Operation = Operation {
    name: "gate",
    settings: "",
    ours: ours::graph::gate,
    reference: selection::gate,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static ADD_ONE: Operation = Operation {
    name: "add_one",
    settings: "",
    ours: ours::graph::add_one,
    reference: dense::add_one,
    agreement: Agreement::Exact,
};

pub(super) static LAYERS_GRAPH: Operation = Operation {
    name: "layers_graph",
    settings: "",
    ours: ours::graph::layers,
    reference: dense::layers,
    agreement: Agreement::Within(REORDERED_SUM),
};

pub(super) static LAYERS_DIRECT: Operation = Operation {
    name: "layers_direct",
    settings: "",
    ours: ours::graph::direct_layers,
    reference: dense::layers,
    agreement: Agreement::Within(REORDERED_SUM),
};
