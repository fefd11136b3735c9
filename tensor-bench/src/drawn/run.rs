//! Choosing among the drawn workloads, and listing, timing or profiling them.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use tensor_core::{AnyTensor, Parallel, Tensor};

use super::families::FAMILIES;
use super::results::{Record, Timed, family_table};
use super::workload::Drawn;
use crate::contender::{Answer, Contender};
use crate::error::{Context, Result};
use crate::folders;
use crate::peers::Roster;
use crate::timing::{Samples, format_time};

/// Which workloads to draw, and what to do with them.
#[derive(Args, Debug)]
pub struct Options {
    /// The seeds, such as 7 or 1,2,3 or 1-20
    #[arg(long = "draw", value_name = "SEEDS", required = true, value_delimiter = ',', value_parser = seeds)]
    seeds: Vec<[u64; 2]>,
    /// Families, or workloads such as bag.3 [default: all]
    names: Vec<String>,
    /// Only the workloads whose description holds this text. May be repeated
    #[arg(long, value_name = "TEXT")]
    with: Vec<String>,
    /// Changes a setting of each workload. May be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Prints the workloads without running them
    #[arg(long)]
    list: bool,
    /// Repeats only our call for this long, for a profiler
    #[arg(long, value_name = "SECONDS", conflicts_with = "list")]
    profile: Option<u16>,
    /// A Python that has peers/requirements.txt [default: compare with the rayon loops only]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,
    /// Compares with the rayon loops only, even if there is a Python
    #[arg(long)]
    loops: bool,
    /// Prints every peer's time, and not just the fastest
    #[arg(long)]
    verbose: bool,
    /// How long to time each contender
    #[arg(long, default_value = "75")]
    milliseconds: u32,
}

/// The first and the last of a range of seeds.
fn seeds(text: &str) -> Result<[u64; 2]> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Ok([first.parse()?, last.parse()?])
}

impl Options {
    fn choose(&self, seed: u64) -> Result<Vec<Drawn>> {
        let mut workloads = Vec::from_iter(FAMILIES.iter().flat_map(|family| family.draw(seed)));
        let picks = |name: &str, drawn: &Drawn| name == drawn.name || name == drawn.family.name;
        if let Some(idle) = self.names.iter().find(|name| !workloads.iter().any(|w| picks(name, w)))
        {
            let built = Vec::from_iter(FAMILIES.iter().map(|family| family.name)).join(", ");
            return Err(format!("`{idle}` matches none of {built}").into());
        }
        workloads.retain(|drawn| {
            (self.names.is_empty() || self.names.iter().any(|name| picks(name, drawn)))
                && self.with.iter().all(|text| drawn.to_string().contains(text))
        });
        for drawn in &mut workloads {
            drawn.settings.update(&self.set.join(" "))?;
        }
        Ok(workloads)
    }

    fn python(&self) -> Option<&PathBuf> {
        self.python.as_ref().filter(|_| !self.loops)
    }

    /// Only such a run is saved, so that a report never rests on a chosen part.
    fn is_whole(&self) -> bool {
        let choices = [&self.names, &self.with, &self.set];
        cfg!(feature = "families")
            && self.python().is_some()
            && choices.iter().all(|c| c.is_empty())
    }
}

/// Lists, profiles or compares the chosen workloads.
///
/// # Errors
///
/// If none is chosen, or no peer agrees with our result for one.
pub fn run(options: &Options) -> Result<()> {
    let seeds = options.seeds.iter().flat_map(|&[first, last]| first..=last);
    let draws = seeds.map(|seed| Ok((seed, options.choose(seed)?))).collect::<Result<Vec<_>>>()?;
    if draws.iter().all(|(_, workloads)| workloads.is_empty()) {
        return Err("no workload matches".into());
    }
    if !options.list && options.profile.is_none() {
        return compare_all(&draws, options);
    }
    for (seed, workloads) in &draws {
        for drawn in workloads {
            println!("{seed} {:9} {drawn}", drawn.name);
            if let Some(seconds) = options.profile {
                profile(drawn, Duration::from_secs(seconds.into())).context(&drawn.name)?;
            }
        }
    }
    Ok(())
}

