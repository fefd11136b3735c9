//! Every workload, defined once for criterion and for the comparison with peers.

use tensor_core::f16;

use super::size::Size;
use super::workload::Workload;
use super::{data, operations};
use crate::error::Result;
use crate::inputs::Inputs;

/// The workloads that have peers and a target, then those that show one property of ours.
pub static WORKLOADS: &[Workload] = &[
    Workload {
        name: "lookup",
        work: "262,144 ids in 2M x 64, output reused",
        target: Some(1.2),
        operation: &operations::LOOKUP_INTO,
        inputs: lookup,
    },
    Workload {
        name: "lookup_sharded",
        work: "262,144 ids in 2M x 64 over 8 shards",
        target: Some(3.0),
        operation: &operations::LOOKUP_SHARDED,
        inputs: |size| Ok(lookup(size)?.with_count("shards", 8)),
    },
    Workload {
        name: "bag_cold",
        work: "sums of 16,384 bags of mean 32, in 2M x 64",
        target: Some(1.2),
        operation: &operations::BAG,
        inputs: bags,
    },
    Workload {
        name: "bag_sharded",
        work: "bag_cold over 8 shards",
        target: Some(3.5),
        operation: &operations::BAG_SHARDED,
        inputs: |size| Ok(bags(size)?.with_count("shards", 8)),
    },
    Workload {
        name: "bag_hot",
        work: "the same bags, Zipf(1.1) ids in 30,522 x 256",
        target: Some(1.3),
        operation: &operations::BAG,
        inputs: |size| data::with_zipf_ids(data::bags(size.of(16_384), [size.side(30_522), 256])?),
    },
    Workload {
        name: "bag_f16",
        work: "bag_cold, f16 table",
        target: Some(1.1),
        operation: &operations::BAG_F16,
        inputs: |size| bags(size)?.cast::<f16>("table"),
    },
    Workload {
        name: "bag_int8",
        work: "bag_cold, row-wise int8 table",
        target: Some(1.1),
        operation: &operations::BAG_INT8,
        inputs: |size| data::quantized(bags(size)?),
    },
    Workload {
        name: "topk_vocab",
        work: "256 x 50,257, k = 50, sorted",
        target: Some(2.3),
        operation: &operations::TOP_K,
        inputs: vocabulary,
    },
    Workload {
        name: "topk_wide",
        work: "16 x 1M, k = 100",
        target: Some(1.9),
        operation: &operations::TOP_K,
        inputs: |size| data::top_k([16, size.of(1_000_000)], 100),
    },
    Workload {
        name: "topk_experts",
        work: "65,536 x 64, k = 8",
        target: Some(4.0),
        operation: &operations::TOP_K,
        inputs: experts,
    },
    Workload {
        name: "topk_single",
        work: "1 x 16M, k = 1,000",
        target: Some(3.5),
        operation: &operations::TOP_K,
        inputs: |size| data::top_k([1, size.of(16_000_000)], 1000),
    },
    Workload {
        name: "topk_large_k",
        work: "256 x 16,384, k = 2,048",
        target: Some(2.5),
        operation: &operations::TOP_K,
        inputs: |size| data::top_k([size.of(256), 16_384], 2048),
    },
    Workload {
        name: "topk_ascending",
        work: "topk_vocab with each row ascending",
        target: Some(3.0),
        operation: &operations::TOP_K,
        inputs: |size| data::with_rows(vocabulary(size)?, data::ascending),
    },
    Workload {
        name: "scatter_dim0",
        work: "add, 2048 x 2048, axis 0, in place",
        target: Some(2.5),
        operation: &operations::SCATTER,
        inputs: |size| square_scatter(size, 0),
    },
    Workload {
        name: "scatter_dim1",
        work: "add, 2048 x 2048, axis 1, in place",
        target: Some(1.0),
        operation: &operations::SCATTER,
        inputs: |size| square_scatter(size, 1),
    },
    Workload {
        name: "scatter_rows_add",
        work: "add 1M rows of 64 into 100,000, in place",
        target: Some(1.8),
        operation: &operations::SCATTER_ROWS_ADD,
        inputs: row_updates,
    },
    Workload {
        name: "scatter_rows_max",
        work: "scatter_rows_add with max",
        target: Some(2.0),
        operation: &operations::SCATTER_ROWS_MAX,
        inputs: row_updates,
    },
    Workload {
        name: "scatter_flat",
        work: "add 16M values into 1M slots, in place",
        target: Some(1.0),
        operation: &operations::SCATTER,
        inputs: |size| data::scatter(&[size.of(1_000_000)], &[size.of(16_000_000)], 0),
    },
    Workload {
        name: "gather_nd",
        work: "2M pairs in 2048 x 2048",
        target: Some(1.5),
        operation: &operations::GATHER_ND,
        inputs: |size| data::gather_nd(size.of(2_000_000), size.side(2048)),
    },
    Workload {
        name: "ragged_sum",
        work: "row sums, 1M rows of mean 16",
        target: Some(2.0),
        operation: &operations::RAGGED_SUM,
        inputs: ragged,
    },
    Workload {
        name: "ragged_pad",
        work: "those rows padded or cut to 32",
        target: Some(4.0),
        operation: &operations::RAGGED_PAD,
        inputs: |size| Ok(ragged(size)?.with_count("length", 32)),
    },
    Workload {
        name: "ragged_gather",
        work: "500,000 of those rows, packed",
        target: Some(2.0),
        operation: &operations::RAGGED_GATHER,
        inputs: |size| data::with_picks(ragged(size)?, size.of(500_000)),
    },
    Workload {
        name: "ragged_save",
        work: "those rows to a new file, no fsync",
        target: Some(1.0),
        operation: &operations::RAGGED_SAVE,
        inputs: ragged,
    },
    Workload {
        name: "ragged_load",
        work: "those rows from the page cache, validated",
        target: Some(1.0),
        operation: &operations::RAGGED_LOAD,
        inputs: ragged,
    },
    Workload {
        name: "search_batch",
        work: "top 10 inner products, 256 queries, 500,000 x 128",
        target: Some(1.2),
        operation: &operations::SEARCH,
        inputs: |size| data::search(size.side(256), [size.of(500_000), 128], 10),
    },
    Workload {
        name: "search_one",
        work: "top 10 inner products, one query, 500,000 x 128",
        target: Some(1.3),
        operation: &operations::SEARCH,
        inputs: |size| data::search(1, [size.of(500_000), 128], 10),
    },
    Workload {
        name: "graph_gate",
        work: "top-k gate as a graph, 65,536 x 64, k = 8",
        target: Some(5.0),
        operation: &operations::GATE,
        inputs: experts,
    },
    Workload {
        name: "ragged_skewed",
        work: "row sums, one row of 10M among 1M of mean 2",
        target: None,
        operation: &operations::RAGGED_SUM,
        inputs: |size| data::skewed(size.of(1_000_000), 2.0, size.of(10_000_000)),
    },
    Workload {
        name: "graph_add_one",
        work: "a run of x + 1 on two elements",
        target: None,
        operation: &operations::ADD_ONE,
        inputs: |_| data::dense(&[2]),
    },
    Workload {
        name: "graph_layers",
        work: "32 layers of multiply, add and softmax on 4,096 x 64, as a graph",
        target: None,
        operation: &operations::LAYERS_GRAPH,
        inputs: layers,
    },
    Workload {
        name: "direct_layers",
        work: "graph_layers as direct calls",
        target: None,
        operation: &operations::LAYERS_DIRECT,
        inputs: layers,
    },
];

fn lookup(size: Size) -> Result<Inputs> {
    data::lookup(size.of(262_144), [size.of(2_000_000), 64])
}

fn bags(size: Size) -> Result<Inputs> {
    data::bags(size.of(16_384), [size.of(2_000_000), 64])
}

fn vocabulary(size: Size) -> Result<Inputs> {
    data::top_k([size.of(256), 50_257], 50)
}

fn experts(size: Size) -> Result<Inputs> {
    data::top_k([size.of(65_536), 64], 8)
}

fn square_scatter(size: Size, axis: usize) -> Result<Inputs> {
    let shape = [size.side(2048); 2];
    data::scatter(&shape, &shape, axis)
}

fn row_updates(size: Size) -> Result<Inputs> {
    data::scatter_rows(size.of(1_000_000), [size.of(100_000), 64])
}

fn ragged(size: Size) -> Result<Inputs> {
    data::ragged(size.of(1_000_000), 16.0)
}

fn layers(size: Size) -> Result<Inputs> {
    Ok(data::dense(&[size.of(4096), 64])?.with_count("layers", 32))
}
