//! Which items a selection may return.

use tensor_core::kernel::work;
use tensor_core::kernel::{Buffer, Contiguous, Indices, PackedIndices, copy, ensure, same_type};
use tensor_core::{AsView, Backend, Error, ErrorKind, Index, Result, Tensor, TensorView};
use tensor_ragged::kernel::{RaggedRowsMut, Splits, splits_of};
use tensor_ragged::{AsRagged, RaggedView};

/// Narrows what [`TopK::run_filtered`](crate::TopK::run_filtered) or a search may return. It applies
/// inside the selection, so a query gets k results whenever k items pass. Each call of `exclude` or
/// `allow` narrows it further.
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
    exclusions: Vec<Exclusions<'a>>,
    masks: Vec<TensorView<'a, bool>>,
}

#[derive(Clone, Copy, Debug)]
struct Exclusions<'a> {
    ids: Ids<'a>,
    splits: Splits<'a>,
    rank: usize,
}

#[derive(Clone, Copy, Debug)]
enum Ids<'a> {
    InPlace(Indices<'a>),
    Short(&'a [u16]),
}

impl<'a> Ids<'a> {
    fn new<I: Index>(ids: &'a [I]) -> Self {
        let short = || Self::Short(same_type(ids).expect("other ids are read in place"));
        Indices::in_place(ids).map_or_else(short, Self::InPlace)
    }
}

impl Default for Filter<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Filter<'a> {
    /// A filter that lets everything through.
    pub fn new() -> Self {
        Self { exclusions: Vec::new(), masks: Vec::new() }
    }

    /// For each query, a list of ids that it must not get, in any order and with repeats.
    pub fn exclude<I: Index>(self, ids: &'a impl AsRagged<I>) -> Self {
        self.exclude_view(&ids.as_ragged())
    }

    /// For each item, whether any query may get it.
    pub fn allow(self, mask: &'a (impl AsView<bool> + ?Sized)) -> Self {
        self.allow_view(mask.as_view())
    }

    pub(crate) fn exclude_view<I: Index>(mut self, ids: &RaggedView<'a, I>) -> Self {
        let (splits, rank) = (ids.levels()[0], ids.rank());
        self.exclusions.push(Exclusions { ids: Ids::new(ids.as_slice()), splits, rank });
        self
    }

    pub(crate) fn allow_view(mut self, mask: TensorView<'a, bool>) -> Self {
        self.masks.push(mask);
        self
    }

    /// A filter of only its exclusions, and one of only its masks.
    #[cfg(feature = "cluster")]
    pub(crate) fn split(&self) -> (Self, Self) {
        let Self { exclusions, masks } = self.clone();
        (Self { exclusions, ..Self::new() }, Self { masks, ..Self::new() })
    }

    pub(crate) fn check(
        &self,
        backend: &dyn Backend,
        queries: usize,
        items: usize,
    ) -> Result<Checked<'a>> {
        let mut checked = Checked { items, allowed: None, exclusions: None };
        for mask in &self.masks {
            ensure(mask.shape() == [items], ErrorKind::Shape, || {
                format!("the allow mask has shape {:?}, but there are {items} items", mask.shape())
            })?;
            let mask = mask.contiguous(backend)?;
            checked.allowed = Some(match checked.allowed() {
                None => mask,
                Some(earlier) => Contiguous::Copied(both(earlier, &mask)?),
            });
        }
        for &Exclusions { ids, splits, rank } in &self.exclusions {
            let check = |ids: Indices<'_>| {
                check_id_lists(backend, "excluded", (ids, splits, rank), queries, items)
            };
            match ids {
                Ids::InPlace(ids) => check(ids)?,
                Ids::Short(ids) => check(PackedIndices::new(backend, &ids.into())?.indices())?,
            }
        }
        if !self.exclusions.is_empty() {
            checked.exclusions = Some(Sorted::new(backend, &self.exclusions, checked.allowed())?);
        }
        Ok(checked)
    }
}

fn both(a: &[bool], b: &[bool]) -> Result<Buffer<bool>> {
    let mut both = Buffer::scratch(a.len())?;
    both.iter_mut().zip(a.iter().zip(b)).for_each(|(both, (a, b))| *both = a & b);
    Ok(both)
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
    exclusions: Option<Sorted>,
}

/// Each query's excluded ids: at the start of its row, the `counts` distinct allowed ones, in order.
struct Sorted {
    ids: Buffer<usize>,
    splits: Tensor<i64>,
    counts: Buffer<usize>,
}

impl Sorted {
    /// There is at least one of `given`, and all have one number of lists.
    fn new(
        backend: &dyn Backend,
        given: &[Exclusions<'_>],
        allowed: Option<&[bool]>,
    ) -> Result<Self> {
        let total = |query| given.iter().map(|lists| lists.splits.row(query).len()).sum();
        let joined = splits_of(backend, given[0].splits.nrows(), &total)?;
        let splits = Splits::trusted(joined.as_slice());
        let (mut sorted, mut counts) =
            (Buffer::scratch(splits.items())?, Buffer::scratch(splits.nrows())?);
        let out = (RaggedRowsMut { values: &mut sorted, splits, width: 1 }, &mut counts[..]);
        let parts = splits.parts(backend, work::SCALAR_STEP, 8 * work::SCALAR_STEP);
        work::run(backend, &parts, out, |queries, (mut lists, counts)| {
            for (n, (query, count)) in queries.zip(counts).enumerate() {
                let (list, mut filled) = (lists.row(n), 0);
                for (ids, own) in given.iter().map(|lists| (lists.ids, lists.splits.row(query))) {
                    let out = &mut list[filled..][..own.len()];
                    filled += own.len();
                    match ids {
                        Ids::InPlace(ids) => ids.range(own).widen_into(out),
                        Ids::Short(ids) => copy::cast_values(&ids[own], out),
                    }
                }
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
        Ok(Self { ids: sorted, splits: joined, counts })
    }
}

impl Checked<'_> {
    pub(crate) fn allowed(&self) -> Option<&[bool]> {
        self.allowed.as_deref()
    }

    pub(crate) fn allowed_count(&self) -> usize {
        self.allowed().map_or(self.items, |mask| mask.iter().filter(|&&allowed| allowed).count())
    }

    /// The allowed items that `query` must not get, in order.
    pub(crate) fn excluded(&self, query: usize) -> &[usize] {
        let Some(Sorted { ids, splits, counts }) = &self.exclusions else { return &[] };
        &ids[splits.as_slice()[query] as usize..][..counts[query]]
    }

    #[cfg(feature = "search")]
    #[inline]
    pub(crate) fn passes(&self, query: usize, item: usize) -> bool {
        self.allowed().is_none_or(|allowed| allowed[item])
            && self.excluded(query).binary_search(&item).is_err()
    }
}
