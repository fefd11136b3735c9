//! Telling the formats apart.

use std::fmt;
use std::path::Path;

use tensor_core::Result;

use super::tsr;
use crate::io::{Input, corrupt};

/// A file format. All but [`Tsr`](Self::Tsr) need a Cargo feature; without it, reading or writing
/// one is an error that names the feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// This crate's own format, `.tsr`: any number of tensors of any kind, all under checksums.
    Tsr,
    /// NumPy's `.npy`: one dense tensor. Feature `numpy`.
    Npy,
    /// NumPy's `.npz`. A ragged tensor is the members `values` and `row_splits`. Feature `numpy`.
    Npz,
    /// `.safetensors`, with ragged tensors as in [`Npz`](Self::Npz). Feature `safetensors`.
    Safetensors,
    /// An Arrow IPC file: `.arrow`, `.feather` or `.ipc`. Feature `arrow`.
    Arrow,
    /// An Arrow IPC stream, `.arrows`. Feature `arrow`.
    ArrowStream,
    /// `.parquet` or `.pq`. Feature `parquet`.
    Parquet,
    /// `.json`: one document that lists the rows. Feature `json`.
    Json,
    /// `.jsonl` or `.ndjson`: a row a line. Feature `json`.
    JsonLines,
}

impl Format {
    /// The format that the extension of `path` stands for, in upper or lower case.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        Some(match path.as_ref().extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "tsr" => Self::Tsr,
            "npy" => Self::Npy,
            "npz" => Self::Npz,
            "safetensors" => Self::Safetensors,
            "arrow" | "feather" | "ipc" => Self::Arrow,
            "arrows" => Self::ArrowStream,
            "parquet" | "pq" => Self::Parquet,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            _ => return None,
        })
    }

    /// The format that the content shows. Both forms of JSON give [`Json`](Self::Json).
    pub(crate) fn detect(input: &Input<'_>) -> Result<Self> {
        let head = input.bytes_at(0, input.len().min(16))?;
        let is_text =
            |byte: &u8| byte.is_ascii_whitespace() || b"[{-0123456789NItfn".contains(byte);
        Ok(match head.as_slice() {
            head if head.starts_with(&tsr::MAGIC[..4]) => Self::Tsr,
            // Before the short signatures, any of which a header's length could spell.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Npz,
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] => Self::Arrow,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::ArrowStream,
            [b'P', b'A', b'R', b'1' | b'E', ..] => Self::Parquet,
            [0xef, 0xbb, 0xbf, ..] | [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Self::Json,
            [0, first, ..] | [first, ..] if is_text(first) => Self::Json,
            [] => return Err(corrupt("the file is empty")),
            [0x1f, 0x8b, ..] => return Err(corrupt("the file is gzipped: decompress it first")),
            head => {
                let head = head.escape_ascii();
                return Err(corrupt(format!("the file starts with `{head}`, {UNKNOWN}")));
            }
        })
    }

    /// Whether it holds columns of lists, which often do not say that their lengths are equal.
    pub(crate) fn is_columnar(self) -> bool {
        !matches!(self, Self::Tsr | Self::Npy | Self::Npz | Self::Safetensors)
    }

    /// The Cargo feature that reads and writes it, if it needs one.
    pub(super) fn feature(self) -> &'static str {
        match self {
            Self::Tsr => "",
            Self::Npy | Self::Npz => "numpy",
            Self::Safetensors => "safetensors",
            Self::Arrow | Self::ArrowStream => "arrow",
            Self::Parquet => "parquet",
            Self::Json | Self::JsonLines => "json",
        }
    }
}

const UNKNOWN: &str = "unlike .tsr, NumPy, safetensors, Arrow, Parquet or JSON: it is damaged, \
                       or in another format";

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tsr => ".tsr",
            Self::Npy => "NumPy .npy",
            Self::Npz => "NumPy .npz",
            Self::Safetensors => "safetensors",
            Self::Arrow => "Arrow IPC file",
            Self::ArrowStream => "Arrow IPC stream",
            Self::Parquet => "Parquet",
            Self::Json => "JSON",
            Self::JsonLines => "JSON Lines",
        })
    }
}
