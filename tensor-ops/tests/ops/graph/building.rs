use tensor_ops::graph::{Dims, FilterNodes, Graph, Node, RaggedNode, Session};
use tensor_ops::{
    Combiner, EmbeddingLookup, ErrorKind, Reduce, ReduceSum, Scatter, Sequential, TopK, s,
};

use super::assert_error;

fn floats(graph: &Graph, dims: impl Into<Dims>) -> Node<f32> {
    graph.placeholder(None, dims)
}

fn lists(graph: &Graph, rows: usize) -> RaggedNode<f32> {
    graph.ragged_placeholder(None, [Some(rows), None])
}

#[test]
fn a_mistake_is_reported_with_its_node_when_the_session_is_created() {
    let graph = Graph::new();
    let sum = graph.placeholder::<f32>("a", [2]) + graph.placeholder::<f32>("b", [None, Some(3)]);
    let _later_mistake = sum.named("sum").transpose([0, 0]);
    let message = "node `sum` (of `a`, `b`): shapes [2] and [?, 3] do not broadcast";
    assert_error(Session::new(graph, Sequential), ErrorKind::Shape, message);
}

#[test]
fn an_input_from_another_graph_is_a_mistake() {
    let graph = Graph::new();
    let _ = graph.placeholder::<f32>("a", [2]) + Graph::new().placeholder::<f32>("b", [2]);
    let message = "node `add#1` (of `a`): node `b` belongs to another graph";
    assert_error(Session::new(graph, Sequential), ErrorKind::InvalidArgument, message);
}

#[test]
fn made_up_names_avoid_given_ones_and_given_ones_must_differ() {
    let graph = Graph::new();
    let _ = graph.placeholder::<f32>("Placeholder_1", [1]);
    assert_eq!(
        [floats(&graph, [1]).name(), floats(&graph, [1]).name()],
        ["Placeholder", "Placeholder_2"]
    );
    assert_eq!(graph.variable(None, 0).name(), "Variable");
    let _ = graph.variable("Placeholder", 0);
    let message = "node `Placeholder`: another node already has this name";
    assert_error(Session::new(graph, Sequential), ErrorKind::InvalidArgument, message);
}

#[test]
fn what_can_never_run_is_found_before_any_run() {
    use ErrorKind::*;
    type Build = fn(&Graph);
    let mistakes: &[(ErrorKind, Build)] = &[
        (Shape, |g| drop(floats(g, Dims::of_rank(usize::MAX)))),
        (Shape, |g| drop(g.ragged_placeholder::<f32>(None, [2, 3]))),
        (Type, |g| drop(floats(g, Dims::of_rank(2).ragged(1)))),
        (Shape, |g| drop(g.placeholder_with_default(None, [3], [1, 2]))),
        (Shape, |g| drop(floats(g, [2, 3]).softmax(2))),
        (Shape, |g| drop(floats(g, [2, 3]).reshape([4, -1]))),
        (Shape, |g| drop(floats(g, [2, 3]).squeeze(0))),
        (Shape, |g| drop(floats(g, [2, 3]).tile([2]))),
        (Shape, |g| drop(floats(g, [2, 3]).broadcast_to([2, 1]))),
        (OutOfRange, |g| drop(floats(g, [2, 3]).slice(s![2]))),
        (InvalidArgument, |g| drop(floats(g, [2, 3]).top_k(4))),
        (InvalidArgument, |g| drop(floats(g, [2, 3]).top_k(-1))),
        (InvalidArgument, |g| drop(g.range(0, 5, 0))),
        (InvalidArgument, |g| drop(g.stack(Vec::<Node<f32>>::new(), 0))),
        (Shape, |g| drop(g.concat([floats(g, [2, 3]), floats(g, [2, 4])], 0))),
        (Shape, |g| drop(floats(g, [2, 3]).gather_nd([0, 0, 0]))),
        (Shape, |g| drop(floats(g, [2, 3]).boolean_mask([true; 3]))),
        (Shape, |g| drop(floats(g, [3]).scatter([0, 1], [1.0], 0))),
        (Shape, |g| drop(floats(g, [3, 2]).scatter_rows([0], floats(g, [1, 3])))),
        (Shape, |g| drop(g.scatter_nd([0], floats(g, [3]), floats(g, [5, 2]).shape()))),
        (Type, |g| {
            drop(Scatter::along(0).reduce(Reduce::Add).node(&g.constant([true]), [0], true))
        }),
        (Type, |g| drop(g.constant([1, 2]).embedding_bag([0], Combiner::Mean))),
        (InvalidArgument, |g| {
            drop(EmbeddingLookup::new().max_norm(-1.0).node(&floats(g, [2, 2]), [0]))
        }),
        (Shape, |g| drop(g.variable(None, [0, 0]).assign([1]))),
        (Shape, |g| drop(g.variable(None, [0]).assign_add([1, 2]))),
        (Type, |g| drop(g.ragged_placeholder::<f32>(None, Dims::of_rank(3).ragged(2)).sum(2))),
        (InvalidArgument, |g| drop(g.ragged_placeholder::<f32>(None, [None, None]).softmax(0))),
        (Shape, |g| drop(g.ragged_placeholder::<f32>(None, [None, None]) + [1.0, 2.0])),
        (InvalidArgument, |g| drop(g.ragged_concat(Vec::<RaggedNode<f32>>::new(), 0))),
        (Shape, |g| drop(g.ragged_concat([lists(g, 2), lists(g, 3)], 1))),
        (Shape, |g| drop(g.ragged_stack([lists(g, 2), lists(g, 3)], 1))),
        (Shape, |g| drop(g.ragged_stack([lists(g, 2), g.ragged_stack([lists(g, 2)], 0)], 0))),
        (Shape, |g| drop(g.ragged_stack([g.ragged_placeholder::<f32>(None, Dims::unknown())], -2))),
        (Shape, |g| drop(g.ragged_range([0, 0], [1, 2, 3], 1))),
        (Shape, |g| drop(g.ragged_range(0.0, floats(g, [2, 2]), 1.0))),
        (InvalidArgument, |g| drop(lists(g, 2).slice(s![.., 0]))),
        (OutOfRange, |g| drop(lists(g, 2).slice_dense(s![2]))),
        (Type, |g| drop(lists(g, 2).slice(s![0]))),
        (Type, |g| drop(lists(g, 2).slice_dense(s![..1]))),
        (Shape, |g| drop(lists(g, 2).tile([1, 1, 1]))),
        (Shape, |g| drop(lists(g, 2).reverse(2))),
        (Shape, |g| {
            let filter = FilterNodes::new().allow(&g.constant([true; 2]));
            drop(TopK::new(1).node_filtered(&floats(g, [2, 3]), &filter));
        }),
        #[cfg(feature = "matmul")]
        (Shape, |g| drop(floats(g, [2, 3]).matmul(floats(g, [2, 3])))),
        #[cfg(feature = "matmul")]
        (Shape, |g| drop(floats(g, [9, 3]).search(floats(g, [None, Some(4)]), 1))),
    ];
    for (number, (kind, build)) in mistakes.iter().enumerate() {
        let graph = Graph::new();
        build(&graph);
        let found = Session::new(graph, Sequential).err().map(|error| error.kind());
        assert_eq!(found, Some(*kind), "mistake {number}");
    }
}

