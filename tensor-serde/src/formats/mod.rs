//! The formats. Each is a [`Source`] and a [`Sink`], and is listed in [`open`] and [`create`].

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod catalog;
mod deferred;
mod format;
#[cfg(feature = "json")]
mod json;
#[cfg(any(feature = "numpy", feature = "safetensors"))]
mod members;
#[cfg(feature = "numpy")]
mod numpy;
#[cfg(any(feature = "numpy", feature = "safetensors"))]
mod raw;
#[cfg(feature = "safetensors")]
mod safetensors;
mod sink;
mod source;
pub(crate) mod tsr;

use std::sync::Arc;

use tensor_core::{Backend, Error, Result};

pub(crate) use catalog::Catalog;
pub use catalog::{Column, Unreadable};
pub use format::Format;
#[cfg(feature = "json")]
pub use json::write_json_lines;
pub(crate) use sink::{Output, Sink, Written};
pub use source::Nulls;
pub(crate) use source::{Cursor, Pick, Request, Source, Span};

use crate::io::{Input, unsupported};

/// Opens `input` by its content. `named` is what its extension says, which settles only what the
/// content cannot: whether a lone JSON value is a document or a line.
pub(crate) fn open(
    #[cfg_attr(not(feature = "json"), expect(unused_variables))] backend: &dyn Backend,
    input: Input<'static>,
    named: Option<Format>,
) -> Result<(Format, Arc<dyn Source>)> {
    let format = match (input.len(), named) {
        (0, Some(Format::JsonLines)) => Format::Json,
        _ => Format::detect(&input)?,
    };
    let source: Arc<dyn Source> = match format {
        Format::Tsr => Arc::new(tsr::TsrSource::open(input)?),
        #[cfg(feature = "numpy")]
        Format::Npy => Arc::new(numpy::npy::open(input)?),
        #[cfg(feature = "numpy")]
        Format::Npz => Arc::new(numpy::npz::open(input)?),
        #[cfg(feature = "safetensors")]
        Format::Safetensors => Arc::new(safetensors::open(input)?),
        #[cfg(feature = "arrow")]
        Format::Arrow | Format::ArrowStream => {
            Arc::new(arrow::ipc::open(input, format == Format::ArrowStream)?)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Arc::new(arrow::parquet::open(input)?),
        #[cfg(feature = "json")]
        Format::Json => {
            let (format, source) = json::open(backend, input, named == Some(Format::JsonLines))?;
            return Ok((format, Arc::new(source)));
        }
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => return Err(not_built(format)),
    };
    Ok((format, source))
}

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
            arrow::ipc::create(output, format == Format::ArrowStream)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Box::new(arrow::parquet::create(output)),
        #[cfg(feature = "json")]
        Format::Json | Format::JsonLines => {
            Box::new(json::create(output, format == Format::JsonLines))
        }
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => return Err(not_built(format)),
    })
}

fn not_built(format: Format) -> Error {
    unsupported(format_args!("{format} needs the `{}` feature of tensor-serde", format.feature()))
}
