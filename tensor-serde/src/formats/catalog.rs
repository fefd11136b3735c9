//! What a file holds.

use std::collections::{BTreeMap, HashMap};

use crate::data::{Entry, Standing};

/// Something in a file that is not among its [`entries`](crate::Reader::entries): what cannot be
/// read, and what is read only by its name, such as strings.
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
    /// One that can be read, of numbers or of strings.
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
    /// All that can be read.
    entries: Vec<Entry>,
    /// The two public lists, between which everything is divided.
    listed: Vec<Entry>,
    unlisted: Vec<Unreadable>,
    order: Vec<Place>,
    by_name: HashMap<String, Vec<Place>>,
    pub metadata: BTreeMap<String, String>,
    /// Which save a table folder holds.
    pub save: Option<u64>,
}

#[derive(Clone, Copy)]
enum Place {
    Entry(usize),
    Unlisted(usize),
}

impl Catalog {
    pub fn with_metadata(pairs: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { metadata: pairs.into_iter().collect(), ..Self::default() }
    }

    pub fn add(&mut self, entry: Entry) {
        self.place(&entry.name, Place::Entry(self.entries.len()));
        if entry.standing == Standing::Listed {
            self.listed.push(entry.clone());
        } else {
            let reason = format!("it is {entry}, which is read by its name");
            self.unlisted.push(Unreadable::aside(&entry.name, reason));
        }
        self.entries.push(entry);
    }

    pub fn add_other(&mut self, other: Unreadable) {
        self.place(&other.name, Place::Unlisted(self.unlisted.len()));
        self.unlisted.push(other);
    }

    fn place(&mut self, name: &str, place: Place) {
        self.order.push(place);
        self.by_name.entry(name.into()).or_default().push(place);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn listed(&self) -> &[Entry] {
        &self.listed
    }

    pub fn unlisted(&self) -> &[Unreadable] {
        &self.unlisted
    }

    /// Everything, in the order in which it was added.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = Column<'_>> + Clone {
        self.order.iter().map(|&place| match place {
            Place::Entry(position) => Column::Tensor(&self.entries[position]),
            Place::Unlisted(position) => Column::Unreadable(&self.unlisted[position]),
        })
    }

    /// What cannot be read at all.
    pub fn unreadable(&self) -> impl Iterator<Item = &Unreadable> + Clone {
        self.columns().filter_map(|column| match column {
            Column::Unreadable(other) => Some(other),
            Column::Tensor(_) => None,
        })
    }

    /// All that is called `name`: the position of an entry, or what cannot be read.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Result<usize, &Unreadable>> {
        self.by_name.get(name).into_iter().flatten().map(|&place| match place {
            Place::Entry(position) => Ok(position),
            Place::Unlisted(position) => Err(&self.unlisted[position]),
        })
    }
}
