//! The layers of graph and language models, each in a few calls and with no copy for each edge.

use tensor_ops::{
    Combiner, EmbeddingBag, Parallel, RaggedTensor, Result, Tensor, TopP, argsort, divide,
    embedding_bag_heads, gather, gather_ragged, grouped_matmul, map, matmul, multiply, ragged,
    softmax, sum, top_k,
};

/// A graph convolution. Row `i` of `neighbours` lists the nodes that send to `i`, itself included.
fn convolution(
    x: &Tensor<f32>,
    weights: &Tensor<f32>,
    neighbours: &RaggedTensor<i64>,
) -> Result<Tensor<f32>> {
    let scales = map(neighbours.row_lengths(), |degree| (degree as f32).sqrt().recip())?;
    let of_edges = ragged::multiply(gather_ragged(&scales, neighbours, 0)?, scales.unsqueeze(1)?)?;
    EmbeddingBag::new(Combiner::Sum).weights(&of_edges).run(
        &Parallel::new(),
        matmul(x, weights)?,
        neighbours,
    )
}

/// Graph attention. `source` and `target` have shape `[heads, width]`, and the result a row of that shape
/// for each node.
fn attention(
    x: &Tensor<f32>,
    [weights, source, target]: [&Tensor<f32>; 3],
    neighbours: &RaggedTensor<i64>,
) -> Result<Tensor<f32>> {
    let nodes = matmul(x, weights)?.reshape([&x.shape()[..1], source.shape()].concat())?;
    let (sent, received) = (sum(multiply(&nodes, source)?, 2)?, sum(multiply(&nodes, target)?, 2)?);
    let leaky_sum = |a: f32, b: f32| (a + b).max(0.2 * (a + b));
    let scores =
        ragged::zip_map(gather_ragged(&sent, neighbours, 0)?, received.unsqueeze(1)?, leaky_sum)?;
    embedding_bag_heads(&nodes, neighbours, ragged::softmax(&scores, 1)?, Combiner::Sum)
}

/// A mixture of experts. Each token goes to the best `k`, each of which has a matrix in `up` and `down`.
fn experts(
    x: &Tensor<f32>,
    [router, up, down]: [&Tensor<f32>; 3],
    k: usize,
) -> Result<Tensor<f32>> {
    let chosen = top_k(matmul(x, router)?, k)?;
    // Visit `n` is token `n / k` at one of its experts.
    let all = Tensor::arange(0, chosen.indices.len() as i64, 1)?;
    let visits = RaggedTensor::group_by_rowids(all, chosen.indices.as_slice(), up.shape()[0])?;
    let tokens = gather_ragged(x, ragged::divide(&visits, k as i64)?, 0)?;
    let results = grouped_matmul(ragged::relu(grouped_matmul(&tokens, up)?)?, down)?;
    let places = argsort(visits.flat_values(), 0)?.reshape(chosen.indices.shape())?;
    let gates = softmax(&chosen.values, 1)?;
    EmbeddingBag::new(Combiner::Sum).weights(&gates).run(
        &Parallel::new(),
        results.flat_values(),
        &places,
    )
}

/// A step of decoding: the next token of each sequence, and its embedding.
fn decode(
    states: &Tensor<f32>,
    embeddings: &Tensor<f32>,
    step: u64,
) -> Result<(Tensor<i64>, Tensor<f32>)> {
    let logits = matmul(states, embeddings.transpose([1, 0])?)?;
    let tokens =
        TopP::new(0.9).temperature(0.7).top_k(40).sample(&Parallel::new(), &logits, step)?;
    gather(embeddings, &tokens, 0).map(|rows| (tokens, rows))
}

fn main() -> Result<()> {
    let waves = |shape: &[usize]| divide(Tensor::from_fn(shape, |n| (n as f32 * 1.7).sin())?, 2.0);
    let (x, neighbours) = (waves(&[4, 3])?, ragged![[0, 1, 2], [1, 0], [2, 0, 3], [3, 2]]);
    println!("convolution\n{:.3}", convolution(&x, &waves(&[3, 2])?, &neighbours)?);
    let heads = waves(&[2, 2])?;
    println!("attention\n{:.3}", attention(&x, [&waves(&[3, 4])?, &heads, &heads], &neighbours)?);
    println!(
        "experts\n{:.3}",
        experts(&x, [&waves(&[3, 5])?, &waves(&[5, 3, 8])?, &waves(&[5, 8, 3])?], 2)?
    );
    println!("next tokens {}", decode(&x, &waves(&[100, 3])?, 0)?.0);
    Ok(())
}
