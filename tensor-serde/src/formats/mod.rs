//! The formats. Each is a [`Source`] and a [`Sink`], and is listed in [`open`] and [`create`].

mod format;
mod sink;
mod source;
pub(crate) mod tsr;

use tensor_core::{Error, Result};

pub use format::Format;
pub(crate) use sink::{Output, Sink};
pub use source::Nulls;
pub(crate) use source::{Catalog, Chunks, Request, Source};

use crate::io::{Input, unsupported};

/// Opens `input` by its content. `named` is what its extension says, which settles only what the
/// content cannot: whether a lone JSON value is a document or a line.
pub(crate) fn open(
    input: Input<'static>,
    named: Option<Format>,
) -> Result<(Format, Box<dyn Source>)> {
    let format = match (input.len(), named) {
        (0, Some(Format::JsonLines)) => Format::Json,
        _ => Format::detect(&input)?,
    };
    let source: Box<dyn Source> = match format {
        Format::Tsr => Box::new(tsr::TsrSource::open(input)?),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => return Err(not_built(format)),
    };
    Ok((format, source))
}

pub(crate) fn create(format: Format, output: Output) -> Result<Box<dyn Sink>> {
    Ok(match format {
        Format::Tsr => Box::new(tsr::TsrSink::create(output)?),
        #[allow(unreachable_patterns, reason = "it is reached when a feature is off")]
        _ => return Err(not_built(format)),
    })
}

fn not_built(format: Format) -> Error {
    unsupported(format_args!("{format} needs the `{}` feature of tensor-serde", format.feature()))
}
