//! Graphs. Each run makes its own feed, as a request would.

use tensor_core::s;
use tensor_ops::graph::{Dims, Feed, Graph, Node, Session};
use tensor_ops::{Binary, Softmax, TopK};

use crate::contender::{Call, SharedBackend};
use crate::error::Result;
use crate::inputs::Inputs;

/// The softmax of each row's top k, in their places among zeros, as TensorFlow users write it.
pub(crate) fn gate(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let graph = Graph::new();
    let x = graph.placeholder::<f32>("x", Dims::of_rank(2));
    let k = graph.placeholder::<i32>("k", Dims::scalar());
    let best = TopK::new(0).sorted(false).node_with_k(&x, &k);
    let shape = x.shape();
    let column = graph.range(0, shape.slice(s![0]), 1).unsqueeze(1);
    let rows = column.tile(graph.stack([&graph.constant(1i32), &k], 0));
    let coordinates = graph.stack([&rows, &best.indices], -1);
    let gate = graph.scatter_nd(&coordinates, best.values.softmax(-1), &shape);

    let session = Session::new(graph, backend)?;
    let (scores, count) = (inputs.tensor::<f32>("x")?, i32::try_from(inputs.count("k")?)?);
    Ok(Call::fresh(move || Ok(session.run(&gate, Feed::new().with(&x, &scores).with(&k, count))?)))
}

/// Runs what `build` makes of a placeholder that is fed the input `x`.
fn of_x(
    inputs: &Inputs,
    backend: SharedBackend,
    build: impl Fn(&Node<f32>) -> Node<f32>,
) -> Result<Call> {
    let (graph, values) = (Graph::new(), inputs.tensor::<f32>("x")?);
    let x = graph.placeholder::<f32>("x", values.shape());
    let out = build(&x);
    let session = Session::new(graph, backend)?;
    Ok(Call::fresh(move || Ok(session.run(&out, Feed::new().with(&x, &values))?)))
}

pub(crate) fn add_one(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    of_x(inputs, backend, |x| x + 1.0)
}

pub(crate) fn layers(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let layers = inputs.count("layers")?;
    of_x(inputs, backend, |x| {
        (0..layers).fold(x.clone(), |hidden, _| (&hidden * x + x).softmax(-1))
    })
}

/// Frees each tensor after its last use, as a session does.
pub(crate) fn direct_layers(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (x, layers) = (inputs.tensor::<f32>("x")?, inputs.count("layers")?);
    Ok(Call::fresh(move || {
        let mut hidden = x.clone();
        for _ in 0..layers {
            hidden = Binary::Multiply.run(&*backend, &hidden, &x)?;
            hidden = Binary::Add.run(&*backend, &hidden, &x)?;
            hidden = Softmax::along(-1).run(&*backend, &hidden)?;
        }
        Ok(hidden)
    }))
}
