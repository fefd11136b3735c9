//! Taking tensors apart into members.

use std::collections::HashSet;
use std::io::Write;
use std::path::PathBuf;

use tensor_core::kernel::{Shape, ensure};
use tensor_core::{Backend, DType, ErrorKind, Result};

use super::{VALUES, prefix_of, splits_name};
use crate::data::{Entry, Lent, Slab, with_splits_from_zero};
use crate::formats::deferred::Deferred;
use crate::formats::sink::{Sink, Written};
use crate::io::{IoResult, Spill};

/// A dense tensor.
pub(crate) struct Member {
    pub name: String,
    pub dtype: DType,
    pub shape: Shape,
}

impl Member {
    pub fn len(&self) -> u64 {
        self.shape.iter().map(|&dim| dim as u64).product::<u64>() * self.dtype.size() as u64
    }
}

/// Writes the bytes of the member at a position.
pub(crate) type Content<'a> = &'a mut dyn FnMut(usize, &mut dyn Write) -> Result<()>;

/// A format of dense members, which needs their shapes before their bytes.
pub(crate) trait Archive: Send {
    fn accept(&self, entry: &Entry) -> Result<()>;

    fn write(self, members: &[Member], content: Content<'_>) -> Result<()>;
}

pub(crate) struct MemberSink<A> {
    archive: A,
    folder: PathBuf,
    /// The bytes of the members, in their order.
    spill: Spill,
    members: Vec<Member>,
    names: HashSet<String>,
    deferred: Deferred,
}

impl<A> MemberSink<A> {
    pub fn new(archive: A, folder: PathBuf) -> Self {
        let (spill, deferred) = (Spill::new(Some(&folder)), Deferred::default());
        Self { archive, folder, spill, members: Vec::new(), names: HashSet::new(), deferred }
    }
}

/// The members of a tensor whose flat values have `items` items, and whose levels these many splits.
fn members_of(entry: &Entry, items: usize, splits: impl Iterator<Item = usize>) -> Vec<Member> {
    let levels = splits.map(|splits| (DType::I64, Shape::from_slice(&[splits])));
    let types = std::iter::once((entry.dtype, entry.flat_shape(items))).chain(levels);
    let named = member_names(entry).into_iter().zip(types);
    named.map(|(name, (dtype, shape))| Member { name, dtype, shape }).collect()
}

/// The name of the values, and then of each level.
fn member_names(entry: &Entry) -> Vec<String> {
    let prefix = prefix_of(&entry.name);
    let values = if entry.ragged_rank == 0 { entry.name.clone() } else { prefix.clone() + VALUES };
    std::iter::once(values)
        .chain((0..entry.ragged_rank).map(|depth| splits_name(&prefix, depth)))
        .collect()
}

fn check_unlike_splits(entry: &Entry) -> Result<()> {
    let last = entry.name.rsplit('.').next().unwrap_or_default();
    let like_splits = entry.ragged_rank == 0 && last.starts_with(&splits_name("", 0));
    ensure(!like_splits, ErrorKind::InvalidArgument, || {
        format!("`{}` would be read as row splits: rename it, or save a ragged tensor", entry.name)
    })
}

impl<A: Archive> Sink for MemberSink<A> {
    fn accept(&self, columns: &[Entry], _: usize) -> Result<()> {
        let mut new = HashSet::new();
        for entry in columns {
            self.archive.accept(entry).and(check_unlike_splits(entry))?;
            for name in member_names(entry) {
                let free = !self.names.contains(&name) && new.insert(name.clone());
                ensure(free, ErrorKind::InvalidArgument, || {
                    format!("the file already has a member named `{name}`")
                })?;
            }
        }
        Ok(())
    }

    fn begin(&mut self, columns: &[Entry]) -> Result<()> {
        self.names.extend(columns.iter().flat_map(member_names));
        self.deferred = Deferred::new(columns, Some(&self.folder));
        Ok(())
    }

    fn append(&mut self, _: &dyn Backend, columns: &[Slab<'_>]) -> Result<()> {
        self.spill.push(self.deferred.push(columns)?)
    }

    fn end(&mut self, _: &dyn Backend, columns: &[Written]) -> Result<()> {
        for (Written { entry, items }, spills) in columns.iter().zip(self.deferred.take()) {
            let levels = &spills[spills.len() - entry.ragged_rank..];
            let splits = levels.iter().map(|level| level.len() as usize / size_of::<i64>());
            self.members.extend(members_of(entry, *items, splits));
            for mut spill in spills {
                spill.replay(0..spill.len(), |piece| self.spill.push(piece))?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        let mut ends = vec![0];
        self.members.iter().for_each(|member| ends.push(ends[ends.len() - 1] + member.len()));
        self.archive.write(&self.members, &mut |member, out| {
            let bytes = ends[member]..ends[member + 1];
            self.spill.replay(bytes, |piece| out.write_all(piece).cannot("write"))
        })
    }

    fn sole(mut self: Box<Self>, backend: &dyn Backend, tensor: &Lent<'_>) -> Result<()> {
        let [rows] = tensor.shards.as_slice() else {
            return self.whole(backend, tensor).and_then(|()| self.finish());
        };
        let splits = rows.levels.iter().map(|level| level.as_slice().len());
        self.archive.write(&members_of(&tensor.entry, rows.shape[0], splits), &mut |member, out| {
            let mut write = |bytes: &[u8]| out.write_all(bytes).cannot("write");
            match member.checked_sub(1) {
                Some(depth) => with_splits_from_zero(rows.levels[depth], write),
                None => write(rows.bytes),
            }
        })
    }
}
