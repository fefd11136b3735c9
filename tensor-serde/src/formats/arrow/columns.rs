//! Reading a column of a file that is a sequence of record batches.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatchReader, new_empty_array};
use arrow_schema::{DataType, Schema};
use tensor_core::Result;

use super::{guard, import};
use crate::data::Array;
use crate::formats::source::{Catalog, Chunks, Nulls, Request, Source, Unreadable};
use crate::io::corrupt;

pub type BatchReader = Box<dyn RecordBatchReader + Send>;

/// IPC or Parquet.
pub trait Table: Send + Sync {
    /// Batches of one column that take in `rows`, and the number of their first row.
    fn batches(&self, column: usize, rows: Range<usize>) -> Result<(usize, BatchReader)>;
}

pub struct Columns<T> {
    table: T,
    catalog: Catalog,
    /// For each entry, its position in the schema and its type.
    columns: Vec<(usize, DataType)>,
}

impl<T: Table> Columns<T> {
    pub fn new(table: T, schema: &Schema, rows: usize) -> Self {
        let metadata = schema.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
        let mut catalog = Catalog { metadata: metadata.collect(), ..Catalog::default() };
        let mut columns = Vec::new();
        for (position, field) in schema.fields().iter().enumerate() {
            match import::describe(field.name(), field.data_type(), rows) {
                Ok(entry) => {
                    catalog.entries.push(entry);
                    columns.push((position, field.data_type().clone()));
                }
                Err(why) => catalog.others.push(Unreadable::aside(field.name(), why)),
            }
        }
        Self { table, catalog, columns }
    }

    /// The arrays that hold exactly the requested rows, each with the number of its first.
    fn arrays(
        &self,
        request: &Request<'_>,
    ) -> Result<impl Iterator<Item = Result<(usize, ArrayRef)>> + Send + use<T>> {
        let ((column, data_type), rows) =
            (self.columns[request.entry].clone(), request.rows.clone());
        let (mut position, mut batches) = self.table.batches(column, rows.clone())?;
        let (mut done, end) = (false, rows.end);
        let mut next = move || loop {
            if rows.is_empty() {
                return Ok((rows.start, new_empty_array(&data_type)));
            }
            let batch = guard::decode(|| batches.next().transpose())?;
            let array = batch.and_then(|batch| batch.columns().first().cloned());
            let array = array.filter(|array| *array.data_type() == data_type).ok_or_else(|| {
                corrupt(format_args!("the column ends at row {position}: the file is damaged"))
            })?;
            let start = position;
            position += array.len();
            let wanted = start.max(rows.start)..position.min(rows.end);
            if !wanted.is_empty() {
                return Ok((wanted.start, array.slice(wanted.start - start, wanted.len())));
            }
        };
        Ok(std::iter::from_fn(move || {
            let item: Result<(usize, ArrayRef)> = (!done).then(&mut next)?;
            done = item.as_ref().ok().is_none_or(|(first, array)| first + array.len() == end);
            Some(item)
        }))
    }
}

impl<T: Table> Source for Columns<T> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>> {
        let (entry, nulls) = (&self.catalog.entries[request.entry], request.nulls);
        // All chunks need one shape, so whether a uniform dimension survives is found out first.
        let mut loosen = false;
        if nulls == Nulls::Skip && !entry.inner.is_empty() {
            for array in self.arrays(&request)? {
                loosen |= import::has_fixed_nulls(&array?.1, entry);
            }
        }
        Ok(Box::new(self.arrays(&request)?.map(move |array| {
            let (first_row, array) = array?;
            import::rows(&array, entry, loosen, nulls, first_row)
        })))
    }

    /// A lone chunk is copied too, so that what is loaded can always be written to.
    fn read(&self, request: Request<'_>) -> Result<Array> {
        let chunks = self.chunks(request)?.collect::<Result<Vec<_>>>()?;
        if let [only] = chunks.as_slice() {
            return Array::copy_of(&only.slab());
        }
        Array::concat(chunks)
    }
}
