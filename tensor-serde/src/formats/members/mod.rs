//! Ragged tensors in formats that hold only named dense ones: `.npz` and safetensors.
//!
//! A ragged tensor `ids` is the members `ids.values`, `ids.row_splits`, and for each further ragged
//! dimension `ids.row_splits_1` and so on, outermost first. One without a name has no prefix.

mod read;
mod write;

pub(super) use read::Grouped;
pub(super) use write::{Archive, Content, Member, MemberSink};

use crate::data::DEFAULT_NAME;

const VALUES: &str = "values";

fn prefix_of(tensor: &str) -> String {
    if tensor == DEFAULT_NAME { String::new() } else { format!("{tensor}.") }
}

fn splits_name(prefix: &str, depth: usize) -> String {
    match depth {
        0 => format!("{prefix}row_splits"),
        _ => format!("{prefix}row_splits_{depth}"),
    }
}
