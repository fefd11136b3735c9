//! Seeing groups of members as ragged tensors.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tensor_core::kernel::{check_rank, ensure};
use tensor_core::{DType, ErrorKind, Result, Tensor};

use super::{VALUES, prefix_of, splits_name};
use crate::data::{Array, DEFAULT_NAME, Entry, Kind};
use crate::formats::source::{Catalog, Chunks, Request, Source, chunks_by_range};

/// A source of dense members, with the ragged tensors among them put together.
pub(crate) struct Grouped<S> {
    members: S,
    /// Whether a few rows of a member cost less to read than all of it.
    seekable: bool,
    catalog: Catalog,
    /// For each entry, the members that are its values and its levels of splits.
    groups: Vec<(usize, Vec<usize>)>,
}

impl<S: Source> Grouped<S> {
    pub fn new(members: S, seekable: bool) -> Result<Self> {
        let Catalog { entries, others, metadata } = members.catalog();
        let by_name: HashMap<&str, usize> = entries.iter().map(Entry::name).zip(0..).collect();
        ensure(by_name.len() == entries.len(), ErrorKind::Corrupt, || {
            "two members have one name".into()
        })?;
        let group = |(position, member): (usize, &Entry)| {
            let name = match member.name.strip_suffix(VALUES) {
                Some("") => Some(DEFAULT_NAME),
                prefix => prefix.and_then(|prefix| prefix.strip_suffix('.')),
            };
            let name = name.filter(|&name| prefix_of(name) + VALUES == member.name);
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
        let mut all = entries.iter().enumerate().map(group).collect::<Result<Vec<_>>>()?;
        let used: HashSet<usize> =
            all.iter().flat_map(|(_, (_, levels))| levels).copied().collect();
        all.retain(|(_, (values, _))| !used.contains(values));
        let (entries, groups) = all.into_iter().unzip();
        let catalog = Catalog { entries, others: others.clone(), metadata: metadata.clone() };
        Ok(Self { members, seekable, catalog, groups })
    }

    fn member(&self, request: &Request<'_>, entry: usize, rows: Range<usize>) -> Result<Array> {
        self.members.read(Request { entry, rows, ..request.clone() })
    }

    fn splits(
        &self,
        request: &Request<'_>,
        level: usize,
        range: Range<usize>,
    ) -> Result<Tensor<i64>> {
        let first = range.start;
        self.member(request, level, range)?
            .convert(request.backend, DType::I64, first)?
            .values
            .downcast()
    }

    /// About how many bytes `rows` take. Splits that are not valid are left for the read to report.
    fn estimate(&self, request: &Request<'_>, rows: Range<usize>) -> u64 {
        let (values, levels) = &self.groups[request.entry];
        let members = &self.members.catalog().entries;
        let (mut items, mut bytes) = (rows, 0u64);
        for &level in levels {
            let peek = |row: usize| {
                let row = row.min(members[level].rows - 1);
                self.splits(request, level, row..row + 1).map_or(0, |split| split[[0]] as usize)
            };
            bytes = bytes.saturating_add((items.len() as u64).saturating_mul(8));
            items = peek(items.start)..peek(items.end);
        }
        bytes.saturating_add(
            (items.len() as u64).saturating_mul(members[*values].item_bytes() as u64),
        )
    }
}

fn check_splits_member(member: &Entry) -> Result<()> {
    let integers = !member.dtype.is_float() && member.dtype != DType::Bool;
    let list = !member.scalar && member.inner.is_empty() && member.rows > 0;
    ensure(integers && list, ErrorKind::Corrupt, || {
        format!("`{}` is {member}, but row splits are a list of at least one integer", member.name)
    })
}

impl<S: Source> Source for Grouped<S> {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn chunks<'a>(&'a self, request: Request<'a>) -> Result<Chunks<'a>> {
        let probe = request.clone();
        let size = move |rows| if self.seekable { self.estimate(&probe, rows) } else { 0 };
        Ok(chunks_by_range(self, request, size))
    }

    fn read(&self, request: Request<'_>) -> Result<Array> {
        let (values, groups) = &self.groups[request.entry];
        let members = &self.members.catalog().entries;
        let (mut rows, mut levels) = (request.rows.clone(), Vec::new());
        for (depth, &level) in groups.iter().enumerate() {
            let below =
                groups.get(depth + 1).map_or(members[*values].rows, |&next| members[next].rows - 1);
            let splits = self.splits(&request, level, rows.start..rows.end + 1)?;
            let (splits, held) = Array::check_window(splits, rows, members[level].rows - 1, below)?;
            levels.push(splits);
            rows = held;
        }
        Ok(Array { levels, ..self.member(&request, *values, rows)? })
    }
}
