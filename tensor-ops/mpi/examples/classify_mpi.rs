//! `classify` on several processes. The large table is sharded over the ranks, each batch is shared out
//! among them, and each has a copy of the labels' small table.
//!
//! ```sh
//! mpirun -n 3 classify_mpi TRAIN TEST --checkpoint FOLDER
//! ```

#[path = "../../../tensor-bench/examples/classify/corpus.rs"]
mod corpus;
#[path = "../../../tensor-bench/examples/classify/recipe.rs"]
#[expect(dead_code, reason = "this program saves between the epochs")]
mod recipe;

use std::error::Error;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use tensor_mpi::World;
use tensor_ops::cluster::{Checkpoint, Communicator, Distributed, SaveCheckpoint, all_reduce};
use tensor_ops::{
    Combiner, EmbeddingBag, Optimizer, Parallel, Partition, RaggedTensor, Reduce, Result,
    ShardLayout, Tensor, gather, matmul, multiply, search, softmax_cross_entropy,
};

use corpus::{Dictionary, Lines};
use recipe::{EPOCHS, WIDTH};

/// Trains a text classifier, and prints its accuracy. Each line of both files is a label and then words.
#[derive(Parser)]
struct Arguments {
    train: PathBuf,
    test: PathBuf,
    /// Saves here after each epoch, and resumes from here, on any number of ranks
    #[arg(long, value_name = "FOLDER")]
    checkpoint: Option<PathBuf>,
    /// Stops after this epoch
    #[arg(long, default_value_t = EPOCHS as u64, value_parser = clap::value_parser!(u64).range(..=EPOCHS as u64))]
    epochs: u64,
}

fn main() -> Result<ExitCode> {
    let world = World::init()?;
    let outcome = match Arguments::try_parse() {
        Ok(arguments) => run(&world, &arguments),
        Err(usage) => {
            let _ = (world.rank() == 0).then(|| usage.print());
            return Ok(ExitCode::from(usage.exit_code() as u8));
        }
    };
    // The error of a collective call is the same on all ranks.
    if let (Err(error), 0) = (&outcome, world.rank()) {
        eprintln!("error: {error}");
    }
    Ok(outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS))
}

fn run(world: &World, arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let (cpu, reports) = (Parallel::new(), world.rank() == 0);
    let report = |line: String| _ = reports.then(|| println!("{line}"));
    let (train, test) = (read(world, &cpu, &arguments.train)?, read(world, &cpu, &arguments.test)?);
    let dictionary = Dictionary::new(&train)?;
    let (bags, labels) = dictionary.encode(&train)?;
    let (rows, classes) = (dictionary.id_count(), dictionary.labels.len());
    report(format!(
        "{} examples, {} words, {classes} labels",
        labels.len(),
        dictionary.words.len()
    ));

    let saved = arguments.checkpoint.as_ref().map(|path| Checkpoint::open(world, path));
    let mut model = match saved.transpose()?.flatten() {
        Some(saved) => Model::load(world, cpu, &saved)?,
        None => Model::new(world, cpu, rows, classes)?,
    };
    if model.table.shape() != [rows, WIDTH] || model.weights.shape() != [classes, WIDTH] {
        return Err("the checkpoint was trained on other words or labels".into());
    }
    if model.epochs > 0 {
        report(format!("resuming after epoch {}", model.epochs));
    }
    while model.epochs < arguments.epochs {
        model.epochs += 1;
        recipe::train_epoch(
            rows + classes,
            labels.len(),
            model.epochs as usize,
            reports,
            |batch| {
                let own = &batch[share(world, batch.len())];
                model.learn(&bags.gather_rows(own)?, &gather(&labels, own, 0)?, batch.len())
            },
        )?;
        arguments.checkpoint.iter().try_for_each(|path| model.save(path))?;
    }

    let (bags, labels) = dictionary.encode(&test)?;
    let own = share(world, labels.len());
    let queries =
        mean().run_distributed(&model.cpu, &model.table, bags.slice_rows(own.clone())?)?;
    let guesses = search(&model.weights, queries, 1)?.ids;
    let guesses = guesses.rows().zip(&labels.as_slice()[own]);
    let mut right = [guesses.filter(|(guess, label)| guess.contains(label)).count() as u64];
    all_reduce(world, &mut right, Reduce::Add)?;
    report(format!("accuracy {:.4}", right[0] as f64 / labels.len() as f64));
    Ok(())
}

