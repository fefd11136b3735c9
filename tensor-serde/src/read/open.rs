//! How a file is opened.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use tensor_core::{Backend, Result};

use super::reader::Reader;
use crate::formats::{self, Format, Hints, Name, Opener, folder, tables};
use crate::io::Input;

/// [`Reader::open`] with options, for what a file's content leaves open. Most are for CSV, and other
/// formats ignore those. In a folder they hold for every part.
///
/// ```
/// # #[cfg(feature = "csv")] {
/// use tensor_serde::{Open, Sequential, Tensor};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("prices.csv");
/// std::fs::write(&path, "tea;2,5\ncake;4").unwrap();
/// let options = Open::new().column_names(["item", "price"]).decimal_comma(true);
/// assert_eq!(options.run(&Sequential, &path)?.get::<Tensor<f32>>("price")?, [2.5, 4.0]);
/// # }
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Open(Hints);

impl Open {
    /// The defaults: all is found from the content, and what it cannot settle is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// The format of a file that has no signature: which text it is, or which vectors. For JSON it
    /// settles whether a lone value is a document or one line.
    pub fn format(mut self, format: Format) -> Self {
        self.0.format = Some(format);
        self
    }

    /// Whether the first row of a table names its columns. If not, they are `column_1` and so on.
    pub fn header(mut self, header: bool) -> Self {
        self.0.header = Some(header);
        self
    }

    /// Names for all of a table's columns. The first row is then data, unless there is said to be a
    /// [`header`](Self::header).
    pub fn column_names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.names = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// The ASCII character between a table's cells. With `b'\n'`, each line is one cell.
    pub fn separator(mut self, separator: u8) -> Self {
        self.0.separator = Some(separator);
        self
    }

    /// Whether a cell may be in double quotes. If not, they are characters like any other.
    pub fn quotes(mut self, quotes: bool) -> Self {
        self.0.quotes = Some(quotes);
        self
    }

    /// How many lines precede a table's header, or its first row.
    pub fn skip_lines(mut self, lines: usize) -> Self {
        self.0.skip_lines = Some(lines);
        self
    }

    /// Whether a table writes `1.234,5` or `1,234.5`. Once that is said, digits may be in groups.
    pub fn decimal_comma(mut self, decimal_comma: bool) -> Self {
        self.0.decimal_comma = Some(decimal_comma);
        self
    }

    /// Opens a file or a folder.
    ///
    /// # Errors
    ///
    /// As for [`Reader::open`], and if the options do not fit the file.
    pub fn run(&self, backend: &dyn Backend, path: impl AsRef<Path>) -> Result<Reader> {
        self.run_with_progress(backend, path, |_, _| {})
    }

    /// [`run`](Self::run), which tells `progress` after each part of a folder how many are open, and
    /// how many there are. Shared with `tensorfile`, and not part of the API.
    #[doc(hidden)]
    pub fn run_with_progress(
        &self,
        backend: &dyn Backend,
        path: impl AsRef<Path>,
        progress: impl Fn(usize, usize) + Sync,
    ) -> Result<Reader> {
        self.path(backend, path.as_ref(), Arc::new(Input::open), &progress)
    }

    /// Opens all that a pipe or the like gives, which goes to a temporary file first. One line of
    /// JSON is one row, as each of two would be.
    ///
    /// ```
    /// use tensor_serde::{Open, Sequential, to_bytes};
    ///
    /// let bytes = to_bytes([1, 2, 3])?;
    /// assert_eq!(Open::new().read(&Sequential, bytes.as_slice())?.only_entry()?.nrows(), 3);
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and if `stream` fails.
    pub fn read(&self, backend: &dyn Backend, mut stream: impl Read) -> Result<Reader> {
        let input = Input::spool(&mut stream);
        Reader::new(
            None,
            input.and_then(|input| formats::open(backend, input, Name::PIPE, &self.0)),
        )
    }

    pub(super) fn bytes(&self, backend: &dyn Backend, bytes: Vec<u8>) -> Result<Reader> {
        let input = Input::Owned(bytes.into());
        Reader::new(None, formats::open(backend, input, Name::default(), &self.0))
    }

    pub(super) fn path(
        &self,
        backend: &dyn Backend,
        path: &Path,
        opener: Opener,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Reader> {
        let opened = match folder::stands_for_parts(path) {
            true if tables::is_table_folder(path) => tables::open(path, &opener),
            true => folder::open(backend, path, opener, &self.0, progress),
            false => opener(path)
                .and_then(|input| formats::open(backend, input, Name::of(path), &self.0)),
        };
        Reader::new(Some(path), opened)
    }
}
