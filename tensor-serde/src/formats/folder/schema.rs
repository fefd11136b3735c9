//! The columns of all parts, and their common types.

use std::collections::HashMap;
use std::sync::Arc;

use tensor_core::kernel::lists;
use tensor_core::{DType, Result};

use super::listing::partitions;
use super::part::Part;
use crate::data::{Entry, Standing};
use crate::formats::catalog::{self, Catalog, Unreadable};
use crate::formats::format::Format;
use crate::io::corrupt;

/// Where a column's rows are.
pub struct Column {
    pub layout: Arc<Layout>,
    /// One for each of the layout's parts.
    pub shares: Vec<Share>,
}

#[derive(Default, PartialEq)]
pub struct Layout {
    pub parts: Vec<usize>,
    /// The row after each part's last.
    pub ends: Vec<usize>,
}

/// What one part has of a column.
#[derive(Clone)]
pub enum Share {
    /// The entry at this position.
    Stored(usize),
    /// The value in its folder's name, in every row.
    Constant(Arc<str>),
    Nulls,
}

/// The columns of the parts so far.
#[derive(Default)]
pub struct Schema {
    drafts: Vec<Draft>,
    positions: HashMap<String, usize>,
}

struct Draft {
    /// Its type, with the part that last changed that, or why it has none.
    entry: Result<(Entry, usize), Unreadable>,
    /// Each part that has it, with its rows.
    shares: Vec<(usize, Share, usize)>,
}

impl Schema {
    /// Adds the last of `parts`, which holds `catalog`.
    pub fn add(&mut self, parts: &[Part], catalog: &Catalog, format: Format) -> Result<()> {
        let (part, mut position) = (&parts[parts.len() - 1], 0);
        for column in catalog.columns() {
            match column {
                catalog::Column::Tensor(entry) => {
                    let doubt =
                        entry.doubt.as_ref().map(|doubt| format!("in {:?}, {doubt}", part.path));
                    self.add_column(
                        parts,
                        Ok(Entry { doubt, ..entry.clone() }),
                        Share::Stored(position),
                        format,
                    )?;
                    position += 1;
                }
                catalog::Column::Unreadable(other) => {
                    let reason = format!("in {:?}, {}", part.path, other.reason);
                    self.add_column(
                        parts,
                        Err(Unreadable { reason, ..other.clone() }),
                        Share::Nulls,
                        format,
                    )?;
                }
            }
        }
        for (key, value) in
            partitions(&part.path).filter(|(key, _)| catalog.named(key).next().is_none())
        {
            let is_integer =
                |value: &String| value.parse::<i64>().is_ok_and(|own| own.to_string() == *value);
            let entry = match value.as_ref().is_none_or(is_integer) {
                true => Entry::new(&key, DType::I64, &[part.rows], 0),
                false => Entry::strings(&key, &[part.rows], 0),
            };
            let entry = Entry { standing: Standing::Aside, is_blank: value.is_none(), ..entry };
            let share = value.map_or(Share::Nulls, |value| Share::Constant(value.into()));
            self.add_column(parts, Ok(entry), share, format)?;
        }
        Ok(())
    }

    fn add_column(
        &mut self,
        parts: &[Part],
        new: Result<Entry, Unreadable>,
        share: Share,
        format: Format,
    ) -> Result<()> {
        let (part, rows) = (parts.len() - 1, new.as_ref().map_or(0, |entry| entry.rows));
        let name = new.as_ref().map_or_else(|other| &other.name, |entry| &entry.name);
        let position = *self.positions.entry(name.clone()).or_insert(self.drafts.len());
        let Some(draft) = self.drafts.get_mut(position) else {
            let entry = new.map(|entry| (entry, part));
            return lists::push(
                &mut self.drafts,
                Draft { entry, shares: vec![(part, share, rows)] },
            );
        };
        let is_repeated = draft.shares.last().is_some_and(|last| last.0 == part);
        let is_constant =
            matches!(share, Share::Constant(_)) && !matches!(draft.shares[0].1, Share::Stored(_));
        draft.entry = match (&draft.entry, new) {
            (Err(_), _) => return Ok(()),
            (_, Err(other)) => Err(other),
            (_, Ok(new)) if is_repeated => {
                Err(Unreadable::rival(new.name, format!("{:?} has it twice", parts[part].path)))
            }
            (Ok((old, from)), Ok(new)) => {
                let differ = || {
                    format!(
                        "it is {old} in {:?}, but {new} in {:?}",
                        parts[*from].path, parts[part].path
                    )
                };
                match common(old, &new, format) {
                    Some(both) if both.has_rows_like(old) => Ok((both, *from)),
                    Some(both) => Ok((both, part)),
                    None if is_constant => {
                        Ok((if new.is_text() { new } else { old.clone() }, part))
                    }
                    // Cells can always be read as text.
                    None if format == Format::Csv
                        && old.inner.is_empty()
                        && new.inner.is_empty() =>
                    {
                        let doubt =
                            format!("{}; to read it as strings, use the option `text`", differ());
                        let doubt = [&old.doubt, &new.doubt]
                            .into_iter()
                            .flatten()
                            .next()
                            .cloned()
                            .or(Some(doubt));
                        Ok((
                            Entry {
                                doubt,
                                standing: Standing::Rival,
                                ..Entry::strings(&new.name, &[0], 0)
                            },
                            *from,
                        ))
                    }
                    None => Err(Unreadable::rival(&new.name, differ())),
                }
            }
        };
        lists::push(&mut draft.shares, (part, share, rows))
    }

