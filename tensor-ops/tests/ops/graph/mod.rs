//! Graphs and sessions.

mod building;
mod feeding;
mod nodes;
mod random;
mod variables;
mod worked_examples;

use std::fmt::Debug;

use tensor_ops::graph::{Graph, Session};
use tensor_ops::{ErrorKind, Result, Sequential};

fn session(graph: Graph) -> Session {
    Session::new(graph, Sequential).unwrap()
}

#[track_caller]
fn assert_error(result: Result<impl Debug>, kind: ErrorKind, message: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}
