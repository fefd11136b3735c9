//! How one column is read: as which type, and what becomes of its nulls.

use std::ops::Range;

use tensor_core::kernel::ensure;
use tensor_core::{Backend, DType, Error, ErrorKind, Result};

use super::nulls::{Fills, Nulls, fitted};
use crate::data::{
    Array, Decoded, Entry, Kind, Loadable, Stored, all_but, each_column, size_of_chunk,
};
use crate::formats::{Format, OnNull, Pick, Source};

/// The kind and the element type that the caller's Rust type stands for, where it fixes them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted {
    pub kind: Option<Kind>,
    pub dtype: Option<DType>,
}

impl Wanted {
    pub fn of<L: Loadable>() -> Self {
        Self { kind: L::STORED_KIND, dtype: L::STORED_DTYPE }
    }

    /// Fails unless a column of `kind` can be given as what is wanted.
    pub fn check_kind(self, kind: Kind, format: Format) -> Result<()> {
        match (self.kind, kind) {
            // These formats seldom say that their lists have one length.
            (Some(Kind::Dense), Kind::Ragged) | (Some(Kind::Strings), Kind::RaggedStrings)
                if format.is_columnar() =>
            {
                Ok(())
            }
            (Some(wanted), kind) if wanted != kind => Err(kind.mistaken_for(wanted)),
            _ => Ok(()),
        }
    }

    /// The element type that a column of `stored` elements is given in, where the caller `chose` one
    /// or not.
    pub fn element_type(
        self,
        stored: DType,
        chose: Option<DType>,
        format: Format,
    ) -> Result<DType> {
        // Text declares no type, so there is none to contradict the caller's.
        let dtype = chose.or(self.dtype.filter(|_| format.is_text())).unwrap_or(stored);
        match self.dtype {
            Some(wanted) if wanted != dtype => Err(Error::new(
                ErrorKind::Type,
                format!("the elements are {dtype}, not {wanted}; the option `dtype` converts them"),
            )),
            _ => Ok(dtype),
        }
    }

    /// `rows` with their lists as uniform dimensions, if a dense tensor is wanted.
    pub fn shape(self, rows: Stored, first_row: usize) -> Result<Stored> {
        match (self.kind, &rows, rows.to_array()) {
            (Some(Kind::Dense), Stored::Ragged(_), Some(lists)) => {
                Stored::from_array(lists.into_uniform(first_row)?)
            }
            (Some(Kind::Strings), Stored::RaggedStrings(lists), _) => {
                Stored::uniform_strings(lists, first_row)
            }
            _ => Ok(rows),
        }
    }
}

/// What a caller can say of one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Treatment {
    pub nulls: Nulls,
    pub fills: Fills,
    pub dtype: Option<DType>,
    pub as_text: bool,
}

/// A read of one column that is known to make sense.
#[derive(Clone)]
pub(crate) struct ColumnPlan {
    /// What its rows come as, but for their element type.
    pub entry: Entry,
    pub pick: Pick,
    fill: Option<Array>,
}

impl ColumnPlan {
    pub fn new(
        (format, source): (Format, &dyn Source),
        position: usize,
        rows: Range<usize>,
        treatment: &Treatment,
        wanted: Wanted,
    ) -> Result<Self> {
        let stored = &source.catalog().entries()[position];
        let mut entry = typed(stored, format, treatment, wanted).map_err(|e| stored.blame(e))?;
        let fill = treatment.fills.leaf(entry.is_text());
        let nulls = match treatment.nulls {
            _ if fill.is_some() => OnNull::Fill,
            Nulls::Error => OnNull::Refuse,
            Nulls::Skip if entry.uniform_dims().is_empty() => OnNull::Skip,
            // All chunks need one shape, so this takes a pass of its own.
            Nulls::Skip if source.has_fixed_nulls(position, rows)? => OnNull::Loosen,
            Nulls::Skip => OnNull::Skip,
        };
        if nulls == OnNull::Loosen {
            entry = entry.loosened();
        }
        Ok(Self { pick: Pick::plain(position, &entry, nulls), entry, fill })
    }

    /// Whether a null in it costs a whole row.
    pub fn drops_rows(&self) -> bool {
        self.pick.nulls == OnNull::Skip && self.entry.depth() == 0
    }