    /// Adds the columns to `catalog`, and gives the place of each of its entries.
    pub fn finish(
        self,
        parts: &[Part],
        format: Format,
        catalog: &mut Catalog,
    ) -> Result<Vec<Column>> {
        let mut columns = Vec::<Column>::new();
        for Draft { entry, mut shares } in self.drafts {
            let entry = match entry {
                Ok((entry, _)) => entry,
                Err(other) => {
                    catalog.add_other(other);
                    continue;
                }
            };
            // A model's shards have different tensors, but a table's rows must line up.
            if format.is_columnar() && shares.len() < parts.len() {
                let mut present = shares.into_iter().peekable();
                let share = |(at, part): (usize, &Part)| {
                    present.next_if(|own| own.0 == at).unwrap_or((at, Share::Nulls, part.rows))
                };
                shares = lists::collect(parts.iter().enumerate().map(share))?;
                let lacking = shares.iter().find(|(_, share, _)| matches!(share, Share::Nulls));
                if let Some(&(part, ..)) = lacking.filter(|_| !entry.uniform_dims().is_empty()) {
                    catalog.add_other(Unreadable::rival(
                        entry.name,
                        format!("{:?} lacks it", parts[part].path),
                    ));
                    continue;
                }
            }
            let (mut layout, mut rows) = (Layout::default(), 0usize);
            for &(part, _, more) in &shares {
                rows = rows
                    .checked_add(more)
                    .ok_or_else(|| corrupt("the parts claim too many rows"))?;
                lists::push(&mut layout.parts, part).and(lists::push(&mut layout.ends, rows))?;
            }
            let last = columns.last().map(|last| &last.layout).filter(|last| ***last == layout);
            let layout = last.cloned().unwrap_or_else(|| layout.into());
            catalog.add(Entry { rows, ..entry });
            columns.push(Column {
                layout,
                shares: lists::collect(shares.into_iter().map(|own| own.1))?,
            });
        }
        Ok(columns)
    }
}

/// The type that holds the rows of both.
fn common(a: &Entry, b: &Entry, format: Format) -> Option<Entry> {
    let is_rows = |entry: &Entry| !entry.scalar && entry.sharding.is_none();
    let yields = |blank: &Entry, other: &Entry| {
        let is_ragged = blank.uniform_dims().is_empty() && other.uniform_dims().is_empty();
        blank.is_blank && blank.depth() <= other.depth() && is_ragged
    };
    let widest = if !is_rows(a) || !is_rows(b) {
        return None;
    } else if yields(b, a) || a.has_rows_like(b) {
        a
    } else if yields(a, b) {
        b
    } else if format.is_text() && (Entry { dtype: b.dtype, ..a.clone() }).has_rows_like(b) {
        // Text has the type that its numbers need, and one part may happen to have no fraction.
        let rank = |entry: &Entry| {
            [DType::I64, DType::U64, DType::F64].iter().position(|&own| own == entry.dtype)
        };
        if rank(a)? < rank(b)? { b } else { a }
    } else {
        return None;
    };
    let doubt = a.doubt.clone().or_else(|| b.doubt.clone());
    Some(Entry { is_blank: a.is_blank && b.is_blank, doubt, ..widest.clone() })
}