fn profile(drawn: &Drawn, time: Duration) -> Result<()> {
    let (mut inputs, folder) = (drawn.inputs()?, folders::scratch()?);
    inputs.settings.set("folder", folder.path().display());
    let mut call = (drawn.family.ours)(&inputs, Arc::new(Parallel::new()))?;
    let mut samples = Samples::default();
    (0..crate::timing::ROUNDS).try_for_each(|_| samples.take_turn(&mut call, time))?;
    println!("  {}", samples.median().map(format_time).unwrap_or_default());
    Ok(())
}

fn compare_all(draws: &[(u64, Vec<Drawn>)], options: &Options) -> Result<()> {
    let mut roster = Roster::new(options.python().map(PathBuf::as_path))?;
    let budget = Duration::from_millis(options.milliseconds.into());
    let (table, mut all, mut saved) = (Timed::table(), Vec::new(), Vec::new());
    println!("A ratio is the fastest peer's time over ours on `Parallel`.\n\n{table}");
    for (seed, workloads) in draws {
        let mut times = Vec::new();
        for drawn in workloads {
            let timed = compare(*seed, drawn, &mut roster, budget);
            let timed = timed.context(format_args!("{} of seed {seed} ({drawn})", drawn.name))?;
            println!("{}", table.line(timed.cells()));
            if options.verbose {
                let mut peers = Vec::from_iter(&timed.peers);
                peers.sort_by(|a, b| a.1.total_cmp(b.1));
                peers
                    .iter()
                    .for_each(|(name, time)| println!("{:>28}  {name}", format_time(**time)));
            }
            times.push(timed);
        }
        all.extend(times.clone());
        if options.is_whole() {
            let record = Record { setup: roster.setup(1), workloads: times };
            saved.push(record.save(&folders::target(), *seed)?);
        }
    }
    println!("\n{}\n\n{}", family_table(&all), roster.setup(1).describe());
    for timed in &all {
        for peer in &timed.left_out {
            println!("Left out of {} of seed {}: {peer}", timed.name, timed.seed);
        }
    }
    saved.iter().for_each(|path| println!("Wrote {}", path.display()));
    match all.iter().find(|timed| timed.peers.is_empty() && !timed.left_out.is_empty()) {
        Some(Timed { name, seed, .. }) => {
            Err(format!("no peer agrees with us on {name} of seed {seed}").into())
        }
        None => Ok(()),
    }
}

fn compare(seed: u64, drawn: &Drawn, roster: &mut Roster, budget: Duration) -> Result<Timed> {
    let (mut inputs, folder) = (drawn.inputs()?, folders::scratch()?);
    inputs.settings.set("folder", folder.path().display());
    let operation = drawn.settings.word("operation")?;
    // The peers come first, since a file that we are to read is theirs to write.
    let field = roster.enter(operation, &inputs)?;
    let mut call = (drawn.family.ours)(&inputs, Arc::new(Parallel::new()))?;
    let ours = copy(&call.answer()?)?;
    let agreement = (drawn.family.agreement)(operation);
    let outcome =
        field.race(&mut [call], &|given| agreement.check(&inputs, &ours, given), budget)?;
    Ok(Timed {
        seed,
        name: drawn.name.clone(),
        work: drawn.to_string(),
        ours_ms: outcome.ours[0],
        peers: outcome.peers,
        left_out: outcome.left_out,
    })
}

/// An answer in memory of its own, so that a call that works in place can go on.
fn copy(answer: &Answer) -> Result<Answer> {
    let copy = |x: &AnyTensor| {
        let bytes = Tensor::from_slice(x.as_bytes(), [x.as_bytes().len()])?;
        Ok(AnyTensor::from_bytes(bytes, x.dtype(), x.shape())?)
    };
    answer.iter().map(copy).collect()
}