    /// Converts the elements, and deals with the nulls that cost no row.
    fn settle(&self, backend: &dyn Backend, rows: Decoded, first_row: usize) -> Result<Decoded> {
        let rows =
            Decoded { array: rows.array.convert(backend, self.pick.dtype, first_row)?, ..rows };
        let array = match &self.fill {
            _ if rows.nulls.is_empty() || self.drops_rows() => return Ok(rows),
            Some(fill) => rows.filled(backend, fitted(backend, fill, self.pick.dtype)?)?,
            None => rows.without_nulls(backend)?,
        };
        Ok(Decoded::whole(array, &self.entry))
    }

    /// Settled rows as a dense or ragged tensor. An error counts them from `first_row`.
    pub fn present(&self, backend: &dyn Backend, rows: Array, first_row: usize) -> Result<Stored> {
        if self.entry.is_text() {
            rows.to_strings(backend, &self.entry, first_row)
        } else if self.entry.scalar && rows.rows() == 1 {
            rows.values.reshape([0usize; 0]).map(Stored::Dense)
        } else {
            Stored::from_array(rows)
        }
    }
}

/// `stored` with the type that it is to be read as.
fn typed(stored: &Entry, format: Format, treatment: &Treatment, wanted: Wanted) -> Result<Entry> {
    // Of a column of empty cells, only its fill says what it is.
    let is_filled_with_text = format == Format::Csv
        && (stored.is_blank && stored.depth() == 0)
        && treatment.dtype.or(wanted.dtype).is_none()
        && treatment.fills.is_only_text();
    let as_text =
        treatment.as_text || wanted.kind.is_some_and(Kind::is_text) || is_filled_with_text;
    let as_numbers = treatment.dtype.or(wanted.dtype).filter(|_| !as_text);
    let Entry { name, rows, .. } = stored;
    let entry = match as_numbers {
        // A cell is only text, which can be read as whatever is asked for.
        None if format == Format::Csv && as_text => match wanted.kind {
            Some(Kind::RaggedStrings) => Entry::strings(name, &[*rows], stored.depth()),
            _ if stored.is_text() || !stored.inner.is_empty() => {
                Entry { doubt: None, ..stored.clone() }
            }
            _ => Entry::strings(name, &[*rows], 0),
        },
        Some(dtype) if format == Format::Csv && stored.is_text() => {
            let is_ragged = wanted.kind == Some(Kind::Ragged);
            Entry::new(name, dtype, &[*rows], stored.depth().max(is_ragged.into()))
        }
        _ => stored.clone(),
    };
    if let Some(doubt) = entry.doubt {
        return Err(Error::new(ErrorKind::InvalidArgument, doubt));
    }
    let kind = entry.kind;
    if as_text && !kind.is_text() {
        return Err(kind.mistaken_for(wanted.kind.unwrap_or(Kind::Strings)));
    } else if as_numbers.is_some() && kind.is_text() {
        return Err(kind.mistaken_for(wanted.kind.unwrap_or(Kind::Dense)));
    }
    ensure(treatment.dtype.is_none() || !kind.is_quantized(), ErrorKind::Type, || {
        format!("an {kind} table has no element type to convert; load it and `dequantize()` it")
    })?;
    let chosen = treatment.dtype.filter(|_| !kind.is_text());
    Ok(Entry { dtype: wanted.element_type(entry.dtype, chosen, format)?, ..entry })
}

/// A chunk as a format gave it, in the planned types and without nulls. A row that one column drops
/// is dropped from all. An error counts rows from `first_row`.
pub(crate) fn settle(
    backend: &dyn Backend,
    plans: &[ColumnPlan],
    chunk: Vec<Decoded>,
    first_row: usize,
) -> Result<Vec<Decoded>> {
    let size = size_of_chunk(&chunk);
    let chunk = each_column(backend, size, plans.iter().zip(chunk), |backend, (plan, rows)| {
        plan.settle(backend, rows, first_row).map_err(|error| plan.entry.blame(error))
    })?;
    if chunk.iter().all(|column| column.nulls.is_empty()) {
        return Ok(chunk);
    }
    let dropped = chunk.iter().flat_map(|column| column.nulls.iter().copied());
    let kept = all_but(chunk[0].rows(), dropped)?;
    gather(backend, chunk, &kept)
}

/// The rows at `positions` of a chunk, whose nulls are forgotten. Each column is freed in its turn.
pub(crate) fn gather(
    backend: &dyn Backend,
    chunk: Vec<Decoded>,
    positions: &[usize],
) -> Result<Vec<Decoded>> {
    each_column(backend, size_of_chunk(&chunk), chunk.into_iter(), |backend, column| {
        Ok(Decoded { array: column.array.gather(backend, positions)?, nulls: Vec::new(), ..column })
    })
}
