//! Who the peers are, and the conditions that they are given.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::LOOP;
use super::race::Field;
use super::results::{Setup, cpu};
use super::worker::Worker;
use crate::error::{Context, Result};
use crate::inputs::Inputs;
use crate::program::{self, HOME};

const THREAD_COUNTS: [&str; 7] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
];
/// Each allocator keeps freed memory, on huge pages, as ours does.
const KEEP_MEMORY: [(&str, &str); 6] = [
    ("MALLOC_MMAP_MAX_", "0"),
    ("MALLOC_TRIM_THRESHOLD_", "68719476736"),
    // With less, glibc unmaps a thread's heap as soon as it is empty.
    ("MALLOC_TOP_PAD_", "67108864"),
    ("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"),
    ("MIMALLOC_PURGE_DELAY", "-1"),
    ("_RJEM_MALLOC_CONF", "dirty_decay_ms:-1,muzzy_decay_ms:-1"),
];
const QUIET: [(&str, &str); 2] = [("TF_CPP_MIN_LOG_LEVEL", "3"), ("CUDA_VISIBLE_DEVICES", "")];
/// These can hold OpenBLAS to the kernels of an older CPU.
const HANDICAPS: [&str; 2] = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"];

/// The loops and the libraries. Each has a process, which starts when it is first needed.
pub(crate) struct Roster {
    python: Option<PathBuf>,
    /// The libraries that have a way to do each operation.
    offers: BTreeMap<String, Vec<String>>,
    workers: BTreeMap<String, Worker>,
}

impl Roster {
    /// The loops, and the libraries too if there is a `python` that has them.
    pub(crate) fn new(python: Option<&Path>) -> Result<Self> {
        let offers = python.map(|python| {
            let listing = interpreter(python).output().context(python.display())?;
            eprint!("{}", String::from_utf8_lossy(&listing.stderr));
            let subject = format!("{} did not list its peers", python.display());
            serde_json::from_slice(&listing.stdout).context(subject)
        });
        let offers = offers.transpose()?.unwrap_or_default();
        let loops = Worker::start(LOOP, fairly(Command::new(program::loops()?)))?;
        let workers = [(LOOP.into(), loops)].into();
        Ok(Self { python: python.map(Path::to_owned), offers, workers })
    }

    /// Sets up every way that a peer has to run `operation` on `inputs`.
    pub(crate) fn enter(&mut self, operation: &str, inputs: &Inputs) -> Result<Field<'_>> {
        let libraries = self.offers.get(operation).map_or(&[][..], Vec::as_slice);
        for library in libraries {
            if let Some(python) =
                self.python.as_ref().filter(|_| !self.workers.contains_key(library))
            {
                let mut command = fairly(interpreter(python));
                command.args([library, &rayon::current_num_threads().to_string()]);
                self.workers.insert(library.clone(), Worker::start(library, command)?);
            }
        }
        let names = [LOOP].into_iter().chain(libraries.iter().map(String::as_str));
        Field::new(names.map(|name| &self.workers[name]).collect(), operation, inputs)
    }

    /// What the results of `runs` runs so far were measured on.
    pub(crate) fn setup(&self, runs: usize) -> Setup {
        let libraries = self.workers.iter().filter(|(name, _)| *name != LOOP);
        let versions = libraries.map(|(name, worker)| (name.clone(), worker.version.clone()));
        let threads = rayon::current_num_threads();
        Setup { cpu: cpu(), threads, runs, versions: versions.collect() }
    }
}

fn interpreter(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.arg(format!("{HOME}/peers/worker.py"));
    command
}

fn fairly(mut command: Command) -> Command {
    let threads = rayon::current_num_threads().to_string();
    command.envs(THREAD_COUNTS.map(|name| (name, &threads))).envs(KEEP_MEMORY).envs(QUIET);
    for name in HANDICAPS {
        command.env_remove(name);
    }
    command
}
