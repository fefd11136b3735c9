//! The formats. Each is a [`Source`], which [`open()`] lists, and most a [`Sink`], which [`create`] does.

mod abreast;
#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod catalog;
#[cfg(feature = "csv")]
mod csv;
mod deferred;
pub(crate) mod folder;
mod format;
mod hints;
#[cfg(feature = "json")]
mod json;
#[cfg(any(feature = "numpy", feature = "safetensors"))]
mod members;
#[cfg(feature = "numpy")]
mod numpy;
mod open;
#[cfg(any(feature = "numpy", feature = "safetensors"))]
mod raw;
#[cfg(feature = "safetensors")]
mod safetensors;
mod sink;
mod source;
pub(crate) mod tables;
#[cfg(any(feature = "json", feature = "csv", feature = "vectors"))]
mod text;
pub(crate) mod tsr;
#[cfg(feature = "vectors")]
mod vectors;

use tensor_core::{Error, Result};

pub(crate) use catalog::Catalog;
pub use catalog::{Column, Unreadable};
pub use format::Format;
pub(crate) use hints::{Hints, Name};
#[cfg(feature = "json")]
pub use json::write_json_lines;
#[cfg(feature = "json")]
pub(crate) use json::write_json_objects;
pub(crate) use open::{Opened, Opener, open};
pub(crate) use sink::{Output, Sink, Written};
pub(crate) use source::{Cursor, OnNull, Pick, Request, Source, Span};

use crate::io::unsupported;

pub(crate) fn create(format: Format, output: Output) -> Result<Box<dyn Sink + Send>> {
    Ok(match format {
        Format::Tsr => Box::new(tsr::TsrSink::create(output)?),
        #[cfg(feature = "numpy")]
        Format::Npy => Box::new(numpy::npy::create(output)),
        #[cfg(feature = "numpy")]
        Format::Npz => Box::new(numpy::npz::create(output)),
        #[cfg(feature = "safetensors")]
        Format::Safetensors => Box::new(safetensors::create(output)),
        #[cfg(feature = "arrow")]
        Format::Arrow | Format::ArrowStream => {
            Box::new(arrow::ipc::create(output, format == Format::ArrowStream))
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Box::new(arrow::parquet::create(output)),
        #[cfg(feature = "json")]
        Format::Json | Format::JsonLines => {
            Box::new(json::create(output, format == Format::JsonLines))
        }
        _ if matches!(format.feature(), "csv" | "vectors") => {
            return Err(unsupported(format_args!("{format} is read, but not written")));
        }
        _ => return Err(not_built(format)),
    })
}

fn not_built(format: Format) -> Error {
    unsupported(format_args!("{format} needs the `{}` feature of tensor-serde", format.feature()))
}
