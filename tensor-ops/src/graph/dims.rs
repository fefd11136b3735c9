//! Shapes that are known only in part.

use std::fmt;

use smallvec::SmallVec;
use tensor_core::kernel::{check_rank, ensure, resolve_axis};
use tensor_core::{Element, Error, ErrorKind, Result};
use tensor_ragged::RaggedView;

/// One dimension, if it is known.
pub(super) type Dim = Option<usize>;

/// The dimensions of a tensor whose rank is known.
pub(super) type Axes = SmallVec<[Dim; 4]>;

/// What is known of a node's shape before a run: nothing, or its rank and any of its dimensions.
///
/// ```
/// use tensor_ops::graph::Dims;
///
/// assert_eq!(Dims::from([2, 3]).to_string(), "[2, 3]");
/// assert_eq!(Dims::from([None, Some(64)]).to_string(), "[?, 64]");
/// assert_eq!(Dims::of_rank(3).ragged(2).to_string(), "[?, ~, ~]");
/// assert_eq!(Dims::unknown().to_string(), "[..]");
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Dims {
    axes: Option<Axes>,
    ragged_rank: usize,
}

impl Dims {
    /// Any shape of any rank.
    pub fn unknown() -> Self {
        Self::default()
    }

    /// The shape of a single value.
    pub fn scalar() -> Self {
        Self::of_rank(0)
    }

    /// Any shape with `rank` dimensions.
    pub fn of_rank(rank: usize) -> Self {
        // Every rank past the limit is refused later, so a huge one need not be allocated.
        std::iter::repeat_n(None, rank.min(u8::MAX.into())).collect()
    }

    /// Marks the `ragged_rank` dimensions after the first as ragged. They must be unknown.
    #[must_use]
    pub fn ragged(self, ragged_rank: usize) -> Self {
        Self { ragged_rank, ..self }
    }

    /// The number of dimensions, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.axes().map(<[_]>::len)
    }

    /// The number of ragged dimensions: 0 for a dense node.
    pub fn ragged_rank(&self) -> usize {
        self.ragged_rank
    }

    /// The dimensions, if the rank is known. Unknown and ragged ones are `None`.
    pub fn axes(&self) -> Option<&[Option<usize>]> {
        self.axes.as_deref()
    }

    pub(super) fn of_ragged<T: Element>(view: &RaggedView<'_, T>) -> Self {
        let ragged = std::iter::repeat_n(None, view.ragged_rank());
        let inner = view.inner_shape().iter().copied().map(Some);
        Self::from_iter([Some(view.nrows())].into_iter().chain(ragged).chain(inner))
            .ragged(view.ragged_rank())
    }

    /// The dimensions of `parts`, one after another.
    pub(super) fn join(parts: &[&[Dim]]) -> Self {
        parts.iter().flat_map(|part| part.iter().copied()).collect()
    }

    /// The dimension of `axis`, if both are known to exist.
    pub(super) fn dim(&self, axis: usize) -> Dim {
        *self.axes()?.get(axis)?
    }

    /// The shape, if all of it is known.
    pub(super) fn shape(&self) -> Option<Vec<usize>> {
        self.axes()?.iter().copied().collect()
    }

    /// These dimensions after `change`, which is skipped if the rank is unknown.
    pub(super) fn edit(&self, change: impl FnOnce(&mut Axes) -> Result<()>) -> Result<Self> {
        let mut edited = self.clone();
        edited.axes.as_mut().map_or(Ok(()), change)?;
        Ok(edited)
    }

    /// Fails if the rank is known and has no such axis.
    pub(super) fn along(&self, axis: isize) -> Result<Self> {
        self.edit(|axes| resolve_axis(axis, axes.len()).map(drop))
    }

    /// The dimensions of `what`, which must have `rank` of them.
    pub(super) fn require_rank(&self, rank: usize, what: &str) -> Result<Axes> {
        ensure(self.rank().is_none_or(|own| own == rank), ErrorKind::Shape, || {
            format!("{what} must have rank {rank}, not shape {self}")
        })?;
        Ok((0..rank).map(|axis| self.dim(axis)).collect())
    }

    /// Whether a dense tensor of `shape` fits.
    #[inline]
    pub(super) fn admits(&self, shape: &[usize]) -> bool {
        self.axes().is_none_or(|axes| {
            axes.len() == shape.len() && axes.iter().zip(shape).all(|(&a, &b)| agree(a, Some(b)))
        })
    }

    /// What is known of a tensor that has both shapes.
    pub(super) fn merge(&self, other: &Self) -> Result<Self> {
        let mismatch =
            || Error::new(ErrorKind::Shape, format!("shapes {self} and {other} do not match"));
        match (self.axes(), other.axes()) {
            _ if self.ragged_rank != other.ragged_rank => Err(mismatch()),
            (None, _) => Ok(other.clone()),
            (_, None) => Ok(self.clone()),
            (Some(a), Some(b)) if a.len() == b.len() => {
                let merged = a.iter().zip(b).map(|(&a, &b)| agree(a, b).then_some(a.or(b)));
                Ok(merged.collect::<Option<Self>>().ok_or_else(mismatch)?.ragged(self.ragged_rank))
            }
            _ => Err(mismatch()),
        }
    }

    /// What two shapes broadcast to, by NumPy's rule.
    pub(super) fn broadcast(&self, other: &Self) -> Result<Self> {
        let (Some(a), Some(b)) = (self.axes(), other.axes()) else { return Ok(Self::unknown()) };
        let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let mut axes = Axes::from(long);
        for (dim, &theirs) in axes.iter_mut().rev().zip(short.iter().rev()) {
            *dim = match (*dim, theirs) {
                (Some(1), dim) | (dim, Some(1)) => dim,
                (a, b) if agree(a, b) => a.or(b),
                _ => {
                    let message = format!("shapes {self} and {other} do not broadcast");
                    return Err(Error::new(ErrorKind::Shape, message));
                }
            };
        }
        Ok(Self::from_iter(axes))
    }

    /// Fails if no tensor can have these dimensions.
    pub(super) fn check(&self) -> Result<()> {
        check_rank(self.rank().unwrap_or(self.ragged_rank.saturating_add(1)))?;
        let fits = |axes: &[Dim]| {
            axes.get(1..=self.ragged_rank).is_some_and(|ragged| ragged.iter().all(Option::is_none))
        };
        ensure(self.ragged_rank == 0 || self.axes().is_none_or(fits), ErrorKind::Shape, || {
            let (dense, ragged_rank) = (self.clone().ragged(0), self.ragged_rank);
            format!("shape {dense} lacks {ragged_rank} unknown dimensions after its first")
        })
    }
}

