//! The Python peers. Each library runs in a process of its own; `peers/worker.py` is the other end.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tensor_core::{AnyTensor, DType, Tensor};

use crate::contender::{Answer, Contender};
use crate::error::{Context, Result};
use crate::inputs::Inputs;
use crate::workloads::Library;

const WORKER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/worker.py");
const THREAD_COUNTS: [&str; 5] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
];
/// These can hold OpenBLAS to the kernels of an older CPU.
const HANDICAPS: [&str; 2] = ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"];

/// A running library. It replies only once its threads have gone to sleep.
pub(super) struct Worker {
    pub(super) library: Library,
    pub(super) version: String,
    pipe: RefCell<Pipe>,
}

impl Worker {
    pub(super) fn start(python: &Path, library: Library, threads: usize) -> Result<Self> {
        let mut command = Command::new(python);
        command.args([WORKER, library.module(), &threads.to_string()]);
        command.envs(THREAD_COUNTS.map(|name| (name, threads.to_string())));
        command.env("TF_CPP_MIN_LOG_LEVEL", "2").env("CUDA_VISIBLE_DEVICES", "");
        for name in HANDICAPS {
            command.env_remove(name);
        }
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.context(python.display())?;
        let replies = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut pipe = Pipe { child, replies };
        let version = pipe.receive().context(library.module())?;
        Ok(Self { library, version, pipe: RefCell::new(pipe) })
    }

    /// Sends the inputs, and returns each way that the library has to run `operation`, by name.
    pub(super) fn prepare(
        &self,
        operation: &str,
        inputs: &Inputs,
        folder: &Path,
    ) -> Result<Vec<(String, PythonPeer<'_>)>> {
        let tensors = Vec::from_iter(inputs.iter().map(|(name, tensor)| {
            json!({"name": name, "dtype": tensor.dtype().name(), "shape": tensor.shape()})
        }));
        let folder = folder.to_string_lossy();
        let request = json!({"request": "prepare", "operation": operation, "tensors": tensors, "folder": folder});
        let bytes = Vec::from_iter(inputs.iter().map(|(_, tensor)| tensor.as_bytes()));
        let forms: Vec<String> = self.ask(&request, &bytes)?;
        let peer = |(number, form)| {
            (format!("{} ({form})", self.library.module()), PythonPeer { worker: self, number })
        };
        Ok(forms.into_iter().enumerate().map(peer).collect())
    }

    /// Frees what `prepare` set up.
    pub(super) fn release(&self) -> Result<()> {
        self.ask(&json!({"request": "release"}), &[])
    }

    fn ask<T: DeserializeOwned>(&self, request: &Value, bytes: &[&[u8]]) -> Result<T> {
        let mut pipe = self.pipe.borrow_mut();
        pipe.send(request, bytes).and_then(|()| pipe.receive()).context(self.library.module())
    }
}

struct Pipe {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Pipe {
    fn send(&mut self, request: &Value, bytes: &[&[u8]]) -> Result<()> {
        let requests = self.child.stdin.as_mut().expect("the input is piped");
        requests.write_all(format!("{request}\n").as_bytes())?;
        Ok(bytes.iter().try_for_each(|bytes| requests.write_all(bytes))?)
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        if self.replies.read_line(&mut line)? == 0 {
            return Err(format!("its process ended early ({})", self.child.wait()?).into());
        }
        Ok(serde_json::from_str(&line)?)
    }

    fn receive_tensor(&mut self, layout: &Layout) -> Result<AnyTensor> {
        let dtype: DType = layout.dtype.parse()?;
        let mut bytes = Tensor::zeros([layout.shape.iter().product::<usize>() * dtype.size()])?;
        self.replies.read_exact(bytes.as_mut_slice()?)?;
        Ok(AnyTensor::from_bytes(bytes, dtype, &layout.shape)?)
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        // It has nothing to save, and either call fails only if it has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Deserialize)]
struct Layout {
    dtype: String,
    shape: Vec<usize>,
}

/// One of the ways that a worker has prepared.
pub(super) struct PythonPeer<'a> {
    worker: &'a Worker,
    number: usize,
}

impl Contender for PythonPeer<'_> {
    fn answer(&mut self) -> Result<Answer> {
        #[derive(Deserialize)]
        struct Reply {
            tensors: Vec<Layout>,
        }
        let reply: Reply =
            self.worker.ask(&json!({"request": "answer", "peer": self.number}), &[])?;
        let mut pipe = self.worker.pipe.borrow_mut();
        reply.tensors.iter().map(|layout| pipe.receive_tensor(layout)).collect()
    }

    fn time(&mut self, budget: Duration) -> Result<Vec<Duration>> {
        let request =
            json!({"request": "time", "peer": self.number, "seconds": budget.as_secs_f64()});
        let seconds: Vec<f64> = self.worker.ask(&request, &[])?;
        Ok(seconds.into_iter().map(Duration::from_secs_f64).collect())
    }
}
