//! Telling the formats apart.

use std::fmt;
use std::path::Path;

use super::tsr;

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
    /// A table as text, such as `.csv` or `.tsv`. It is only read. Feature `csv`.
    Csv,
    /// GloVe's, word2vec's or fastText's text: `keys` and their `vectors`, one of each a line. It is
    /// only read. Feature `vectors`.
    WordVectors,
    /// word2vec's binary form of the same. It is only read. Feature `vectors`.
    BinaryWordVectors,
    /// `.fvecs`: rows of `f32`, each after its length. It is only read. Feature `vectors`.
    Fvecs,
    /// `.ivecs`: the same with `i32`.
    Ivecs,
    /// `.bvecs`: the same with `u8`.
    Bvecs,
}

impl Format {
    /// The format that is written to a `path` with this extension, in upper or lower case.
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

    /// The format whose signature a file starts with.
    pub(super) fn signed(head: &[u8]) -> Option<Self> {
        Some(match head {
            head if head.starts_with(&tsr::MAGIC[..4]) => Self::Tsr,
            // Before the short signatures, any of which a header's length could spell.
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Self::Safetensors,
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Npz,
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Self::Arrow,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::ArrowStream,
            // A table's header can start with these letters, but does not end there.
            [b'P', b'A', b'R', b'1' | b'E', rest @ ..] if !is_printable(rest) => Self::Parquet,
            _ => return None,
        })
    }

    /// Whether it holds columns of lists, which often do not say that their lengths are equal.
    pub(crate) fn is_columnar(self) -> bool {
        matches!(self, Self::Arrow | Self::ArrowStream | Self::Parquet | Self::BinaryWordVectors)
            || self.is_text()
    }

    /// Whether it is text, which declares no types.
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Json | Self::JsonLines | Self::Csv | Self::WordVectors)
    }

    pub(super) fn is_vecs(self) -> bool {
        matches!(self, Self::Fvecs | Self::Ivecs | Self::Bvecs)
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
            Self::Csv => "csv",
            Self::WordVectors | Self::BinaryWordVectors => "vectors",
            Self::Fvecs | Self::Ivecs | Self::Bvecs => "vectors",
        }
    }
}

/// Whether there are bytes, and none of them is a control character other than white space.
pub(super) fn is_printable(bytes: &[u8]) -> bool {
    !bytes.is_empty() && bytes.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace())
}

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
            Self::Csv => "CSV",
            Self::WordVectors => "word vectors",
            Self::BinaryWordVectors => "binary word vectors",
            Self::Fvecs => ".fvecs",
            Self::Ivecs => ".ivecs",
            Self::Bvecs => ".bvecs",
        })
    }
}
