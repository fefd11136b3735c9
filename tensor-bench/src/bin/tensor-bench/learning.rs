//! From raw records to a trained and searched table, on both backends.
//!
//! A record is some words and a topic, from which half of its words are drawn. The table learns to tell
//! the topic from the words, and then a word's nearest neighbour should be of its own topic.

use std::fmt::Write;
use std::fs;

use tensor_bench::random::Random;
use tensor_bench::{Answer, Result, Stages, components, folders};
use tensor_core::{Backend, Initializer, Int4Table, Tensor};
use tensor_ops::{
    Adagrad, Combiner, EmbeddingBag, Filter, Matmul, Metric, Search, SoftmaxCrossEntropy,
    SplitStrings, Unique,
};
use tensor_ragged::{RaggedTensor, StringTensor};
use tensor_serde::{Load, Open};

use crate::pipeline::whole;

const TOPICS: usize = 20;
const WORDS_OF_A_TOPIC: usize = 500;
const WORDS_OF_A_RECORD: usize = 24;
const WIDTH: usize = 64;
const BATCH: usize = 1024;
const QUERIES: usize = 100;

/// Runs the stages on so many made-up records, and says what was learnt.
pub fn run(stages: &mut Stages<'_>, records: usize) -> Result<String> {
    let folder = folders::scratch()?;
    let path = folder.path().join("records.csv");
    fs::write(&path, make_up(records)?)?;
    let read = |backend: &dyn Backend| {
        let reader = Open::new().run(backend, &path)?;
        let topics: Tensor<i64> = Load::new().name("topic").read(backend, &reader)?;
        Ok((Load::new().name("text").read::<StringTensor>(backend, &reader)?, topics))
    };
    let (text, topics) = stages
        .run("read_csv", read, |(text, topics)| Ok([bytes(text), whole(topics)?].concat()))?;
    let split = |backend: &dyn Backend| Ok(SplitStrings::whitespace().run(backend, &text)?);
    let words = stages.run("split_whitespace", split, |words| Ok(bytes(words.flat_values())))?;
    let number = |backend: &dyn Backend| Ok(Unique::new().run(backend, &words)?);
    let words = stages.run("unique", number, |words| Ok(components(&words.inverse)))?;

    let epoch = |backend: &dyn Backend| train(backend, &words.inverse, words.values.len(), &topics);
    let (table, losses) = stages.run("train", epoch, |(table, _)| whole(table))?;
    let quantize = |backend: &dyn Backend| Ok(Int4Table::quantize_on(backend, &table)?);
    let compact =
        stages.run("quantize_int4", quantize, |table| whole(&table.packed().shards()[0]))?;
    let queries = table.slice_rows(..QUERIES.min(words.values.len()))?;
    let themselves = RaggedTensor::from_iter((0..queries.shape()[0]).map(|id| [id]));
    let (nearest, others) =
        (Search::new(1).metric(Metric::Cosine), Filter::new().exclude(&themselves));
    let search =
        |backend: &dyn Backend| Ok(nearest.run_filtered(backend, &compact, &queries, &others)?);
    let hits = stages.run("search", search, |hits| {
        Ok([components(&hits.ids), components(&hits.scores)].concat())
    })?;

    let topic_of = |id: usize| words.values[[id]].split('-').next();
    let neighbours = hits.ids.as_slice().iter().enumerate();
    let right = neighbours.filter(|&(id, &other)| topic_of(id) == topic_of(other as usize)).count();
    let (first, last, count) = (losses[0], losses[losses.len() - 1], hits.ids.nrows());
    Ok(format!(
        "In one pass over {records} records, the loss went from {first:.3} to {last:.3}.\n\
         Of {count} words, {right} have a nearest neighbour of their own topic."
    ))
}

fn bytes(strings: &StringTensor) -> Answer {
    components(strings.bytes())
}

fn make_up(records: usize) -> Result<String> {
    let draws = Random::new(2).uniform(&[records, WORDS_OF_A_RECORD], TOPICS * WORDS_OF_A_TOPIC)?;
    let mut text = String::from("topic,text");
    for draws in draws.rows() {
        let topic = |n: usize| draws[n] as usize / WORDS_OF_A_TOPIC;
        write!(text, "\n{}", topic(0))?;
        for (n, &draw) in draws.iter().enumerate() {
            let (before, topic) = (if n == 0 { ',' } else { ' ' }, topic(n * (n % 2)));
            write!(text, "{before}t{topic}-{}", draw as usize % WORDS_OF_A_TOPIC)?;
        }
    }
    Ok(text)
}

/// A row for each of the `words`, and each batch's loss.
fn train(
    backend: &dyn Backend,
    bags: &RaggedTensor<i64>,
    words: usize,
    topics: &Tensor<i64>,
) -> Result<(Tensor<f32>, Vec<f64>)> {
    let (first, adagrad) = (Initializer::normal(0.0, 0.1), Adagrad::new(0.1));
    let mut table = first.run::<f32>(backend, [words, WIDTH])?;
    let mut weights = first.seed(1).run::<f32>(backend, [TOPICS, WIDTH])?;
    let (mut for_table, mut for_weights) =
        (adagrad.state_for(&table)?, adagrad.state_for(&weights)?);
    let (mean, matmul, mut losses) = (EmbeddingBag::new(Combiner::Mean), Matmul::new(), Vec::new());
    for (first, topics) in (0..).step_by(BATCH).zip(topics.as_slice().chunks(BATCH)) {
        let ids = bags.slice_rows(first..first + topics.len())?;
        let pooled = mean.run(backend, &table, &ids)?;
        let logits = matmul.run(backend, &pooled, weights.transpose([1, 0])?)?;
        let loss = SoftmaxCrossEntropy::new().run(backend, &logits, topics)?;
        let upstream = matmul.run(backend, &loss.gradient, &weights)?;
        for_table.step_bags(backend, &mut table, &mean, &ids, &upstream)?;
        let gradient = matmul.run(backend, loss.gradient.transpose([1, 0])?, &pooled)?;
        for_weights.step_dense(backend, &mut weights, &gradient)?;
        losses.push(loss.mean);
    }
    Ok((table, losses))
}