#[test]
fn shapes_are_inferred_as_far_as_they_are_known() {
    let graph = Graph::new();
    let (x, table) = (floats(&graph, [None, Some(6)]), floats(&graph, [100, 8]));
    let any = floats(&graph, Dims::unknown());
    let ids = graph.ragged_placeholder::<i64>(None, [Some(4), None]);
    let rows = table.embedding_lookup(&ids);
    let halves = graph.stack([x.shape().slice(s![0]), graph.constant(2), graph.constant(3)], 0);
    for (dims, expected) in [
        ((&x + floats(&graph, [5, 1])).dims(), "[5, 6]"),
        ((&x + &any).dims(), "[..]"),
        (x.reshape(halves).dims(), "[?, 2, 3]"),
        (any.reshape(table.shape()).dims(), "[100, 8]"),
        (any.transpose([1, 0]).dims(), "[?, ?]"),
        (graph.range(1, x.shape().slice(s![-1]), 2).dims(), "[3]"),
        (x.top_k(2).indices.dims(), "[?, 2]"),
        (graph.concat([&x, &floats(&graph, [7, 2])], 1).dims(), "[7, 8]"),
        (rows.dims(), "[4, ~, 8]"),
        (rows.flat_values().dims(), "[?, 8]"),
        (rows.mean(1).dims(), "[4, 8]"),
        (ReduceSum::along(2).node_ragged(&rows).dims(), "[4, ~]"),
        (table.embedding_bag(&ids, Combiner::Sum).dims(), "[4, 8]"),
        (ids.row_splits().dims(), "[5]"),
    ] {
        assert_eq!(dims.to_string(), expected);
    }
    Session::new(graph, Sequential).unwrap();
}

#[test]
fn a_graph_prints_as_a_table_and_as_dot_with_names_escaped() {
    let graph = Graph::new();
    let x = graph.placeholder::<f32>("a\"\\\n&", [None]);
    let _ = graph.variable("v", [0.0f32]).assign_add(&x);
    let table = r#"name          operation    type  shape  inputs
a"\\n&        placeholder  f32   [?]
v             variable     f32   [1]
assign_add#2  assign_add   f32   [1]    v, a"\\n&
"#;
    let dot = r#"digraph {
  n0 [shape=ellipse, label="a\"\\\\n&amp;\nplaceholder: f32 [?]"];
  n1 [shape=cylinder, label="v\nvariable: f32 [1]"];
  n2 [shape=box, label="assign_add#2\nassign_add: f32 [1]"];
  n0 -> n2;
  n2 -> n1 [style=dashed];
}
"#;
    assert_eq!((graph.to_string().as_str(), graph.to_dot().as_str()), (table, dot));
    let session = Session::new(graph, Sequential).unwrap();
    assert_eq!((session.to_string().as_str(), session.to_dot().as_str()), (table, dot));
}
