//! The same rows of several columns.

use std::fmt;
use std::sync::Arc;

use tensor_core::kernel::operation;
use tensor_core::{Error, ErrorKind, Result, Sequential};

use crate::data::{Loadable, Saveable, Stored};
use crate::formats::Format;
use crate::read::column::Wanted;

/// The same rows of several columns, as [`LoadRecords`](crate::LoadRecords) reads them.
///
/// The columns may share memory with neighbouring batches, so call `make_unique()` on one before you
/// change it, or keep it for long.
///
/// ```
/// # #[cfg(feature = "csv")] {
/// use tensor_serde::{LoadRecords, Reader, Sequential, StringTensor, Tensor};
///
/// let data = Reader::from_vec("item,price\ntea,2.5\ncake,4".into())?;
/// let records = LoadRecords::all().read(&Sequential, &data)?;
/// assert!(records.nrows() == 2 && records.iter().map(|(name, _)| name).eq(["item", "price"]));
/// assert_eq!(records.get::<StringTensor>("item")?, ["tea", "cake"]);
/// assert_eq!(records.get::<Tensor<f32>>("price")?, [2.5, 4.0]);
/// # }
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone)]
pub struct Records {
    pub(super) names: Arc<[String]>,
    pub(super) format: Format,
    /// At least one.
    pub(super) columns: Vec<Stored>,
}

impl Records {
    /// The number of rows in each column.
    pub fn nrows(&self) -> usize {
        self.columns[0].nrows()
    }

    /// The names and the columns, in the order in which they were asked for.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Stored)> + Clone {
        self.names.iter().map(String::as_str).zip(&self.columns)
    }

    /// The column called `name`, without a copy. As with [`load`](crate::load), lists of equal
    /// lengths can be taken as a dense tensor, and numbers from JSON or CSV as any type that they
    /// fit. [`LoadRecords::dtype_column`](crate::LoadRecords::dtype_column) converts those of any format.
    ///
    /// # Errors
    ///
    /// If no such column was read, or it is not an `L`.
    pub fn get<L: Loadable>(&self, name: &str) -> Result<L> {
        operation("get", || L::from_stored(self.column(name, Wanted::of::<L>())?))
    }

    fn column(&self, name: &str, wanted: Wanted) -> Result<Stored> {
        let (_, column) = self.iter().find(|(own, _)| *own == name).ok_or_else(|| {
            let message = format!("nothing is named {name:?}; the records have {:?}", self.names);
            Error::new(ErrorKind::Missing, message)
        })?;
        let as_wanted = || {
            wanted.check_kind(column.kind(), self.format)?;
            let Some(numbers) = column.to_array() else { return wanted.shape(column.clone(), 0) };
            let dtype = wanted.element_type(numbers.values.dtype(), None, self.format)?;
            wanted.shape(Stored::from_array(numbers.convert(&Sequential, dtype, 0)?)?, 0)
        };
        as_wanted().map_err(|error| error.context(format_args!("`{}`", name.escape_debug())))
    }

    /// Writes each row as a JSON object on a line of its own, with values as
    /// [`write_json_lines`](crate::write_json_lines) writes them. Feature `json`.
    ///
    /// ```
    /// use tensor_serde::{LoadRecords, Reader, Sequential, to_bytes};
    ///
    /// let (data, mut text) = (Reader::from_vec(to_bytes([1, 2])?)?, Vec::new());
    /// LoadRecords::all().read(&Sequential, &data)?.write_json_lines(&mut text)?;
    /// assert_eq!(text, b"{\"values\":1}\n{\"values\":2}\n");
    /// # Ok::<(), tensor_serde::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `out` fails.
    #[cfg(feature = "json")]
    #[expect(clippy::disallowed_methods)]
    pub fn write_json_lines(&self, mut out: impl std::io::Write) -> Result<()> {
        operation("write_json_lines", || {
            crate::formats::write_json_objects(
                &tensor_core::Parallel::new(),
                &mut out,
                &self.saveable(),
            )
        })
    }

    pub(crate) fn saveable(&self) -> Vec<(&str, &dyn Saveable)> {
        self.iter().map(|(name, column)| (name, column as &dyn Saveable)).collect()
    }
}

impl PartialEq for Records {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Records {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
