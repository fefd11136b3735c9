//! The layers of a graph network, which scatter along the same edges with one reused plan.
//!
//! The graph has a few communities, and each node starts with a noisy hint of its own. Every layer
//! averages a node with its neighbours, so more nodes can tell their community after each.

use std::time::Instant;

use tensor_ops::{Gather, Parallel, Reduce, Result, ScatterPlan, Tensor};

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
    let receivers = Vec::from_iter((0..EDGES).map(|_| random(NODES)));
    // Four edges in five stay inside a community.
    let senders = Vec::from_iter(receivers.iter().map(|receiver| match random(5) {
        0 => random(NODES),
        _ => random(NODES / COMMUNITIES) * COMMUNITIES + receiver % COMMUNITIES,
    }));
    let features = (0..NODES * COMMUNITIES).map(|n| {
        let hint = if n % COMMUNITIES == n / COMMUNITIES % COMMUNITIES { 0.2 } else { 0.0 };
        hint + random(1000) as f32 / 1000.0
    });
    let mut nodes = Tensor::from_vec(features.collect(), [NODES, COMMUNITIES])?;
    println!("{NODES} nodes and {EDGES} edges: {:.1}% know their community", accuracy(&nodes));

    // The edges are checked and grouped here, once. The messages' memory is reused as well.
    let backend = Parallel::new();
    let average = ScatterPlan::rows(&backend, &receivers, NODES)?.reduce(Reduce::Mean);
    let mut messages = Tensor::zeros([EDGES, COMMUNITIES])?;
    for layer in 1..=LAYERS {
        let start = Instant::now();
        Gather::along(0).run_into(&backend, &nodes, &senders, &mut messages)?;
        average.run(&backend, &mut nodes, &messages)?;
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
