//! A peer's process. `peers/worker.py` and `peers/loops` are the other end, and describe the messages.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread;
use std::time::Duration;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tensor_core::{AnyTensor, DType, Tensor};

use crate::contender::{Answer, Contender};
use crate::error::{Context, Result};
use crate::inputs::Inputs;

/// Longer than our own threads stay awake after a call.
const FALL_ASLEEP: Duration = Duration::from_millis(2);

/// A running library, or the loops. It replies only once its threads have gone to sleep.
pub(super) struct Worker {
    name: String,
    pub(super) version: String,
    pipe: RefCell<Pipe>,
}

impl Worker {
    pub(super) fn start(name: &str, mut command: Command) -> Result<Self> {
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.context(command.get_program().display())?;
        let replies = BufReader::new(child.stdout.take().expect("the output is piped"));
        let mut pipe = Pipe { child, replies };
        let version = pipe.receive().context(name)?;
        Ok(Self { name: name.into(), version, pipe: RefCell::new(pipe) })
    }

    /// Sends the inputs, and returns each way that the worker has to run `operation`.
    pub(super) fn prepare(&self, operation: &str, inputs: &Inputs) -> Result<Vec<Peer<'_>>> {
        let tensors = Vec::from_iter(inputs.iter().map(|(name, tensor)| {
            json!({"name": name, "dtype": tensor.dtype().name(), "shape": tensor.shape()})
        }));
        let settings = Value::from_iter(inputs.settings.iter());
        let request = json!({"request": "prepare", "operation": operation, "settings": settings, "tensors": tensors});
        let bytes = Vec::from_iter(inputs.iter().map(|(_, tensor)| tensor.as_bytes()));
        let forms: Vec<String> = self.ask(&request, &bytes)?;
        let peer =
            |(number, form)| Peer { name: format!("{} ({form})", self.name), worker: self, number };
        Ok(forms.into_iter().enumerate().map(peer).collect())
    }

    /// Frees what `prepare` set up.
    pub(super) fn release(&self) -> Result<()> {
        self.ask(&json!({"request": "release"}), &[])
    }

    fn ask<T: DeserializeOwned>(&self, request: &Value, bytes: &[&[u8]]) -> Result<T> {
        let mut pipe = self.pipe.borrow_mut();
        pipe.send(request, bytes).and_then(|()| pipe.receive()).context(&self.name)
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
pub(super) struct Peer<'a> {
    pub(super) name: String,
    worker: &'a Worker,
    number: usize,
}

impl Peer<'_> {
    /// Its answer and how long that took, or why it has none. The outer error is the process's.
    pub(super) fn first_call(&self) -> Result<Result<(Answer, Duration)>> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Reply {
            Answer { tensors: Vec<Layout>, seconds: f64 },
            Failure { error: String },
        }
        match self.worker.ask(&json!({"request": "answer", "peer": self.number}), &[])? {
            Reply::Failure { error } => Ok(Err(error.into())),
            Reply::Answer { tensors, seconds } => {
                let mut pipe = self.worker.pipe.borrow_mut();
                let answer = tensors.iter().map(|layout| pipe.receive_tensor(layout));
                Ok(Ok((answer.collect::<Result<_>>()?, Duration::from_secs_f64(seconds))))
            }
        }
    }
}

impl Contender for Peer<'_> {
    fn answer(&mut self) -> Result<Answer> {
        Ok(self.first_call()??.0)
    }

    fn time(&mut self, budget: Duration) -> Result<Vec<Duration>> {
        thread::sleep(FALL_ASLEEP);
        let request =
            json!({"request": "time", "peer": self.number, "seconds": budget.as_secs_f64()});
        let seconds: Vec<f64> = self.worker.ask(&request, &[])?;
        Ok(seconds.into_iter().map(Duration::from_secs_f64).collect())
    }
}