/// Reads a file on every rank, and fails on all if one cannot.
fn read(world: &World, cpu: &Parallel, path: &Path) -> Result<Lines, Box<dyn Error>> {
    let lines = Lines::read(cpu, path);
    let mut failed = [if lines.is_ok() { -1 } else { world.rank() as i64 }];
    all_reduce(world, &mut failed, Reduce::Max)?;
    match (lines?, failed) {
        (lines, [-1]) => Ok(lines),
        (_, [rank]) => Err(format!("rank {rank} cannot read {}", path.display()).into()),
    }
}

/// This rank's part of so many examples.
fn share(world: &World, examples: usize) -> Range<usize> {
    let start = |rank| examples * rank / world.size();
    start(world.rank())..start(world.rank() + 1)
}

fn mean() -> EmbeddingBag<'static> {
    EmbeddingBag::new(Combiner::Mean)
}

struct Model<'w> {
    world: &'w World,
    cpu: Parallel,
    table: Distributed<'w, Tensor<f32>>,
    weights: Tensor<f32>,
    for_table: Optimizer,
    for_weights: Optimizer,
    /// How many it has been trained for.
    epochs: u64,
}

impl<'w> Model<'w> {
    fn new(world: &'w World, cpu: Parallel, rows: usize, classes: usize) -> Result<Self> {
        let layout = ShardLayout::new(rows, world.size(), Partition::Mod)?;
        let shard = recipe::initializer(0).run_shard(&cpu, &layout, world.rank(), [WIDTH])?;
        let table = Distributed::from_shard(world, shard, Partition::Mod)?;
        let weights = recipe::initializer(rows).run(&cpu, [classes, WIDTH])?;
        let for_table = recipe::optimizer().state_for(table.shard())?;
        let for_weights = recipe::optimizer().state_for(&weights)?;
        Ok(Self { world, cpu, table, weights, for_table, for_weights, epochs: 0 })
    }

    fn save(&self, path: &Path) -> Result<()> {
        SaveCheckpoint::new()
            .table("table", &self.table)
            .optimizer("table.adagrad", &self.table, &self.for_table)
            .tensor("weights", &self.weights)
            .tensor("weights.adagrad", self.for_weights.state())
            .tensor("epochs", [self.epochs])
            .run(&self.cpu, self.world, path)
    }

    fn load(world: &'w World, cpu: Parallel, saved: &Checkpoint<'w>) -> Result<Self> {
        let table = saved.table(&cpu, "table", Partition::Mod)?;
        let mut for_table = recipe::optimizer().state_for(table.shard())?;
        saved.restore(&cpu, "table.adagrad", &table, &mut for_table)?;
        let (weights, state) =
            (saved.tensor(&cpu, "weights")?, saved.tensor(&cpu, "weights.adagrad")?);
        let for_weights = recipe::optimizer().resume(&weights, state, for_table.steps())?;
        let epochs = saved.tensor::<Tensor<u64>>(&cpu, "epochs")?.iter().sum();
        Ok(Self { world, cpu, table, weights, for_table, for_weights, epochs })
    }

    /// Takes a step on this rank's share of a batch of so many `examples`, and gives the batch's loss.
    fn learn(
        &mut self,
        ids: &RaggedTensor<i64>,
        labels: &Tensor<i64>,
        examples: usize,
    ) -> Result<f64> {
        let Self { world, ref cpu, ref mut table, ref mut weights, .. } = *self;
        let queries = mean().run_distributed(cpu, table, ids)?;
        let loss = softmax_cross_entropy(matmul(&queries, weights.transpose([1, 0])?)?, labels)?;
        // That is a mean over the share, and the ranks' gradients are added.
        let part = labels.len() as f64 / examples as f64;
        let gradient = multiply(&loss.gradient, part as f32)?;
        self.for_table.step_bags_distributed(
            cpu,
            table,
            &mean(),
            ids,
            matmul(&gradient, &*weights)?,
        )?;

        let mut of_weights = matmul(gradient.transpose([1, 0])?, &queries)?;
        all_reduce(world, &mut of_weights, Reduce::Add)?;
        self.for_weights.step_dense(cpu, weights, &of_weights)?;

        let mut total = [if labels.is_empty() { 0.0 } else { loss.mean * part }];
        all_reduce(world, &mut total, Reduce::Add).map(|()| total[0])
    }
}
