//! Seeing groups of members as ragged tensors.

use std::collections::{HashMap, HashSet};

use tensor_core::kernel::{check_rank, ensure};
use tensor_core::{Backend, DType, ErrorKind, Result, Sequential, Tensor};

use super::{VALUES, prefix_of, splits_name};
use crate::data::{Array, DEFAULT_NAME, Entry, Kind, Standing};
use crate::formats::catalog::{Catalog, Column, Unreadable};
use crate::formats::source::{Span, Tensors};

/// A source of dense members, with the ragged tensors among them put together.
pub(crate) struct Grouped<S> {
    members: S,
    catalog: Catalog,
    /// For each entry, the members that are its values and its levels of splits.
    groups: Vec<(usize, Vec<usize>)>,
}

impl<S: Tensors> Grouped<S> {
    pub fn new(members: S) -> Result<Self> {
        let entries = members.listing().entries();
        let by_name: HashMap<&str, usize> = entries.iter().map(Entry::name).zip(0..).collect();
        ensure(by_name.len() == entries.len(), ErrorKind::Corrupt, || {
            "two members have one name".into()
        })?;
        let group = |(position, member): (usize, &Entry)| {
            let name = match member.name.strip_suffix(VALUES) {
                Some("") => Some(DEFAULT_NAME),
                prefix => prefix.and_then(|prefix| prefix.strip_suffix('.')),
            };
            let name =
                name.filter(|&name| prefix_of(name) + VALUES == member.name && !member.is_text());
            let name = name.filter(|&name| name == member.name || !by_name.contains_key(name));
            let level = |depth| by_name.get(&*splits_name(&prefix_of(name?), depth)).copied();
            let levels = Vec::from_iter((0..).map_while(level));
            let Some(name) = name.filter(|_| !levels.is_empty()) else {
                return Ok((member.clone(), (position, levels)));
            };
            check_rank(levels.len() + 1 + member.inner.len())?;
            ensure(!member.scalar, ErrorKind::Corrupt, || {
                format!("`{}` is a scalar", member.name)
            })?;
            levels.iter().try_for_each(|&level| check_splits_member(&entries[level]))?;
            let (rows, ragged_rank) = (entries[levels[0]].rows - 1, levels.len());
            let entry = Entry {
                name: name.into(),
                kind: Kind::Ragged,
                rows,
                ragged_rank,
                ..member.clone()
            };
            Ok((entry, (position, levels)))
        };
        let all = entries.iter().enumerate().map(group).collect::<Result<Vec<_>>>()?;
        let used: HashSet<usize> =
            all.iter().flat_map(|(_, (_, levels))| levels).copied().collect();
        let mut catalog = Catalog::with_metadata(members.listing().metadata.clone());
        let (mut all, mut groups) = (all.into_iter(), Vec::new());
        for column in members.listing().columns() {
            if let Column::Unreadable(other) = column {
                catalog.add_other(other.clone());
            } else if let Some((entry, group)) = all.next()
                && !used.contains(&group.0)
            {
                catalog.add(entry);
                groups.push(group);
            }
        }
        let mut grouped = Self { members, catalog, groups };
        grouped.add_sparse_rows()?;
        Ok(grouped)
    }

    /// Adds the rows of a CSR matrix that SciPy saved. Its members stay what they are.
    fn add_sparse_rows(&mut self) -> Result<()> {
        let listing = self.members.listing();
        let (entries, names) = (listing.entries(), ["format", "indptr", "indices", "data"]);
        let found = names.map(|name| listing.named(name).find_map(Result::ok));
        let [Some(format), Some(splits), Some(indices), Some(data)] = found else { return Ok(()) };
        if !entries[format].is_text() || !entries[format].scalar {
            return Ok(());
        }
        let format = self.members.rows(
            &Sequential,
            format,
            &Span { shard: None, rows: 0..1, in_place: true },
        )?;
        let is_csr =
            format.values.as_bytes() == b"csr" && check_splits_member(&entries[splits]).is_ok();
        for (name, values) in [("row_indices", indices), ("row_data", data)] {
            let (member, rows) = (&entries[values], entries[splits].rows.saturating_sub(1));
            if listing.named(name).next().is_some() {
                continue;
            } else if is_csr && !member.scalar && member.depth() == 0 && !member.is_text() {
                self.catalog.add(Entry {
                    standing: Standing::Aside,
                    ..Entry::new(name, member.dtype, &[rows], 1)
                });
                self.groups.push((values, vec![splits]));
            } else {
                self.catalog.add_other(Unreadable::aside(
                    name,
                    "the matrix is not CSR: save its `tocsr()`",
                ));
            }
        }
        Ok(())
    }

    fn splits(&self, backend: &dyn Backend, level: usize, span: Span) -> Result<Tensor<i64>> {
        let splits = self.members.rows(backend, level, &span)?;
        splits.convert(backend, DType::I64, span.rows.start)?.values.downcast()
    }
}

fn check_splits_member(member: &Entry) -> Result<()> {
    let integers = !member.dtype.is_float() && member.dtype != DType::Bool && !member.is_text();
    let list = !member.scalar && member.inner.is_empty() && member.rows > 0;
    ensure(integers && list, ErrorKind::Corrupt, || {
        format!("`{}` is {member}, but row splits are a list of at least one integer", member.name)
    })
}

impl<S: Tensors> Tensors for Grouped<S> {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    fn rows(&self, backend: &dyn Backend, entry: usize, span: &Span) -> Result<Array> {
        let (values, groups) = &self.groups[entry];
        let members = self.members.listing().entries();
        let (mut rows, mut levels) = (span.rows.clone(), Vec::new());
        for (depth, &level) in groups.iter().enumerate() {
            let below =
                groups.get(depth + 1).map_or(members[*values].rows, |&next| members[next].rows - 1);
            let splits = self.splits(backend, level, span.with_rows(rows.start..rows.end + 1))?;
            let (splits, held) = Array::check_window(splits, rows, members[level].rows - 1, below)?;
            levels.push(splits);
            rows = held;
        }
        let items = self.members.rows(backend, *values, &span.with_rows(rows))?;
        levels.extend(items.levels);
        Ok(Array { levels, values: items.values })
    }

    /// Splits that are not valid are left for the read to report.
    fn size(&self, entry: usize, span: &Span) -> u64 {
        let (values, levels) = &self.groups[entry];
        let (mut items, mut bytes) = (span.rows.clone(), 0u64);
        for &level in levels {
            let size = self.members.size(level, &span.with_rows(items.clone()));
            // That is so of no rows, and where even a peek would read the whole member.
            if size == 0 {
                return bytes;
            }
            let peek = |row: usize| {
                let row = row.min(self.members.listing().entries()[level].rows - 1);
                let split = self.splits(&Sequential, level, span.with_rows(row..row + 1));
                split.map_or(0, |split| split[[0]] as usize)
            };
            (items, bytes) = (peek(items.start)..peek(items.end), bytes.saturating_add(size));
        }
        bytes.saturating_add(self.members.size(*values, &span.with_rows(items)))
    }
}
