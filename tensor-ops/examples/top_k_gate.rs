//! A mixture-of-experts gate as a graph: each row keeps the softmax of its top k, and is 0 elsewhere.
//!
//! With `--dot` it prints the graph for Graphviz.

use tensor_ops::graph::{Dims, Feed, Graph, Session};
use tensor_ops::{Parallel, Result, TopK, s};

fn main() -> Result<()> {
    let graph = Graph::new();
    let a = graph.placeholder::<f32>("a", [None, None]);
    let k = graph.placeholder::<i32>("k", Dims::scalar());

    let best = TopK::new(0).sorted(false).node_with_k(&a, &k);
    let weights = best.values.softmax(-1);

    let shape = a.shape();
    let column = graph.range(0, shape.slice(s![0]), 1).unsqueeze(1);
    let rows = column.tile(graph.stack([&graph.constant(1), &k], 0));
    let coordinates = graph.stack([&rows, &best.indices], -1);
    let gate = graph.scatter_nd(&coordinates, &weights, &shape).named("gate");

    let session = Session::new(graph, Parallel::new())?;
    if std::env::args().any(|argument| argument == "--dot") {
        print!("{}", session.to_dot());
        return Ok(());
    }
    println!("{session}");
    let scores = [[2.0, 5.0, 4.0, 7.0], [7.0, 5.0, 6.0, 8.0]];
    for experts in [2, 1] {
        let feed = Feed::new().with(&a, scores).with(&k, experts);
        println!("k = {experts}:\n{}", session.run(&gate, feed)?);
    }
    Ok(())
}
