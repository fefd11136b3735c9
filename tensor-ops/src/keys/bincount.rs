//! `bincount`: how often each id occurs.

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    INDEX_BLOCK, IndexBlock, Indices, PackedIndices, copy, ensure, operation,
};
use tensor_core::{
    AsView, Backend, ErrorKind, Index, Number, Parallel, Result, Tensor, TensorView, vectorize,
};
use tensor_ragged::kernel::check_same_rows;

use crate::batch::AsBatch;
use crate::scatter::{Reduce, ScatterRows};

/// Up to this many cells are cleared in reused memory, which spares their page faults. More get new
/// pages, so that a stray large id takes no memory for the cells below it.
const MOST_FILLED: usize = 1 << 23;

/// How often each id from 0 to the largest occurs in `ids`. [`Bincount`] has the rules.
///
/// ```
/// assert_eq!(tensor_ops::bincount([3, 0, 3])?, [1, 0, 0, 2]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Bincount::run`].
#[doc(alias = "histogram")]
#[expect(clippy::disallowed_methods)]
pub fn bincount(ids: impl AsBatch<Element: Index>) -> Result<Tensor<i64>> {
    Bincount::new().run(&Parallel::new(), ids)
}

/// [`bincount`] with options.
///
/// The ids may be dense or ragged, of any rank, and are all counted together. The result has a cell
/// for every id up to the largest, so count sparse ones with [`unique`](crate::unique).
///
/// ```
/// use tensor_ops::{Bincount, Sequential};
///
/// let totals = Bincount::new().min_length(3).run_weighted(&Sequential, [1, 1], [0.5, 2.0])?;
/// assert_eq!(totals, [0.0, 2.5, 0.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Bincount {
    min_length: usize,
}

impl Bincount {
    /// Gives as many cells as the ids need.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives at least this many cells.
    #[doc(alias = "minlength")]
    pub fn min_length(self, min_length: usize) -> Self {
        Self { min_length }
    }

    /// Counts the ids.
    ///
    /// # Errors
    ///
    /// If an id is negative, or the result cannot be allocated.
    pub fn run(
        &self,
        backend: &dyn Backend,
        ids: impl AsBatch<Element: Index>,
    ) -> Result<Tensor<i64>> {
        operation("bincount", || self.add(backend, &ids.as_batch().flat, 1i64.as_view()))
    }

    /// Adds up each id's weights, in input order.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run), and unless the weights have the structure of the ids.
    pub fn run_weighted<T: Number>(
        &self,
        backend: &dyn Backend,
        ids: impl AsBatch<Element: Index>,
        weights: impl AsBatch<Element = T>,
    ) -> Result<Tensor<T>> {
        operation("bincount", || {
            let (ids, weights) = (ids.as_batch(), weights.as_batch());
            let (due, given) = (ids.levels.len(), weights.levels.len());
            ensure(due == given, ErrorKind::Shape, || {
                format!("the ids have {due} ragged dimensions, but the weights have {given}")
            })?;
            if due > 0 {
                check_same_rows(&ids.levels, &weights.levels, due, "the weight tensor")?;
            }
            let (due, given) = (ids.flat.shape(), weights.flat.shape());
            ensure(due == given, ErrorKind::Shape, || {
                format!("the ids have shape {due:?}, but the weights have {given:?}")
            })?;
            self.add(backend, &ids.flat, (*weights.flat.contiguous(backend)?).as_view())
        })
    }

    fn add<I: Index, T: Number>(
        &self,
        backend: &dyn Backend,
        ids: &TensorView<'_, I>,
        weights: TensorView<'_, T>,
    ) -> Result<Tensor<T>> {
        let list = ids.contiguous(backend)?;
        let packed = PackedIndices::new(backend, &(&*list).into())?;
        let cells = cells(backend, packed.indices(), ids.shape())?;
        let mut totals = zeros(backend, cells.max(self.min_length))?;
        ScatterRows::new().reduce(Reduce::Add).run(backend, &mut totals, &*list, weights)?;
        Ok(totals)
    }
}

fn zeros<T: Number>(backend: &dyn Backend, len: usize) -> Result<Tensor<T>> {
    if len > MOST_FILLED {
        return Tensor::zeros([len]);
    }
    Tensor::build(&[len], |cells| {
        copy::fill(backend, cells, T::default());
        Ok(())
    })
}

/// One more than the largest of `ids`, which have `shape`.
fn cells(backend: &dyn Backend, ids: Indices<'_>, shape: &[usize]) -> Result<usize> {
    let parts = Parts::even(backend, ids.len(), size_of::<u64>());
    let tops = work::map(backend, parts.ranges(), |own| {
        let mut room = IndexBlock::default();
        let tops = work::blocks(own, INDEX_BLOCK).map(|block| {
            let block = ids.read(block, &mut room);
            vectorize!(block.iter().fold(0, |top, &id| id.max(top)))
        });
        tops.max()
    });
    let Some(top) = tops.into_iter().flatten().max() else { return Ok(0) };
    // A negative id reads as one above this.
    let most = isize::MAX as usize;
    if top >= most {
        ids.check(backend, shape, most, || format!("0..{most}"))?;
    }
    Ok(top + 1)
}
