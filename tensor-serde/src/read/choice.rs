//! Which entry a caller means.

use tensor_core::{Error, ErrorKind, Result};

use crate::data::{Entry, Kind, Standing};
use crate::formats::{Catalog, Column, Format, Unreadable};
use crate::io::unsupported;

/// More would bury the message.
const MOST_NAMES: usize = 100;

/// The position of the entry called `name`.
pub(crate) fn by_name(catalog: &Catalog, format: Format, name: &str) -> Result<usize> {
    let entries = catalog.entries();
    let mut found = Vec::from_iter(catalog.named(name).filter_map(Result::ok));
    if found.is_empty() && format == Format::Csv {
        // People type headers, in whatever case they like.
        let name = name.to_lowercase();
        found.extend((0..entries.len()).filter(|&at| entries[at].name.to_lowercase() == name));
    }
    match (found.as_slice(), catalog.named(name).find_map(Result::err)) {
        (&[only], _) => Ok(only),
        ([], Some(other)) => Err(unsupported(reason(other))),
        ([], None) if catalog.columns().len() == 0 => Err(no_tensor()),
        ([], None) => {
            let (name, known) = (name.escape_debug(), names(catalog.columns().map(Column::name)));
            let is_all_text = format == Format::Csv && entries.iter().all(Entry::is_text);
            let hint = if is_all_text {
                "; if that is a row of data, use `Open::header(false)`"
            } else {
                ""
            };
            let message = format!("nothing is named `{name}`; the file has {known}{hint}");
            Err(Error::new(ErrorKind::Missing, message))
        }
        (several, _) => {
            let message = format!("{} columns are named `{}`", several.len(), name.escape_debug());
            Err(Error::new(ErrorKind::InvalidArgument, message))
        }
    }
}

/// The position of the only entry that qualifies, for a caller who gave no name and `wants` a kind
/// or any.
pub(super) fn only(catalog: &Catalog, format: Format, wants: Option<Kind>) -> Result<usize> {
    let entries = catalog.entries();
    let among = |qualifies: &dyn Fn(&Entry) -> bool| {
        Some(Vec::from_iter((0..entries.len()).filter(|&at| qualifies(&entries[at]))))
            .filter(|found| !found.is_empty())
    };
    let wants_text = wants.is_some_and(Kind::is_text);
    let strings =
        wants_text.then(|| among(&|entry| Some(entry.kind) == wants).or(among(&Entry::is_text)));
    let numbers = || {
        let listed = |entry: &Entry| entry.standing == Standing::Listed;
        let only_lists =
            format.is_columnar() && among(&|entry| listed(entry) && entry.depth() > 0).is_some();
        among(&|entry| {
            listed(entry) && (entry.depth() > 0 || !only_lists) || entry.standing == Standing::Rival
        })
    };
    let found = (strings.flatten().or_else(numbers))
        .or_else(|| among(&|entry| !entry.is_text()))
        .unwrap_or_else(|| (0..entries.len()).collect());

    let in_doubt =
        found.is_empty() || !wants_text && catalog.unreadable().any(|other| other.is_rival);
    if let (&[only], false) = (found.as_slice(), in_doubt) {
        return Ok(only);
    }
    // The caller is told of all that there is to choose from.
    let reasons = Vec::from_iter(catalog.unreadable().take(MOST_NAMES).map(reason)).join("; ");
    if in_doubt {
        let all = names(entries.iter().map(Entry::name));
        return Err(match entries {
            [] if reasons.is_empty() => no_tensor(),
            [] => unsupported(reasons),
            _ => unsupported(format!("{reasons}; for another, pick one by name: {all}")),
        });
    }
    let qualifying = names(found.iter().map(|&at| entries[at].name()));
    let mut message = format!("{} tensors qualify, so pick one by name: {qualifying}", found.len());
    if found.len() < entries.len() {
        let rest = (0..entries.len()).filter(|at| found.binary_search(at).is_err());
        message += &format!("; the file also has {}", names(rest.map(|at| entries[at].name())));
    }
    if !reasons.is_empty() {
        message += &format!("; {reasons}");
    }
    if let Some((name, doubt)) = entries.iter().find_map(|own| Some((&own.name, own.doubt()?))) {
        message += &format!("; `{}` is in doubt: {doubt}", name.escape_debug());
    }
    Err(Error::new(ErrorKind::InvalidArgument, message))
}

fn no_tensor() -> Error {
    Error::new(ErrorKind::Missing, "the file holds no tensor")
}

pub(crate) fn reason(other: &Unreadable) -> String {
    format!("`{}` cannot be read: {}", other.name.escape_debug(), other.reason)
}

fn names<'a>(mut all: impl Iterator<Item = &'a str>) -> String {
    let shown = all.by_ref().take(MOST_NAMES).map(|name| format!("`{}`", name.escape_debug()));
    let shown = Vec::from_iter(shown).join(", ");
    match all.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
