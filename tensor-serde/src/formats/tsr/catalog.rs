//! Between the footer's records and entries. A footer that passes here can be trusted with lengths.

use std::collections::HashSet;

use tensor_core::kernel::{Shape, check_rank, element_count, ensure, join_shapes};
use tensor_core::{DType, ErrorKind, Partition, Result};

use super::layout::{BLOCK, Footer, HEADER_BYTES, MAX_TENSORS, Record, Section};
use crate::data::{Entry, Kind};
use crate::formats::catalog::{Catalog, Unreadable};
use crate::io::{corrupt, unsupported};

const PARTITION: &str = "partition";
const PARTITIONS: [(Partition, &str); 2] = [(Partition::Mod, "mod"), (Partition::Div, "div")];
/// Ragged strings are `strings` too, and have more sections.
const KINDS: [Kind; 6] =
    [Kind::Dense, Kind::Ragged, Kind::Sharded, Kind::Int8, Kind::Int4, Kind::Strings];
pub const SPLIT_BYTES: usize = size_of::<i64>();

/// Where an entry's bytes are.
pub struct Placement {
    /// The flat values and then each level of splits, or each shard.
    pub sections: Vec<Section>,
    /// The first dimension of the flat values, or of the flat strings.
    pub items: usize,
}

/// A footer, checked.
#[derive(Default)]
pub struct Contents {
    pub catalog: Catalog,
    /// One for each of the catalog's entries.
    pub placements: Vec<Placement>,
    /// The sections of tensors that only a later release can read.
    pub other_sections: Vec<Section>,
}

pub fn record(entry: &Entry, items: usize, sections: Vec<Section>) -> Record<String> {
    let partition = PARTITIONS.iter().find(|(known, _)| Some(*known) == entry.partition());
    let (kind, shape) = match entry.is_text() && !entry.scalar {
        true => (Kind::Strings, join_shapes(&[&[items], &entry.string_dims])),
        false => (entry.kind, entry.flat_shape(items)),
    };
    Record {
        name: entry.name.clone(),
        kind: kind.name().into(),
        dtype: entry.dtype.name().into(),
        shape: shape.iter().map(|&dim| dim as u64).collect(),
        attributes: Vec::from_iter(partition.map(|&(_, name)| (PARTITION.into(), name.into()))),
        sections,
    }
}

/// Checks a footer that starts at `end`.
pub fn contents(footer: Footer<&str>, end: u64) -> Result<Contents> {
    let count = footer.tensors.len();
    ensure(count <= MAX_TENSORS, ErrorKind::Corrupt, || {
        format!("{count} tensors are above the limit of {MAX_TENSORS}")
    })?;
    check_tiling(footer.tensors.iter().flat_map(|record| &record.sections), end)?;
    ensure(footer.metadata.is_sorted_by(|a, b| a.0 < b.0), ErrorKind::Corrupt, || {
        "the metadata's keys are repeated or out of order".into()
    })?;
    let mut contents = Contents::default();
    contents.catalog.metadata =
        footer.metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    let mut names = HashSet::new();
    for record in footer.tensors {
        let name = record.name;
        ensure(names.insert(name), ErrorKind::Corrupt, || {
            format!("two tensors are named `{name}`")
        })?;
        match describe(&record) {
            Ok((entry, items)) => {
                contents.catalog.add(entry);
                contents.placements.push(Placement { sections: record.sections, items });
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                contents.catalog.add_other(Unreadable::rival(name, error));
                contents.other_sections.extend(record.sections);
            }
            Err(error) => return Err(corrupt(format_args!("tensor `{name}`: {error}"))),
        }
    }
    Ok(contents)
}

/// The sections must follow each other from the header to `end`, so that no byte escapes a checksum.
fn check_tiling<'a>(sections: impl Iterator<Item = &'a Section>, end: u64) -> Result<()> {
    let mut position = HEADER_BYTES;
    for section in sections {
        let (due, Section { offset, len, .. }) = (Section::at(position), section);
        ensure(
            offset.checked_add(*len).is_some_and(|stop| stop <= end),
            ErrorKind::Corrupt,
            || format!("{len} bytes at offset {offset} reach beyond the data, which ends at {end}"),
        )?;
        ensure(
            (*offset, section.padding) == (due.offset, due.padding),
            ErrorKind::Corrupt,
            || {
                format!(
                    "the section at offset {offset} does not follow the one that ends at {position}"
                )
            },
        )?;
        let checksums = section.block_checksums.len();
        ensure(checksums as u64 == len.div_ceil(BLOCK as u64), ErrorKind::Corrupt, || {
            format!("the section at offset {offset} has {checksums} checksums for {len} bytes")
        })?;
        position = offset + len;
    }
    ensure(position == end, ErrorKind::Corrupt, || {
        format!("the sections end at {position}, but the footer starts at {end}")
    })
}

