//! Trains two towers on a log of who chose what and when: a user is the mean of their latest items, and
//! the other targets of a batch are the negatives.

#[path = "classify/lines.rs"]
mod lines;
#[path = "classify/recipe.rs"]
mod recipe;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use tensor_ops::{
    Bincount, Combiner, EmbeddingBag, EmbeddingLookup, Filter, Parallel, RaggedTensor, Search,
    StringTensor, Tensor, argsort, gather, map, matmul, parse_numbers, softmax_cross_entropy,
    split_strings, subtract, unique,
};

use recipe::WIDTH;

/// How many items make a query, are held out from each user, and are offered.
const HISTORY: usize = 10;
const HELD_OUT: usize = 10;
const OFFERS: usize = 10;

/// Trains a recommender, and prints its recall. The file has a header, and tabs or commas with no quoting.
#[derive(Parser)]
struct Arguments {
    file: PathBuf,
    /// The column that names the user
    #[arg(long, value_name = "COL")]
    user: String,
    /// The column that names the item
    #[arg(long, value_name = "COL")]
    item: String,
    /// The column of numbers that orders a user's rows
    #[arg(long, value_name = "COL")]
    time: String,
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Each user's items in order of time, and the number of items.
fn read(arguments: &Arguments) -> Result<(RaggedTensor<i64>, usize), Box<dyn Error>> {
    let lines = lines::read(&Parallel::new(), &arguments.file)?;
    let header = lines.get([0]).ok_or("the file has only empty lines")?;
    let separator = if header.contains('\t') { "\t" } else { "," };
    let rows = split_strings(lines.slice_rows(1..)?, separator)?;
    let column = |name: &str| -> Result<StringTensor, String> {
        let at = header.split(separator).position(|own| own == name);
        let at =
            at.ok_or_else(|| format!("there is no column {name:?} in the header {header:?}"))?;
        let cell = |(n, mut row): (usize, _)| Iterator::nth(&mut row, at).ok_or(n + 1);
        let cells: Result<_, _> = rows.rows().enumerate().map(cell).collect();
        cells.map_err(|row| format!("row {row} after the header ends before the column {name:?}"))
    };

    let (users, items) = (unique(column(&arguments.user)?)?, unique(column(&arguments.item)?)?);
    let order = argsort(parse_numbers::<f64, _>(column(&arguments.time)?)?, 0)?;
    let (chosen, by) = (gather(&items.inverse, &order, 0)?, gather(&users.inverse, &order, 0)?);
    Ok((RaggedTensor::group_by_rowids(chosen, by, users.values.len())?, items.values.len()))
}

fn latest(items: &[i64]) -> &[i64] {
    &items[items.len().saturating_sub(HISTORY)..]
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    eprintln!("reading");
    let (cpu, (histories, items)) = (Parallel::new(), read(arguments)?);
    let kept = |row: &[i64]| if row.len() > HELD_OUT { row.len() - HELD_OUT } else { row.len() };
    let seen = RaggedTensor::from_rows(histories.rows().map(|row| &row[..kept(row)]))?;
    let held = RaggedTensor::from_rows(histories.rows().map(|row| &row[kept(row)..]))?;
    if held.as_slice().is_empty() {
        return Err(
            format!("no user has more than {HELD_OUT} rows, so none is left to test on").into()
        );
    }
    let examples =
        || seen.rows().flat_map(|row| (1..row.len()).map(|at| (latest(&row[..at]), row[at])));
    let bags = RaggedTensor::from_rows(examples().map(|(bag, _)| bag))?;
    let targets = Vec::from_iter(examples().map(|(_, target)| target));
    let counts = Bincount::new().min_length(items).run(&cpu, &seen)?.cast::<f32>()?;
    let log_counts = map(&counts, f32::ln)?;
    println!("{} examples, {} users, {items} items", targets.len(), seen.nrows());

    let mut inputs = recipe::initializer(0).run::<f32>(&cpu, [items, WIDTH])?;
    let mut outputs = recipe::initializer(items).run::<f32>(&cpu, [items, WIDTH])?;
    let mut for_inputs = recipe::optimizer().state_for(&inputs)?;
    let mut for_outputs = recipe::optimizer().state_for(&outputs)?;
    let (mean, lookup) = (EmbeddingBag::new(Combiner::Mean), EmbeddingLookup::new());
    recipe::train(2 * items, targets.len(), |batch| {
        let (ids, targets) = (bags.gather_rows(batch)?, gather(&targets, batch, 0)?);
        let (queries, chosen) =
            (mean.run(&cpu, &inputs, &ids)?, lookup.run(&cpu, &outputs, &targets)?);
        let logits = subtract(
            matmul(&queries, chosen.transpose([1, 0])?)?,
            gather(&log_counts, &targets, 0)?,
        )?;
        let loss = softmax_cross_entropy(logits, Vec::from_iter(0..batch.len()))?;
        for_inputs.step_bags(&cpu, &mut inputs, &mean, &ids, matmul(&loss.gradient, &chosen)?)?;
        let upstream = matmul(loss.gradient.transpose([1, 0])?, &queries)?;
        for_outputs.step_lookup(&cpu, &mut outputs, &lookup, &targets, upstream)?;
        Ok(loss.mean)
    })?;

    eprintln!("testing");
    let recall = |table: &Tensor<f32>, queries: Tensor<f32>| {
        let offers = Search::new(OFFERS).run_filtered(
            &cpu,
            table,
            queries,
            &Filter::new().exclude(&seen),
        )?;
        let found = |(held, offers): (&[i64], &[i64])| {
            held.iter().filter(|item| offers.contains(item)).count()
        };
        let found: usize = held.rows().zip(offers.ids.rows()).map(found).sum();
        tensor_ops::Result::<f64>::Ok(found as f64 / held.as_slice().len() as f64)
    };
    println!(
        "popular {:.4}",
        recall(&counts.reshape([items, 1])?, Tensor::full([seen.nrows(), 1], 1.0)?)?
    );
    let queries = mean.run(&cpu, &inputs, RaggedTensor::from_rows(seen.rows().map(latest))?)?;
    println!("recall@{OFFERS} {:.4}", recall(&outputs, queries)?);
    Ok(())
}
