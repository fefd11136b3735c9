//! Which columns to read as records, and in which order.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Bound, Range, RangeBounds};

use tensor_core::kernel::{ensure, resolve_rows};
use tensor_core::{DType, ErrorKind, Result};

use crate::data::{DEFAULT_NAME, Entry};
use crate::formats::Format;
use crate::io::unsupported;
use crate::read::column::{ColumnPlan, Treatment, Wanted};
use crate::read::{Fill, Nulls, Reader, choice};

/// Reads several columns of a file or a folder in one pass, as [`Records`](crate::Records) whose rows
/// line up.
///
/// A click log of 40 columns, gzipped, with no header and with values missing:
///
/// ```
/// # #[cfg(all(feature = "csv", feature = "gzip"))] {
/// # use std::io::Write;
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("day_0.tsv.gz");
/// # let mut log = flate2::write::GzEncoder::new(std::fs::File::create(&path).unwrap(), Default::default());
/// # for row in 0..1000 {
/// #     let cell = |n: u32| match n {
/// #         _ if (row + n) % 7 == 0 => "\t".into(),
/// #         ..13 => format!("\t{}", row * n),
/// #         _ => format!("\t{:08x}", (row * n).wrapping_mul(0x9e37_79b9)),
/// #     };
/// #     writeln!(log, "{}{}", row % 2, String::from_iter((0..39).map(cell))).unwrap();
/// # }
/// # log.finish().unwrap();
/// # let (mut clicks, mut rows) = (0.0, 0);
/// use tensor_serde::{LoadRecords, Open, Parallel, StringTensor, Tensor};
///
/// let counts = (1..=13).map(|n| format!("I{n}"));
/// let names = ["label".into()].into_iter().chain(counts).chain((1..=26).map(|n| format!("C{n}")));
/// let data = Open::new().column_names(names).run(&Parallel::new(), path)?;
/// let load = LoadRecords::all().fill(0).shuffle(7, 100_000).read_ahead(4);
/// for batch in load.batches(Parallel::new(), &data, 512)? {
///     let batch = batch?;
///     let (label, count): (Tensor<f32>, Tensor<f32>) = (batch.get("label")?, batch.get("I1")?);
///     let site: StringTensor = batch.get("C1")?;
/// #   assert!(count.len() == label.len() && site.len() == label.len());
/// #   (clicks, rows) = (clicks + label.iter().sum::<f32>(), rows + label.len());
/// }
/// # assert_eq!((clicks, rows), (500.0, 1000));
/// # }
/// # Ok::<(), tensor_serde::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LoadRecords {
    /// `None` for all.
    names: Option<Vec<String>>,
    /// What holds for every column, and what has been said of single ones.
    treatment: Treatment,
    columns: BTreeMap<String, Exceptions>,
    rows: (Bound<usize>, Bound<usize>),
    pub(super) shuffle: Option<Shuffle>,
    /// Which worker this is, and how many there are.
    pub(super) share: (usize, usize),
    pub(super) resume: usize,
    pub(super) read_ahead: usize,
}

#[derive(Clone, Debug, Default)]
struct Exceptions {
    fill: Option<Fill>,
    dtype: Option<DType>,
    as_text: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shuffle {
    pub seed: u64,
    pub window: usize,
}

impl LoadRecords {
    /// These columns, in the file's order of rows and their own types, with nulls an error.
    pub fn new(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { names: Some(names.into_iter().map(Into::into).collect()), ..Self::all() }
    }

    /// Every column. One that cannot be read is an error, so that none is lost unnoticed.
    pub fn all() -> Self {
        Self {
            names: None,
            treatment: Treatment::default(),
            columns: BTreeMap::new(),
            rows: (Bound::Unbounded, Bound::Unbounded),
            shuffle: None,
            share: (0, 1),
            resume: 0,
            read_ahead: 0,
        }
    }

    /// Only these rows of the data set, which must exist.
    pub fn rows(mut self, rows: impl RangeBounds<usize>) -> Self {
        self.rows = (rows.start_bound().cloned(), rows.end_bound().cloned());
        self
    }

    /// What to do with nulls that are not filled. A row is dropped from all columns or from none.
    pub fn nulls(mut self, nulls: Nulls) -> Self {
        self.treatment.nulls = nulls;
        self
    }

    /// As [`Load::fill`](crate::Load::fill): a number for all columns of numbers, or a string for all
    /// of strings. Call it twice for both.
    pub fn fill(mut self, value: impl Into<Fill>) -> Self {
        self.treatment.fills.set(value.into());
        self
    }

    /// [`fill`](Self::fill) for one column.
    pub fn fill_column(mut self, name: impl Into<String>, value: impl Into<Fill>) -> Self {
        self.columns.entry(name.into()).or_default().fill = Some(value.into());
        self
    }

