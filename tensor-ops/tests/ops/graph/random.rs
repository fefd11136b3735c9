//! Random graphs against the same calls made directly.

use proptest::prelude::*;
use tensor_core::testing::{assert_same_bits, on_every_backend};
use tensor_ops::graph::{Dims, Feed, Graph, Node};
use tensor_ops::{self as ops, Backend, Combiner, Reduce, Scatter, Sequential, Tensor, s};

use super::session;
use crate::strategies::{Draw, Strided, draw, seeded};

/// A matrix node with at least one row and column, and what the direct calls give for it.
type Twin = (Node<f32>, Tensor<f32>);

fn grow(graph: &Graph, draw: &mut Draw, twins: &[Twin]) -> ops::Result<Twin> {
    let (node, x) = &twins[draw.below(twins.len())];
    let (rows, columns, axis) = (x.shape()[0], x.shape()[1], draw.below(2));
    let alike = Vec::from_iter(twins.iter().filter(|(_, other)| other.shape() == x.shape()));
    let (other_node, other) = alike[draw.below(alike.len())];
    let (len, axis) = (x.shape()[axis], axis as isize);
    Ok(match draw.below(if x.len() > 200 { 13 } else { 17 }) {
        0 => (node + other_node, ops::add(x, other)?),
        1 => (node * other_node - 0.5, ops::subtract(ops::multiply(x, other)?, 0.5)?),
        2 => ((2.0 / node).maximum(other_node), ops::maximum(ops::divide(2.0, x)?, other)?),
        3 => (node.softmax(axis), ops::softmax(x, axis)?),
        4 => (
            node - node.mean(axis).unsqueeze(axis),
            ops::subtract(x, ops::mean(x, axis)?.unsqueeze(axis)?)?,
        ),
        5 => (node.transpose([1, 0]), x.transpose([1, 0])?.to_tensor()?),
        6 => (node.slice(s![..;-1, ..;2]), x.slice(s![..;-1, ..;2])?.to_tensor()?),
        7 => (node.reshape(node.shape().slice(s![..;-1])), x.reshape([columns, rows])?),
        8 => {
            let k = 1 + draw.below(columns);
            (node.top_k(k).values, ops::top_k(x, k)?.values)
        }
        9 => {
            let indices = draw.indices(&[3], len);
            (node.gather(&indices, axis), ops::gather(x, &indices, axis)?)
        }
        10 => {
            let (index, add) =
                (draw.indices(x.shape(), len), Scatter::along(axis).reduce(Reduce::Add));
            (add.node(node, &index, other_node), add.run_copy(&Sequential, x, &index, other)?)
        }
        11 => {
            let ids = draw.ragged(4, 5, |draw| draw.below(rows) as i64);
            (node.embedding_bag(&ids, Combiner::Mean), ops::embedding_bag(x, &ids, Combiner::Mean)?)
        }
        12 => {
            let order = (other_node.argsort(axis), ops::argsort(other, axis)?);
            (node.gather_elements(order.0, axis), ops::gather_elements(x, order.1, axis)?)
        }
        13 => (graph.concat([node, other_node], axis), ops::concat(&[x, other], axis)?),
        14 => (node.tile([2, 1]), ops::tile(x, [2, 1])?),
        #[cfg(feature = "matmul")]
        15 => {
            // A product's rounding depends on its operands' strides, so both sides get the same.
            let (left, right) = (node.cast::<f32>(), other_node.cast::<f32>());
            (left.matmul(right.transpose([1, 0])), ops::matmul(x, other.transpose([1, 0])?)?)
        }
        _ => (graph.stack([node, other_node], 1).sum(1), ops::sum(ops::stack(&[x, other], 1)?, 1)?),
    })
}

fn check_one(draw: &mut Draw, backend: &dyn Backend) {
    let (graph, shape) = (Graph::new(), [1 + draw.below(6), 1 + draw.below(9)]);
    let inputs = [(); 4].map(|()| draw.tensor(&shape, Draw::float));
    let partly = Dims::from(shape.map(|dim| draw.pick(&[None, Some(dim)])));
    let nodes = [
        graph.placeholder("known", shape),
        graph.placeholder("vague", if draw.below(3) == 0 { Dims::unknown() } else { partly }),
        graph.constant(&inputs[2]),
        Node::clone(&graph.variable(None, &inputs[3])),
    ];
    let fed = [0, 1].map(|at| Strided::new(draw, &inputs[at]));
    let mut twins = Vec::from_iter(nodes.into_iter().zip(inputs));
    for _ in 0..30 {
        twins.push(grow(&graph, draw, &twins).unwrap());
    }
    for (node, value) in &twins {
        let agrees = |axes: &[Option<usize>]| {
            axes.len() == 2 && (0..2).all(|at| axes[at].is_none_or(|dim| dim == value.shape()[at]))
        };
        assert!(node.dims().axes().is_none_or(agrees), "{node:?} is {:?}", value.shape());
    }
    let session = session(graph);
    let feed = Feed::new().with("known", fed[0].view()).with("vague", fed[1].view());
    for _ in 0..3 {
        let wanted = Vec::from_iter(twins.iter().filter(|_| draw.below(4) == 0));
        let nodes = Vec::from_iter(wanted.iter().map(|(node, _)| node));
        for (actual, (_, expected)) in
            session.run_on(backend, nodes, &feed).unwrap().iter().zip(wanted)
        {
            assert_eq!(actual.shape(), expected.shape());
            assert_same_bits(actual.as_slice(), expected.as_slice());
        }
    }
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn random_graphs_equal_the_direct_calls_bit_for_bit(mut draw in draw()) {
        on_every_backend(|backend| check_one(&mut draw, backend));
    }
}
