//! Which items a selection may return.

use tensor_core::kernel::work;
use tensor_core::kernel::{Buffer, Contiguous, Indices, ensure};
use tensor_core::{AsView, Backend, Error, ErrorKind, Index, Result, TensorView};
use tensor_ragged::AsRagged;
use tensor_ragged::kernel::{RaggedRowsMut, Splits};

/// Narrows what [`TopK::run_filtered`](crate::TopK::run_filtered) or a search may return. It applies
/// inside the selection, so a query gets k results whenever k items pass.
///
/// ```
/// use tensor_ops::{Filter, Sequential, TopK, ragged, tensor};
///
/// let scores = tensor![[9, 8, 7, 6], [1, 2, 3, 4]];
/// let (seen, in_stock) = (ragged![[0], [3, 2]], [true, false, true, true]);
/// let filter = Filter::new().exclude(&seen).allow(&in_stock);
/// let best = TopK::new(2).run_filtered(&Sequential, &scores, &filter)?;
/// assert_eq!(best.indices, ragged![[2, 3], [0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Filter<'a> {
    exclusions: Option<Exclusions<'a>>,
    allowed: Option<TensorView<'a, bool>>,
}

#[derive(Clone, Copy, Debug)]
struct Exclusions<'a> {
    ids: Indices<'a>,
    splits: Splits<'a>,
    rank: usize,
}

impl Default for Filter<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Filter<'a> {
    /// A filter that lets everything through.
    pub fn new() -> Self {
        Self { exclusions: None, allowed: None }
    }

    /// For each query, a list of ids that it must not get, in any order and with repeats.
    pub fn exclude<I: Index>(self, ids: &'a impl AsRagged<I>) -> Self {
        let ids = ids.as_ragged();
        let (splits, rank) = (ids.levels()[0], ids.rank());
        Self { exclusions: Some(Exclusions { ids: ids.as_slice().into(), splits, rank }), ..self }
    }

    /// For each item, whether any query may get it.
    pub fn allow(self, mask: &'a (impl AsView<bool> + ?Sized)) -> Self {
        Self { allowed: Some(mask.as_view()), ..self }
    }

    pub(crate) fn check(
        &self,
        backend: &dyn Backend,
        queries: usize,
        items: usize,
    ) -> Result<Checked<'a>> {
        let mut checked = Checked { items, allowed: None, exclusions: None };
        if let Some(mask) = &self.allowed {
            ensure(mask.shape() == [items], ErrorKind::Shape, || {
                format!("the allow mask has shape {:?}, but there are {items} items", mask.shape())
            })?;
            checked.allowed = Some(mask.contiguous(backend)?);
        }
        if let Some(Exclusions { ids, splits, rank }) = self.exclusions {
            check_id_lists(backend, "excluded", (ids, splits, rank), queries, items)?;
            checked.exclusions = Some(Sorted::new(backend, ids, splits, checked.allowed())?);
        }
        Ok(checked)
    }
}

/// Checks that ragged ids of this rank are one list for each query, and all name an item.
pub(crate) fn check_id_lists(
    backend: &dyn Backend,
    what: &str,
    (ids, splits, rank): (Indices<'_>, Splits<'_>, usize),
    queries: usize,
    items: usize,
) -> Result<()> {
    ensure(rank == 2, ErrorKind::Shape, || format!("the {what} ids have rank {rank}, not 2"))?;
    ensure(splits.nrows() == queries, ErrorKind::Shape, || {
        format!("there are {} lists of {what} ids, but {queries} queries", splits.nrows())
    })?;
    let Some(position) = ids.first_outside(backend, items) else { return Ok(()) };
    let (id, query) = (ids.value(position), splits.row_of(position));
    let place = format!("query {query}, position {}", position - splits.start(query));
    Err(Error::new(
        ErrorKind::OutOfRange,
        format!("{what} id {id} ({place}) is outside the {items} items"),
    ))
}

/// A filter that fits its queries and items.
pub(crate) struct Checked<'a> {
    items: usize,
    allowed: Option<Contiguous<'a, bool>>,
    exclusions: Option<Sorted<'a>>,
}

/// Each query's excluded ids: at the start of its row, the `counts` distinct allowed ones, in order.
struct Sorted<'a> {
    ids: Buffer<usize>,
    splits: Splits<'a>,
    counts: Buffer<usize>,
}

impl<'a> Sorted<'a> {
    fn new(
        backend: &dyn Backend,
        ids: Indices<'_>,
        splits: Splits<'a>,
        allowed: Option<&[bool]>,
    ) -> Result<Self> {
        let (mut sorted, mut counts) =
            (Buffer::scratch(ids.len())?, Buffer::scratch(splits.nrows())?);
        let out = (RaggedRowsMut { values: &mut sorted, splits, width: 1 }, &mut counts[..]);
        let parts = splits.parts(backend, work::SCALAR_STEP, 8 * work::SCALAR_STEP);
        work::run(backend, &parts, out, |queries, (mut lists, counts)| {
            ids.range(splits.span(queries)).widen_into(lists.values);
            for (n, count) in counts.iter_mut().enumerate() {
                let list = lists.row(n);
                list.sort_unstable();
                *count = 0;
                for slot in 0..list.len() {
                    let id = list[slot];
                    if list[..*count].last() != Some(&id)
                        && allowed.is_none_or(|allowed| allowed[id])
                    {
                        list[*count] = id;
                        *count += 1;
                    }
                }
            }
        });
        Ok(Self { ids: sorted, splits, counts })
    }
}

impl Checked<'_> {
    pub(crate) fn allowed(&self) -> Option<&[bool]> {
        self.allowed.as_deref()
    }

    pub(super) fn allowed_count(&self) -> usize {
        self.allowed().map_or(self.items, |mask| mask.iter().filter(|&&allowed| allowed).count())
    }

    /// The allowed items that `query` must not get, in order.
    pub(crate) fn excluded(&self, query: usize) -> &[usize] {
        let Some(Sorted { ids, splits, counts }) = &self.exclusions else { return &[] };
        &ids[splits.start(query)..][..counts[query]]
    }

    #[cfg(feature = "matmul")]
    #[inline]
    pub(crate) fn passes(&self, query: usize, item: usize) -> bool {
        self.allowed().is_none_or(|allowed| allowed[item])
            && self.excluded(query).binary_search(&item).is_err()
    }
}