/// Whether two dimensions may be equal.
#[inline]
pub(super) fn agree(a: Dim, b: Dim) -> bool {
    a.zip(b).is_none_or(|(a, b)| a == b)
}

/// Whether `a` may be no larger than `b`.
pub(super) fn at_most(a: Dim, b: Dim) -> bool {
    a.zip(b).is_none_or(|(a, b)| a <= b)
}

impl FromIterator<Option<usize>> for Dims {
    fn from_iter<I: IntoIterator<Item = Option<usize>>>(axes: I) -> Self {
        Self { axes: Some(axes.into_iter().collect()), ragged_rank: 0 }
    }
}

impl From<&[usize]> for Dims {
    fn from(shape: &[usize]) -> Self {
        shape.iter().copied().map(Some).collect()
    }
}

impl From<&[Option<usize>]> for Dims {
    fn from(axes: &[Option<usize>]) -> Self {
        axes.iter().copied().collect()
    }
}

impl<const N: usize> From<[usize; N]> for Dims {
    fn from(shape: [usize; N]) -> Self {
        shape[..].into()
    }
}

impl<const N: usize> From<[Option<usize>; N]> for Dims {
    fn from(axes: [Option<usize>; N]) -> Self {
        axes[..].into()
    }
}

/// `?` is an unknown dimension, `~` a ragged one, and `..` any number of unknown ones.
impl fmt::Display for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let leading =
            if self.ragged_rank == 0 { 0 } else { self.ragged_rank.min(u8::MAX.into()) + 1 };
        let show = |axis| match self.dim(axis) {
            Some(dim) => dim.to_string(),
            None if (1..leading).contains(&axis) => "~".into(),
            None => "?".into(),
        };
        let mut parts = Vec::from_iter((0..self.rank().unwrap_or(leading)).map(show));
        parts.extend(self.axes.is_none().then(|| "..".into()));
        f.pad(&format!("[{}]", parts.join(", ")))
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
