//! A tour of placeholders: build a computation once, and feed it many times.

use tensor_ops::graph::{Dims, Feed, Graph, Session};
use tensor_ops::{Combiner, Partition, Result, Sequential, Sharded, ragged, tensor};

fn main() -> Result<()> {
    let graph = Graph::new();
    let two = graph.constant(1) + 1;

    let x = graph.placeholder::<i32>("x", Dims::unknown());
    let next = &x + 1;

    let a = graph.placeholder::<f32>("a", [2]);
    let product = &a * graph.placeholder::<f32>("b", [2]);

    let offset = graph.placeholder_with_default(None, Dims::scalar(), 1);
    let shifted = &offset + 1;

    let table = tensor![[1.0f32, 0.0], [0.0, 1.0], [2.0, 2.0]];
    let table = graph.constant(Sharded::split(&table, 2, Partition::Mod)?).named("table");
    let ids = graph.ragged_placeholder::<i64>("ids", [None, None]);
    let pooled = table.embedding_bag(&ids, Combiner::Mean);

    let requests = graph.variable("requests", 0u64);
    let count = requests.assign_add(1);

    println!("{graph}");
    let session = Session::new(graph, Sequential)?;

    println!("1 + 1 = {}", session.run(&two, Feed::new())?);
    println!("x + 1, fed 2 = {}", session.run(&next, Feed::new().with(&x, 2))?);
    println!("x + 1, fed [2, 5] = {}", session.run(&next, Feed::new().with(&x, [2, 5]))?);

    let feed = Feed::new().with(&a, [2.0, 1.0]).with("b", [1.0f32, 2.0]);
    println!("a * b = {}", session.run(&product, feed)?);

    println!("its default + 1 = {}", session.run(&shifted, Feed::new())?);
    println!("fed -1, + 1 = {}", session.run(&shifted, Feed::new().with(&offset, -1))?);

    let bags = ragged![[0, 1], [], [2]];
    let (means, ()) = session.run((&pooled, &count), Feed::new().with(&ids, &bags))?;
    println!("mean of each bag =\n{means}");
    println!("requests so far = {}\n", session.run(&requests, Feed::new())?);

    for feed in [Feed::new(), Feed::new().with("a", [2, 1]), Feed::new().with(&a, [1.0; 3])] {
        if let Err(error) = session.run(&product, feed) {
            println!("error: {error}");
        }
    }
    Ok(())
}
