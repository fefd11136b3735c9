//! Searches a text file by meaning, with the token vectors of a real model.
//!
//! A line's vector is the mean of its tokens' rows in the model's table. That is a bag of token
//! vectors, not the transformer. `docs/search-example.md` tells how to get a model and a corpus.

mod corpus;
mod index;
mod model;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tensor_ops::RaggedTensor;

use corpus::Corpus;
use index::Index;
use model::Model;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints the lines of a corpus that are closest in meaning to each query.
#[derive(Parser)]
#[command(name = "search")]
struct Options {
    /// A folder with tokenizer.json and model.safetensors
    #[arg(long, value_name = "DIR")]
    model: PathBuf,
    /// A text file with one document a line
    #[arg(long, value_name = "FILE")]
    corpus: PathBuf,
    /// The token table's name in model.safetensors
    #[arg(long, value_name = "NAME", default_value = "embeddings.word_embeddings.weight")]
    tensor: String,
    /// How many shards to split the table into
    #[arg(long, value_name = "N", default_value = "4")]
    shards: NonZeroUsize,
    /// How many lines to print for each query
    #[arg(long, value_name = "K", default_value = "10")]
    top: NonZeroUsize,
    /// What to look for. Quote a query of several words
    #[arg(required = true, value_name = "QUERY")]
    queries: Vec<String>,
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    // A reader such as `head` may leave early.
    if error.downcast_ref().is_some_and(|e: &io::Error| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run(options: &Options) -> Result<()> {
    let corpus = Corpus::read(&options.corpus)?;
    let model = Model::load(&options.model, &options.tensor, options.shards.get())?;
    let queries = Vec::from_iter(options.queries.iter().map(String::as_str));
    let query_ids = model.tokenize(&queries, &ProgressBar::hidden())?;
    if let Some(n) = query_ids.rows().position(<[u32]>::is_empty) {
        return Err(format!("the query {:?} has no tokens", queries[n]).into());
    }
    let query_vectors = model.embed(&query_ids, &ProgressBar::hidden())?;

    let lines = corpus.lines();
    let ids = stage("tokenize", lines.len(), |bar| model.tokenize(&lines, bar))?;
    if ids.as_slice().is_empty() {
        return Err(format!("{}: there is no text to search", options.corpus.display()).into());
    }
    eprintln!("{} lines, {} tokens", ids.nrows(), ids.as_slice().len());
    let ids = timed("save and reload", || save_and_reload(&ids))?;
    let index = stage("pool and normalize", lines.len(), |bar| Index::build(&model, &ids, bar))?;
    let hits = timed("search", || index.search(&query_vectors, options.top.get()))?;

    let mut out = io::stdout().lock();
    for ((query, ids), scores) in queries.iter().zip(&hits.ids).zip(&hits.scores) {
        writeln!(out, "\n{query}")?;
        for (&id, score) in ids.iter().zip(scores) {
            writeln!(out, "{score:6.3}  line {:<7} {}", id + 1, lines[id as usize])?;
        }
    }
    Ok(())
}

/// Stands for a job that tokenizes once, and embeds later or elsewhere.
fn save_and_reload(ids: &RaggedTensor<u32>) -> Result<RaggedTensor<u32>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ids.tsr");
    tensor_serde::save(&path, ids)?;
    Ok(tensor_serde::load(&path)?)
}

/// Runs a step that works through `lines` lines, under a progress bar.
fn stage<T>(name: &str, lines: usize, step: impl FnOnce(&ProgressBar) -> Result<T>) -> Result<T> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len} lines")?;
    let bar = ProgressBar::new(lines as u64).with_style(style).with_message(name.to_owned());
    timed(name, || step(&bar.with_finish(ProgressFinish::AndClear)))
}

fn timed<T>(name: &str, step: impl FnOnce() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    let output = step()?;
    eprintln!("{name}: {:.3} s", start.elapsed().as_secs_f64());
    Ok(output)
}
