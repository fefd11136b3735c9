//! Trains fastText's classifier: the mean of a line's words and hashed pairs of words, times a row for
//! each label.

mod corpus;
mod recipe;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tensor_ops::{Combiner, EmbeddingBag, Parallel, gather, matmul, search, softmax_cross_entropy};

use corpus::{Dictionary, Lines};
use recipe::WIDTH;

/// Trains a text classifier, and prints its accuracy. Each line of both files is a label and then words.
#[derive(Parser)]
struct Arguments {
    train: PathBuf,
    test: PathBuf,
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    eprintln!("reading");
    let cpu = Parallel::new();
    let (train, test) = (Lines::read(&cpu, &arguments.train)?, Lines::read(&cpu, &arguments.test)?);
    let dictionary = Dictionary::new(&train)?;
    let (bags, labels) = dictionary.encode(&train)?;
    let (rows, classes) = (dictionary.id_count(), dictionary.labels.len());
    println!("{} examples, {} words, {classes} labels", labels.len(), dictionary.words.len());

    let mut table = recipe::initializer(0).run::<f32>(&cpu, [rows, WIDTH])?;
    let mut weights = recipe::initializer(rows).run::<f32>(&cpu, [classes, WIDTH])?;
    let mut for_table = recipe::optimizer().state_for(&table)?;
    let mut for_weights = recipe::optimizer().state_for(&weights)?;
    let mean = EmbeddingBag::new(Combiner::Mean);
    recipe::train(rows + classes, labels.len(), |batch| {
        let ids = bags.gather_rows(batch)?;
        let queries = mean.run(&cpu, &table, &ids)?;
        let logits = matmul(&queries, weights.transpose([1, 0])?)?;
        let loss = softmax_cross_entropy(logits, gather(&labels, batch, 0)?)?;
        for_table.step_bags(&cpu, &mut table, &mean, &ids, matmul(&loss.gradient, &weights)?)?;
        for_weights.step_dense(
            &cpu,
            &mut weights,
            matmul(loss.gradient.transpose([1, 0])?, &queries)?,
        )?;
        Ok(loss.mean)
    })?;

    eprintln!("testing");
    let (bags, labels) = dictionary.encode(&test)?;
    let guesses = search(&weights, mean.run(&cpu, &table, &bags)?, 1)?.ids;
    let right =
        guesses.rows().zip(labels.as_slice()).filter(|(guess, label)| guess.contains(label));
    println!("accuracy {:.4}", right.count() as f64 / labels.len() as f64);
    Ok(())
}
