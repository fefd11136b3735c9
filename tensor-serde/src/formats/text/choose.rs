//! Telling the formats of text apart.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tensor_core::{Backend, Result};

use super::blocks::Text;
use super::index::Mark;
use crate::formats::format::Format;
use crate::formats::hints::{Hints, Name};
use crate::formats::open::Opened;
use crate::io::{Input, Stream};

/// Opens a file that has no signature, unless it is none of the formats that are built in.
#[cfg_attr(not(feature = "cli"), allow(unused_variables))]
pub fn open(
    backend: &dyn Backend,
    input: Input<'static>,
    name: Name,
    hints: &Hints,
) -> Result<Option<Opened>> {
    let (text, offset) = utf8(input)?;
    let start = Mark { offset, line: 1, row: 0 };
    let opened = |(format, blocks)| -> Option<Opened> { Some((format, Arc::new(Text(blocks)))) };
    let is_json = matches!(name.format, Some(Format::Json | Format::JsonLines));
    let is_table =
        !is_json && hints.format.map_or(hints.describe_a_table(), |said| said == Format::Csv);

    #[cfg(feature = "json")]
    if is_json || !is_table && hints.format.is_none() {
        let head = text.head(offset, 4096)?;
        let first = head.as_slice().trim_ascii_start().first().copied().unwrap_or(b'[');
        let has_brackets = matches!(first, b'[' | b'{');
        let may_be_a_table =
            cfg!(feature = "csv") && (name.is_txt || name.format == Some(Format::Csv));
        if is_json || has_brackets || !may_be_a_table && starts_json(first) {
            let is_certain = is_json || has_brackets && !may_be_a_table || !cfg!(feature = "csv");
            match crate::formats::json::open(backend, text.clone(), start, name, hints) {
                Err(error) if !is_certain && error.kind() == tensor_core::ErrorKind::Corrupt => {}
                json => return json.map(opened),
            }
        }
    }
    #[cfg(feature = "vectors")]
    if !is_json && !is_table && name.format != Some(Format::Csv) {
        let words = crate::formats::vectors::words::open(&text, start, hints.format)?;
        if let Some(words) = words {
            return Ok(opened(words));
        }
    }
    #[cfg(feature = "csv")]
    if name.format.is_none_or(|format| format == Format::Csv) || is_table {
        let name = if is_table { Name { format: Some(Format::Csv), ..name } } else { name };
        let table = crate::formats::csv::open(backend, text, start, name, hints)?;
        return Ok(table.and_then(|table| opened((Format::Csv, table))));
    }
    Ok(None)
}

fn starts_json(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b"[{\"-0123456789NItfn".contains(&byte)
}

/// The text, and where it starts after any byte-order mark. JSON starts with ASCII, so its UTF-16
/// shows even without one.
fn utf8(input: Input<'static>) -> Result<(Input<'static>, u64)> {
    let head = input.head(0, 3)?;
    let encoding = match (Encoding::for_bom(head.as_slice()), head.as_slice()) {
        (Some((encoding, len)), _) if encoding == UTF_8 => return Ok((input, len as u64)),
        (Some((encoding, _)), _) => encoding,
        (None, &[first, 0, ..]) if starts_json(first) => UTF_16LE,
        (None, &[0, first, ..]) if starts_json(first) => UTF_16BE,
        (None, _) => return Ok((input, 0)),
    };
    let bytes = Stream::new(&input, 0);
    Ok((
        input
            .decoded(&mut DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(bytes))?,
        0,
    ))
}
