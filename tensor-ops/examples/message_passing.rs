//! The layers of a graph network, each as one bag of neighbours for each node.
//!
//! The graph has a few communities, and each node starts with a noisy hint of its own. Every layer
//! averages a node with its neighbours, so more nodes can tell their community after each.

use std::time::Instant;

use tensor_ops::{Combiner, EmbeddingBag, Parallel, RaggedTensor, Result, Tensor};

const NODES: usize = 50_000;
const EDGES: usize = 500_000;
/// Node `n` belongs to community `n % COMMUNITIES`, and has a feature for each.
const COMMUNITIES: usize = 16;
const LAYERS: usize = 4;

fn main() -> Result<()> {
    let mut state = 1u64;
    let mut random = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % below
    };
    let mut receivers = Vec::from_iter((0..EDGES).map(|_| random(NODES)));
    // Four edges in five stay inside a community.
    let mut senders = Vec::from_iter(receivers.iter().map(|receiver| match random(5) {
        0 => random(NODES),
        _ => random(NODES / COMMUNITIES) * COMMUNITIES + receiver % COMMUNITIES,
    }));
    let features = (0..NODES * COMMUNITIES).map(|n| {
        let hint = if n % COMMUNITIES == n / COMMUNITIES % COMMUNITIES { 0.2 } else { 0.0 };
        hint + random(1000) as f32 / 1000.0
    });
    let mut nodes = Tensor::from_vec(features.collect(), [NODES, COMMUNITIES])?;
    println!("{NODES} nodes and {EDGES} edges: {:.1}% know their community", accuracy(&nodes));

    // The edges, with one from each node to itself, are grouped by their receiver once. A bag then reads
    // each neighbour's row where it is. Gathering the messages and scattering them would copy each twice.
    senders.extend(0..NODES);
    receivers.extend(0..NODES);
    let neighbours = RaggedTensor::group_by_rowids(&senders, &receivers, NODES)?;
    let (average, backend) = (EmbeddingBag::new(Combiner::Mean), Parallel::new());
    let mut next = Tensor::zeros(nodes.shape())?;
    for layer in 1..=LAYERS {
        let start = Instant::now();
        average.run_into(&backend, &nodes, &neighbours, &mut next)?;
        std::mem::swap(&mut nodes, &mut next);
        let time = start.elapsed();
        println!("layer {layer} took {time:.1?}: {:.1}%", accuracy(&nodes));
    }
    Ok(())
}

/// The percentage of nodes whose largest feature is that of their own community.
fn accuracy(nodes: &Tensor<f32>) -> f64 {
    let knows = |&(node, row): &(usize, &[f32])| row.iter().all(|&x| x <= row[node % COMMUNITIES]);
    100.0 * nodes.rows().enumerate().filter(knows).count() as f64 / NODES as f64
}