fn describe(record: &Record<&str>) -> Result<(Entry, usize)> {
    let later =
        |what: &str, name: &str| unsupported(format!("{what} `{name}` needs a later release"));
    let kind = KINDS.into_iter().find(|kind| kind.name() == record.kind);
    let kind = kind.ok_or_else(|| later("its kind", record.kind))?;
    let dtype: DType = record.dtype.parse().map_err(|_| later("its element type", record.dtype))?;
    let is_table = kind == Kind::Sharded || kind.is_quantized();
    let mut partition = None;
    for &(key, value) in &record.attributes {
        let known = PARTITIONS.iter().find(|(_, name)| (key, value) == (PARTITION, name));
        let known = known.filter(|_| is_table && partition.is_none());
        partition = Some(known.ok_or_else(|| later("its attribute", &format!("{key}={value}")))?.0);
    }

    let (sections, count) = (&record.sections, record.sections.len());
    let ragged_rank = match kind {
        Kind::Ragged => count.saturating_sub(1),
        Kind::Strings => count.saturating_sub(2),
        _ => 0,
    };
    check_rank(record.shape.len() + ragged_rank)?;
    let shape =
        Shape::from_iter(record.shape.iter().map(|&dim| dim.try_into().unwrap_or(usize::MAX)));
    let elements = element_count(&shape)?;
    let well_formed = match kind {
        Kind::Dense => count == 1,
        Kind::Ragged => count > 1 && !shape.is_empty(),
        Kind::Sharded => count > 0 && !shape.is_empty(),
        Kind::Strings => {
            let has_ends =
                count > 1 && sections[count - 1].len as u128 == (elements as u128 + 1) * 8;
            has_ends && dtype == DType::U8 && (ragged_rank == 0 || !shape.is_empty())
        }
        quantized => {
            let has_rows =
                matches!(*shape, [_, bytes] if quantized.row_format().width(bytes).is_some());
            count > 0 && dtype == DType::U8 && has_rows
        }
    };
    ensure(well_formed && is_table == partition.is_some(), ErrorKind::Corrupt, || {
        format!("{count} sections of {dtype} with shape {shape:?} are no {kind} tensor")
    })?;

    let sharding = partition.map(|partition| (count, partition));
    let mut entry = match kind {
        Kind::Strings => Entry::strings(record.name, &shape, ragged_rank),
        _ => Entry { kind, sharding, ..Entry::new(record.name, dtype, &shape, ragged_rank) },
    };
    let (items, locator) = (entry.rows, entry.locator());
    let (shards, levels) = match kind {
        Kind::Strings => (&[][..], &sections[1..=ragged_rank]),
        _ => sections.split_at(count - ragged_rank),
    };
    for (shard, Section { len, .. }) in shards.iter().enumerate() {
        let due = locator.shard_rows(shard) as u128 * entry.item_bytes() as u128;
        ensure(u128::from(*len) == due, ErrorKind::Corrupt, || {
            format!("a section has {len} bytes, but shape {shape:?} of {dtype} gives it {due}")
        })?;
    }
    for Section { len, .. } in levels {
        let whole = *len > 0 && len.is_multiple_of(SPLIT_BYTES as u64);
        ensure(whole, ErrorKind::Corrupt, || format!("{len} bytes are not row splits"))?;
    }
    ensure(
        sections.iter().all(|section| isize::try_from(section.len).is_ok()),
        ErrorKind::Unsupported,
        || "it is too large for this machine's addresses".into(),
    )?;
    entry.rows = levels.first().map_or(items, level_rows);
    Ok((entry, items))
}

/// The number of rows that a section of splits describes.
pub fn level_rows(splits: &Section) -> usize {
    splits.len as usize / SPLIT_BYTES - 1
}
