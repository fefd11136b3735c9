//! What a file holds.

use std::collections::BTreeMap;

use crate::data::Entry;

/// Something in a file that cannot be read as a tensor, such as a column of strings.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unreadable {
    /// The name of the member, column or field.
    pub name: String,
    /// Why it is not read.
    pub reason: String,
    /// Whether a caller who gives no name may have meant it, so that no other is read in its place.
    pub(crate) is_rival: bool,
}

impl Unreadable {
    /// What was meant as a tensor.
    pub(crate) fn rival(name: impl Into<String>, reason: impl ToString) -> Self {
        Self { name: name.into(), reason: reason.to_string(), is_rival: true }
    }

    /// What plainly is something else.
    pub(crate) fn aside(name: impl Into<String>, reason: impl ToString) -> Self {
        Self { is_rival: false, ..Self::rival(name, reason) }
    }
}

/// Any tensor, member, column or field of a file, as [`Reader::columns`](crate::Reader::columns)
/// lists it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Column<'a> {
    /// One of the [`entries`](crate::Reader::entries).
    Tensor(&'a Entry),
    /// One that this release cannot read.
    Unreadable(&'a Unreadable),
}

impl<'a> Column<'a> {
    /// Its name in the file.
    pub fn name(self) -> &'a str {
        match self {
            Self::Tensor(entry) => entry.name(),
            Self::Unreadable(other) => &other.name,
        }
    }
}

#[derive(Default)]
pub(crate) struct Catalog {
    entries: Vec<Entry>,
    others: Vec<Unreadable>,
    order: Vec<Place>,
    pub metadata: BTreeMap<String, String>,
}

/// A position in one of a catalog's lists.
#[derive(Clone, Copy)]
enum Place {
    Entry(usize),
    Other(usize),
}

impl Catalog {
    pub fn with_metadata(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { metadata: pairs.into_iter().collect(), ..Self::default() }
    }

    pub fn add(&mut self, entry: Entry) {
        self.order.push(Place::Entry(self.entries.len()));
        self.entries.push(entry);
    }

    pub fn add_other(&mut self, other: Unreadable) {
        self.order.push(Place::Other(self.others.len()));
        self.others.push(other);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn others(&self) -> &[Unreadable] {
        &self.others
    }

    /// Everything, in the order in which it was added.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = Column<'_>> + Clone {
        self.order.iter().map(|&place| match place {
            Place::Entry(position) => Column::Tensor(&self.entries[position]),
            Place::Other(position) => Column::Unreadable(&self.others[position]),
        })
    }
}
