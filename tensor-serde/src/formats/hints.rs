//! What is known of a file beside its content.

use std::path::Path;

use super::format::Format;

/// What the caller has said. [`Open`](crate::Open) explains each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hints {
    pub format: Option<Format>,
    pub header: Option<bool>,
    pub names: Option<Vec<String>>,
    pub separator: Option<u8>,
    pub quotes: Option<bool>,
    pub skip_lines: Option<usize>,
    pub decimal_comma: Option<bool>,
}

impl Hints {
    /// Whether the caller has spoken of a table.
    pub(super) fn describe_a_table(&self) -> bool {
        let Self { header, names, separator, skip_lines, .. } = self;
        header.is_some() || names.is_some() || separator.is_some() || skip_lines.is_some()
    }
}

/// What a file's name says.
#[derive(Clone, Copy, Default)]
pub(crate) struct Name {
    pub format: Option<Format>,
    /// Whether it ends in `.txt`, so that it may be no more than lines of text.
    pub is_txt: bool,
    /// Whether one line of JSON is a row, because there could as well have been two.
    pub one_line_is_a_row: bool,
}

impl Name {
    pub const PIPE: Self = Self { format: None, is_txt: false, one_line_is_a_row: true };

    pub fn of(path: &Path) -> Self {
        let plain = uncompressed(path);
        let extension = plain.extension().unwrap_or_default().to_ascii_lowercase();
        let format = Format::from_path(plain).or(match extension.as_encoded_bytes() {
            b"csv" | b"tsv" | b"tab" => Some(Format::Csv),
            b"fvecs" => Some(Format::Fvecs),
            b"ivecs" => Some(Format::Ivecs),
            b"bvecs" => Some(Format::Bvecs),
            _ => None,
        });
        // Spark gives its parts of JSON Lines the extension `.json`.
        let is_part = plain.as_os_str().as_encoded_bytes().starts_with(b"part-");
        let is_pipe = format.is_none() && !path.is_file();
        Self { format, is_txt: extension == "txt", one_line_is_a_row: is_part || is_pipe }
    }
}

/// The name of the file at `path`, without the extension of its compression.
pub(super) fn uncompressed(path: &Path) -> &Path {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_compressed = matches!(extension.as_encoded_bytes(), b"gz" | b"gzip" | b"zst" | b"zstd");
    Path::new(if is_compressed { path.file_stem() } else { path.file_name() }.unwrap_or_default())
}
