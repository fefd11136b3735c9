//! Choosing by name on the command line.

use crate::error::Result;

/// The items that any of `filters` picks, in their own order, or all if there is no filter.
///
/// A filter that is an item's name picks that item alone. Any other picks the names that contain
/// it, and is an error if there is none.
pub fn select<'a, T>(
    items: impl IntoIterator<Item = &'a T>,
    name: impl Fn(&T) -> &str,
    filters: &[String],
) -> Result<Vec<&'a T>> {
    let items = Vec::from_iter(items);
    let names = Vec::from_iter(items.iter().map(|item| name(item)));
    let picks = |filter: &str, name: &str| match names.contains(&filter) {
        true => name == filter,
        false => name.contains(filter),
    };
    if let Some(idle) = filters.iter().find(|filter| !names.iter().any(|name| picks(filter, name)))
    {
        return Err(format!("`{idle}` matches none of {}", names.join(", ")).into());
    }
    let picked = |item: &&T| filters.is_empty() || filters.iter().any(|f| picks(f, name(item)));
    Ok(items.iter().copied().filter(picked).collect())
}
