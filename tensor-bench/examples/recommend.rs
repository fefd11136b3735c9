//! A recommender that takes a newly saved item table into use while it answers requests.
//!
//! A user is the mean of the items that they have seen, and is offered the nearest items that they
//! have not. Items fall into genres and each user keeps to one, so the offers can be graded.

use std::path::Path;
use std::sync::{Arc, RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rand::{Rng, SeedableRng, rngs::SmallRng};
use tensor_ops::{
    Combiner, EmbeddingBag, Filter, Hits, Metric, Partition, RaggedTensor, RaggedView, Result,
    Search, Sequential, Sharded, Tensor,
};

const ITEMS: usize = 4000;
const USERS: usize = 100;
/// Item or user `n` belongs to genre `n % GENRES`. An item's vector has a column for each genre.
const GENRES: usize = 16;
const OFFERS: usize = 10;
const SERVERS: usize = 2;
/// How many answers to wait for from each version of the table.
const ANSWERS: usize = 50;

struct Model {
    version: usize,
    items: Sharded<f32>,
}

impl Model {
    fn load(path: &Path, version: usize) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { version, items: tensor_serde::load(path)? }))
    }

    /// Requests already run side by side, so each stays on its own thread.
    fn recommend(&self, histories: &RaggedView<'_, i64>) -> Result<Hits> {
        let tastes = EmbeddingBag::new(Combiner::Mean).run(&Sequential, &self.items, histories)?;
        let (search, unseen) =
            (Search::new(OFFERS).metric(Metric::Cosine), Filter::new().exclude(histories));
        search.run_filtered(&Sequential, &self.items, &tastes, &unseen)
    }
}

struct Answer {
    user: usize,
    version: usize,
    offers: Vec<i64>,
    time: Duration,
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let mut random = SmallRng::seed_from_u64(1);
    let histories = histories(&mut random);
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("items.tsr");
    tensor_serde::save(&path, train(&mut random, 1.0)?)?;
    let current = RwLock::new(Model::load(&path, 1)?);

    let answers = thread::scope(|scope| -> Result<Vec<Answer>> {
        let (sender, receiver) = mpsc::channel();
        for server in 0..SERVERS {
            let (sender, current, histories) = (sender.clone(), &current, &histories);
            let users = (server..USERS).step_by(SERVERS).cycle();
            scope.spawn(move || {
                users
                    .map(|user| serve(current, histories, user))
                    .all(|answer| sender.send(answer).is_ok())
            });
        }
        drop(sender);
        let mut answers = receiver.iter().take(ANSWERS).collect::<Result<Vec<_>>>()?;

        // A save replaces the file atomically, and the lock is held only to exchange a pointer.
        tensor_serde::save(&path, train(&mut random, 0.4)?)?;
        let retrained = Model::load(&path, 2)?;
        *current.write().expect("no holder of the lock panics") = retrained;

        while answers.iter().filter(|answer| answer.version == 2).count() < ANSWERS {
            answers.push(receiver.recv().expect("the servers run until the receiver is dropped")?);
        }
        Ok(answers)
    })?;

    for version in [1, 2] {
        report(version, &answers, &histories);
    }
    Ok(())
}

/// A request keeps the model that it began with. The last one to finish frees the old table.
fn serve(
    current: &RwLock<Arc<Model>>,
    histories: &RaggedTensor<i64>,
    user: usize,
) -> Result<Answer> {
    let start = Instant::now();
    let model = Arc::clone(&current.read().expect("no holder of the lock panics"));
    let hits = model.recommend(&histories.slice_rows(user..=user)?)?;
    Ok(Answer { user, version: model.version, offers: hits.ids[0].to_vec(), time: start.elapsed() })
}

/// Stands for training: each item gets 1 in its genre's column, and noise in all.
fn train(random: &mut SmallRng, noise: f32) -> Result<Sharded<f32>> {
    let items = Tensor::from_fn([ITEMS, GENRES], |n| {
        f32::from(n / GENRES % GENRES == n % GENRES) + random.random_range(-noise..noise)
    })?;
    Sharded::split(&items, 4, Partition::Mod)
}

fn histories(random: &mut SmallRng) -> RaggedTensor<i64> {
    RaggedTensor::from_iter((0..USERS).map(|user| {
        let length = random.random_range(1..=12);
        let item = |_| (random.random_range(0..ITEMS / GENRES) * GENRES + user % GENRES) as i64;
        Vec::from_iter((0..length).map(item))
    }))
}

fn report(version: usize, answers: &[Answer], histories: &RaggedTensor<i64>) {
    let mut answers = Vec::from_iter(answers.iter().filter(|answer| answer.version == version));
    answers.sort_by_key(|answer| answer.time);
    let mut in_genre = 0;
    for Answer { user, offers, .. } in &answers {
        assert!(
            offers.iter().all(|item| !histories[*user].contains(item)),
            "a seen item came back"
        );
        in_genre += offers.iter().filter(|&&item| item as usize % GENRES == user % GENRES).count();
    }
    let (count, median) = (answers.len(), answers[answers.len() / 2].time);
    let share = 100 * in_genre / (count * OFFERS);
    println!("table {version} answered {count} requests, in a median of {median:.1?}");
    println!("  no offer had been seen, and {share}% were in the user's genre");
}