    /// As [`Load::dtype`](crate::Load::dtype), for one column.
    pub fn dtype_column(mut self, name: impl Into<String>, dtype: DType) -> Self {
        self.columns.entry(name.into()).or_default().dtype = Some(dtype);
        self
    }

    /// As [`Load::text`](crate::Load::text), for one column.
    pub fn text_column(mut self, name: impl Into<String>) -> Self {
        self.columns.entry(name.into()).or_default().as_text = true;
        self
    }

    /// Reads runs of rows in a random order, and shuffles each `window` of rows that they give. A
    /// Parquet row group or an Arrow record batch is one run, so make the window several times as long.
    ///
    /// The order depends on the seed, the window and the files, and not on the backend or the size of
    /// a batch. Give each epoch another seed.
    pub fn shuffle(mut self, seed: u64, window: usize) -> Self {
        self.shuffle = Some(Shuffle { seed, window });
        self
    }

    /// Only the share of worker number `worker`, from 0, of `workers`. With the same other options,
    /// the shares hold each row once, and differ by at most one row before nulls are skipped.
    pub fn worker(mut self, worker: usize, workers: usize) -> Self {
        self.share = (worker, workers);
        self
    }

    /// Goes on after the first `rows` that these options give, as
    /// [`RecordBatches::rows_read`](crate::RecordBatches::rows_read) counts them. The rows before are
    /// not read, except for a part of one window, or where skipping nulls can drop some.
    pub fn resume(mut self, rows: usize) -> Self {
        self.resume = rows;
        self
    }

    /// Starts one thread, which keeps up to this many batches ready while the caller works. It runs
    /// the backend, and ends with the iterator. With 0, the default, no thread is started.
    pub fn read_ahead(mut self, batches: usize) -> Self {
        self.read_ahead = batches;
        self
    }

    /// The names and the plans of the columns, and their rows.
    pub(super) fn plan(
        &self,
        data: &Reader,
    ) -> Result<(Vec<String>, Vec<ColumnPlan>, Range<usize>)> {
        let (format, entries) = (data.format(), data.source.catalog().entries());
        let find = |name: &String| choice::by_name(data.source.catalog(), format, name);
        let names = self.names.clone().map_or_else(|| all_names(data), Ok)?;
        let positions = names.iter().map(find).collect::<Result<Vec<_>>>()?;
        let rows = resolve_rows(self.rows, common_rows(entries, &positions)?)?;
        let exceptions = self.columns.iter().map(|(name, own)| Ok((find(name)?, own)));
        let exceptions = exceptions.collect::<Result<BTreeMap<_, _>>>()?;
        let plan = |position: usize| {
            let own =
                exceptions.get(&position).map_or_else(Exceptions::default, |&own| own.clone());
            let mut treatment =
                Treatment { dtype: own.dtype, as_text: own.as_text, ..self.treatment.clone() };
            own.fill.into_iter().for_each(|fill| treatment.fills.set(fill));
            ColumnPlan::new(
                (format, &*data.source),
                position,
                rows.clone(),
                &treatment,
                Wanted::default(),
            )
        };
        Ok((names, positions.into_iter().map(plan).collect::<Result<_>>()?, rows))
    }
}

fn all_names(data: &Reader) -> Result<Vec<String>> {
    let catalog = data.source.catalog();
    if let Some(other) = catalog.unreadable().next() {
        return Err(unsupported(format!("{}; name the columns to read", choice::reason(other))));
    }
    // A table of numbers without a header also has its columns as one matrix.
    let repeats_others = |entry: &Entry| {
        data.format() == Format::Csv && entry.name == DEFAULT_NAME && !entry.inner.is_empty()
    };
    Ok(catalog
        .entries()
        .iter()
        .filter(|entry| !repeats_others(entry))
        .map(|entry| entry.name.clone())
        .collect())
}

/// The number of rows of the entries at `positions`, if they can be read together.
fn common_rows(entries: &[Entry], positions: &[usize]) -> Result<usize> {
    ensure(!positions.is_empty(), ErrorKind::InvalidArgument, || "records need a column".into())?;
    let (first, mut seen) = (&entries[positions[0]], HashSet::new());
    for &position in positions {
        let entry = &entries[position];
        let name = entry.name.escape_debug();
        ensure(seen.insert(position), ErrorKind::InvalidArgument, || {
            format!("`{name}` is asked for twice")
        })?;
        ensure(!entry.scalar && !entry.kind.is_quantized(), ErrorKind::Type, || {
            format!("`{name}` is {entry}, but records are made of dense or ragged rows")
        })?;
        ensure(entry.rows == first.rows, ErrorKind::Shape, || {
            let other = first.name.escape_debug();
            format!("`{name}` has {} rows, but `{other}` has {}", entry.rows, first.rows)
        })?;
    }
    Ok(first.rows)
}
