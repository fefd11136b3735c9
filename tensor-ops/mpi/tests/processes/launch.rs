//! Running a test as an MPI job on this machine: the test program starts itself under `mpirun`.

use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use tempfile::TempDir;
use tensor_mpi::World;
use tensor_ops::Result;

/// Tell a process which part of its test to play, and where the test's files are.
const ROLE: &str = "TENSOR_TEST_ROLE";
const FOLDER: &str = "TENSOR_TEST_FOLDER";
/// What each rank prints first, which shows that it found its test.
const GREETING: &str = "a rank has started";
/// A job that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug)]
pub enum Transport {
    SharedMemory,
    Tcp,
}

pub const TRANSPORTS: [Transport; 2] = [Transport::SharedMemory, Transport::Tcp];

pub struct Launcher {
    folder: TempDir,
}

/// How a job ended.
#[derive(Debug)]
pub struct Ending {
    pub succeeded: bool,
    pub output: String,
}

impl Launcher {
    /// In a rank, it runs `rank` with the job's role and folder, and exits as `main` would. So only the
    /// process that `cargo test` started gets past it.
    pub fn new(rank: impl FnOnce(World, &str, &Path) -> Result<()>) -> Self {
        let (Ok(role), Some(folder)) = (env::var(ROLE), env::var_os(FOLDER)) else {
            return Self { folder: tempfile::tempdir().unwrap() };
        };
        eprintln!("{GREETING}");
        let result = rank(World::init().unwrap(), &role, &PathBuf::from(folder));
        let failed = result.inspect_err(|error| eprintln!("Error: {error:?}")).is_err();
        std::process::exit(failed.into())
    }

    #[track_caller]
    pub fn succeeds(&self, ranks: usize, transport: Transport, role: &str) {
        let Ending { succeeded, output } = self.run(ranks, transport, role);
        assert!(succeeded, "`{role}` on {ranks} ranks over {transport:?}:\n{output}");
    }

    /// Fails unless the job ends by itself, in failure, and has printed all these `words`.
    #[track_caller]
    pub fn fails(&self, ranks: usize, transport: Transport, role: &str, words: &[&str]) {
        let Ending { succeeded, output } = self.run(ranks, transport, role);
        let is_explained = words.iter().all(|word| output.contains(word));
        assert!(
            !succeeded && is_explained,
            "`{role}` on {ranks} ranks over {transport:?}:\n{output}"
        );
    }

    fn run(&self, ranks: usize, transport: Transport, role: &str) -> Ending {
        let test = thread::current().name().expect("a test's thread has its name").to_owned();
        let mut command = mpirun(ranks, transport);
        command.arg(env::current_exe().unwrap()).args(["--exact", &test, "--nocapture", "--quiet"]);
        let ending = finish(command.env(ROLE, role).env(FOLDER, self.folder.path()));
        assert_eq!(ending.output.matches(GREETING).count(), ranks, "{}", ending.output);
        ending
    }
}

/// An `mpirun` that stays on this machine, and needs no core for each rank.
pub fn mpirun(ranks: usize, transport: Transport) -> Command {
    let transports = match transport {
        Transport::SharedMemory => "self,vader",
        Transport::Tcp => "self,tcp",
    };
    let mut command = Command::new("mpirun");
    command.args([
        "-n",
        &ranks.to_string(),
        "--oversubscribe",
        "--allow-run-as-root",
        "--bind-to",
        "none",
    ]);
    for [name, value] in [
        ["pml", "ob1"],
        ["btl", transports],
        ["btl_tcp_if_include", "lo"],
        ["oob_tcp_if_include", "lo"],
        ["mpi_yield_when_idle", "1"],
        ["odls_base_sigkill_timeout", "0"],
    ] {
        command.args(["--mca", name, value]);
    }
    command
}

/// Runs a job to its end, and panics if it hangs.
pub fn finish(command: &mut Command) -> Ending {
    // Ranks that wait use their cores, so several jobs at once would only slow each other.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (mut log, start) = (tempfile::tempfile().unwrap(), Instant::now());
    command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap());
    let mut job = command.spawn().expect("`mpirun` must be installed");
    while job.try_wait().unwrap().is_none() && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(10));
    }
    let has_hung = job.try_wait().unwrap().is_none();
    if has_hung {
        // On this signal `mpirun` ends its ranks too.
        signal("TERM", job.id());
    }
    let (succeeded, mut output) = (job.wait().unwrap().success(), String::new());
    log.rewind().and_then(|()| log.read_to_string(&mut output)).unwrap();
    assert!(!has_hung, "the job hung:\n{output}");
    Ending { succeeded, output }
}

pub fn signal(name: &str, process: u32) {
    let sent = Command::new("sh").args(["-c", &format!("kill -s {name} {process}")]).status();
    assert!(sent.unwrap().success());
}
