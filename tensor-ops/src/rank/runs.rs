//! The best few of a list of entries that are more than a key.

/// Puts the lowest `k` of `entries` first, in order. It allocates nothing.
pub(crate) fn sort_best<E: Ord>(entries: &mut [E], k: usize) {
    // Partitioning first pays only if it spares the sort a good share of the entries.
    if k < entries.len() - entries.len() / 8 {
        entries.select_nth_unstable(k).0.sort_unstable();
    } else {
        entries.sort_unstable();
    }
}

/// Cuts `entries` to the lowest `k`, in order.
pub(crate) fn keep_best<E: Ord>(entries: &mut Vec<E>, k: usize) {
    sort_best(entries, k);
    entries.truncate(k);
}
