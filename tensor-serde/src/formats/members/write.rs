//! Taking tensors apart into members.

use std::collections::HashSet;
use std::ops::Range;
use std::path::PathBuf;

use tensor_core::kernel::{Shape, ensure};
use tensor_core::{Backend, DType, ErrorKind, Result};

use super::{VALUES, prefix_of, splits_name};
use crate::data::{Entry, Slab};
use crate::formats::sink::Sink;
use crate::io::{Spill, SplitsSpill};

/// A dense tensor whose bytes wait in the spill.
pub(crate) struct Member {
    pub name: String,
    pub dtype: DType,
    pub shape: Shape,
    pub bytes: Range<u64>,
}

/// A format of dense members, which needs their shapes before their bytes.
pub(crate) trait Archive: Send {
    fn accept(&self, entry: &Entry, earlier: usize) -> Result<()>;

    fn write(self, members: Vec<Member>, spill: &mut Spill) -> Result<()>;
}

pub(crate) struct MemberSink<A> {
    archive: A,
    folder: PathBuf,
    spill: Spill,
    members: Vec<Member>,
    names: HashSet<String>,
    levels: Vec<SplitsSpill>,
}

impl<A> MemberSink<A> {
    pub fn new(archive: A, folder: PathBuf) -> Self {
        let spill = Spill::new(Some(&folder));
        Self {
            archive,
            folder,
            spill,
            members: Vec::new(),
            names: HashSet::new(),
            levels: Vec::new(),
        }
    }

    /// Makes a member of what was spilled since the last one.
    fn close_member(&mut self, name: String, dtype: DType, shape: Shape) {
        let bytes = self.members.last().map_or(0, |last| last.bytes.end)..self.spill.len();
        self.members.push(Member { name, dtype, shape, bytes });
    }
}

/// The name of the values, and then of each level.
fn member_names(entry: &Entry) -> Vec<String> {
    let prefix = prefix_of(&entry.name);
    let values = if entry.ragged_rank == 0 { entry.name.clone() } else { prefix.clone() + VALUES };
    std::iter::once(values)
        .chain((0..entry.ragged_rank).map(|depth| splits_name(&prefix, depth)))
        .collect()
}

impl<A: Archive> Sink for MemberSink<A> {
    fn accept(&self, entry: &Entry, earlier: usize) -> Result<()> {
        self.archive.accept(entry, earlier)?;
        let last = entry.name.rsplit('.').next().unwrap_or_default();
        let like_splits = entry.ragged_rank == 0 && last.starts_with(&splits_name("", 0));
        ensure(!like_splits, ErrorKind::InvalidArgument, || {
            format!(
                "`{}` would be read as row splits: rename it, or save a ragged tensor",
                entry.name
            )
        })?;
        member_names(entry).iter().try_for_each(|name| {
            ensure(!self.names.contains(name), ErrorKind::InvalidArgument, || {
                format!("the file already has a member named `{name}`")
            })
        })
    }

    fn begin(&mut self, entry: &Entry) -> Result<()> {
        self.names.extend(member_names(entry));
        self.levels.resize_with(entry.ragged_rank, || SplitsSpill::new(Some(&self.folder)));
        Ok(())
    }

    fn append(&mut self, _: &dyn Backend, rows: &Slab<'_>) -> Result<()> {
        self.levels.iter_mut().zip(&rows.levels).try_for_each(|(level, &new)| level.push(new))?;
        self.spill.push(rows.bytes)
    }

    fn end(&mut self, _: &dyn Backend, entry: &Entry, items: usize) -> Result<()> {
        let mut names = member_names(entry);
        self.close_member(names.remove(0), entry.dtype, entry.flat_shape(items));
        for (name, SplitsSpill { mut bytes, .. }) in
            names.into_iter().zip(std::mem::take(&mut self.levels))
        {
            bytes.replay(0..bytes.len(), |piece| self.spill.push(piece))?;
            let splits = bytes.len() as usize / size_of::<i64>();
            self.close_member(name, DType::I64, Shape::from_slice(&[splits]));
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.archive.write(self.members, &mut self.spill)
    }
}
