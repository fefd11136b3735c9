//! Making a ragged tensor from values and one of the descriptions of its rows.

use tensor_core::kernel::{Buffer, Indices, PackedIndices, cast, ensure, lists, operation};
use tensor_core::{Element, ErrorKind, Index, Result, Sequential, Tensor, TensorView, TryAsView};

use crate::splits::checks::check_list;
use crate::splits::scan::uniform_splits;
use crate::splits::valid::Splits;
use crate::tensor::dense_or_ragged::DenseOrRagged;
use crate::tensor::owned::RaggedTensor;

/// In each of these, `values` may be ragged itself, which adds a ragged dimension to it. The values
/// are never copied.
impl<T: Element> RaggedTensor<T> {
    /// Makes row `i` from `values[row_splits[i]..row_splits[i + 1]]`, without copying. For
    /// splits of another type than `i64`, see [`from_offsets`](Self::from_offsets).
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_row_splits(vec![1, 2, 3], vec![0, 2, 2, 3])?;
    /// assert_eq!(rt, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the splits start at 0, never decrease, and end at the number of values.
    pub fn from_row_splits(
        values: impl Into<DenseOrRagged<T>>,
        row_splits: impl Into<Tensor<i64>>,
    ) -> Result<Self> {
        Self::divide("from_row_splits", values.into(), |_| Ok(row_splits.into()))
    }

    /// [`from_row_splits`](Self::from_row_splits) for offsets of any index type, such as Arrow's or
    /// FlashAttention's `cu_seqlens`. Like those of a sliced Arrow list, they may start and end anywhere
    /// among the values. [`offsets`](Self::offsets) is the way back.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let offsets: &[i32] = &[1, 3, 3, 4];
    /// assert_eq!(RaggedTensor::from_offsets(vec![0, 1, 2, 3, 4], offsets)?, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the offsets are empty, negative, decreasing, or reach past the values.
    #[doc(alias("cu_seqlens", "indptr"))]
    pub fn from_offsets<I: Index>(
        values: impl Into<DenseOrRagged<T>>,
        offsets: impl TryAsView<I>,
    ) -> Result<Self> {
        operation("from_offsets", || {
            let (values, given) =
                (values.into(), widened("offsets", None, &offsets.try_as_view()?, None)?);
            let splits = Splits::window(given.as_slice())?.within(values.nrows()?)?;
            let first = given.as_slice()[0] as usize;
            let covered = match values {
                DenseOrRagged::Dense(dense) => {
                    dense.slice_rows(first..first + splits.items())?.into()
                }
                DenseOrRagged::Ragged(ragged) => {
                    ragged.slice_rows(first..first + splits.items())?.owned_from(&Sequential, 0)?
                }
            };
            covered.under(vec![if first == 0 { given } else { splits.to_tensor()? }])
        })
    }

    /// Deals the values out to rows of `length` each. No values give no rows.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let pairs = RaggedTensor::from_uniform_row_length(ragged![[1], [], [2, 3], [4]], 2)?;
    /// assert_eq!(pairs, ragged![[[1], []], [[2, 3], [4]]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `length` does not divide the number of values.
    pub fn from_uniform_row_length(
        values: impl Into<DenseOrRagged<T>>,
        length: usize,
    ) -> Result<Self> {
        Self::divide("from_uniform_row_length", values.into(), |items| {
            ensure(items.is_multiple_of(length), ErrorKind::Splits, || {
                format!("{items} values do not make rows of {length}")
            })?;
            uniform_splits(items / length.max(1), length)
        })
    }

    /// Deals the values out to rows of the given lengths.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::from_row_lengths(vec![1, 2, 3], [2, 0, 1])?, ragged![[1, 2], [], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a length is negative, or the lengths do not add up to the number of values.
    pub fn from_row_lengths<I: Index>(
        values: impl Into<DenseOrRagged<T>>,
        row_lengths: impl TryAsView<I>,
    ) -> Result<Self> {
        Self::divide("from_row_lengths", values.into(), |items| {
            splits_of_lengths(packed("row lengths", &row_lengths.try_as_view()?)?.indices(), items)
        })
    }

    /// Makes one ragged dimension from each list of lengths, outermost first.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_nested_row_lengths(vec![1, 2, 3], &[vec![2, 0], vec![1, 2]])?;
    /// assert_eq!(rt, ragged![[[1], [2, 3]], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no list, or as for [`from_row_lengths`](Self::from_row_lengths).
    pub fn from_nested_row_lengths<I: Index>(
        flat_values: impl Into<DenseOrRagged<T>>,
        nested_row_lengths: impl IntoIterator<Item: TryAsView<I>>,
    ) -> Result<Self> {
        operation("from_nested_row_lengths", || {
            let levels = Vec::from_iter(nested_row_lengths);
            ensure(!levels.is_empty(), ErrorKind::Splits, || {
                "there must be a level of row lengths".into()
            })?;
            let mut values = flat_values.into();
            for (depth, lengths) in levels.iter().enumerate().rev() {
                values = Self::from_row_lengths(values, lengths)
                    .map_err(|error| error.context(format_args!("ragged dimension {}", depth + 1)))?
                    .into();
            }
            values.into_ragged()
        })
    }

    /// Starts a row at each of `row_starts`. The last one takes the rest of the values.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::from_row_starts(vec![1, 2, 3], [0, 2])?, ragged![[1, 2], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless the starts begin with 0, never decrease, and stay within the values.
    pub fn from_row_starts<I: Index>(
        values: impl Into<DenseOrRagged<T>>,
        row_starts: impl TryAsView<I>,
    ) -> Result<Self> {
        Self::divide("from_row_starts", values.into(), |items| {
            widened("row starts", None, &row_starts.try_as_view()?, Some(items as i64))
        })
    }

    /// Ends a row at each of `row_limits`.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// assert_eq!(RaggedTensor::from_row_limits(vec![1, 2, 3], [2, 3])?, ragged![[1, 2], [3]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a limit is negative, the limits decrease, or the last is not the number of values.
    pub fn from_row_limits<I: Index>(
        values: impl Into<DenseOrRagged<T>>,
        row_limits: impl TryAsView<I>,
    ) -> Result<Self> {
        Self::divide("from_row_limits", values.into(), |_| {
            widened("row limits", Some(0), &row_limits.try_as_view()?, None)
        })
    }

    /// Puts each value in the row that its id names, among `nrows` rows. The ids are sorted. For
    /// ids that are not, see [`group_by_rowids`](Self::group_by_rowids).
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_value_rowids(vec![1, 2, 3], [0, 0, 2], 4)?;
    /// assert_eq!(rt, ragged![[1, 2], [], [3], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Unless there is one id for each value, and the ids lie in `0..nrows` and never decrease.
    pub fn from_value_rowids<I: Index>(
        values: impl Into<DenseOrRagged<T>>,
        value_rowids: impl TryAsView<I>,
        nrows: usize,
    ) -> Result<Self> {
        Self::divide("from_value_rowids", values.into(), |items| {
            splits_of_rowids(
                packed("row ids", &value_rowids.try_as_view()?)?.indices(),
                items,
                nrows,
            )
        })
    }

    /// Sees axis 1 of a dense tensor as ragged, with all rows of one length.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged, tensor};
    ///
    /// assert_eq!(RaggedTensor::from_dense(tensor![[1, 2], [3, 4]])?, ragged![[1, 2], [3, 4]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the rank is below 2, or the splits cannot be allocated.
    pub fn from_dense(dense: Tensor<T>) -> Result<Self> {
        operation("from_dense", || {
            let (rows, len, flat_shape) = rows_of_dense(dense.shape())?;
            Self::from_trusted(dense.reshape(flat_shape)?, vec![uniform_splits(rows, len)?])
        })
    }

    /// Divides `values` by the splits that `splits` makes for their count, and checks those.
    fn divide(
        name: &'static str,
        values: DenseOrRagged<T>,
        splits: impl FnOnce(usize) -> Result<Tensor<i64>>,
    ) -> Result<Self> {
        operation(name, || {
            let items = values.nrows()?;
            let splits = splits(items)?;
            check_list("row splits", splits.shape())?;
            Splits::covering(splits.as_slice(), items)?;
            values.under(vec![splits])
        })
    }
}

/// The row count and row length of a dense shape, and the shape with those two axes merged.
pub(crate) fn rows_of_dense(shape: &[usize]) -> Result<(usize, usize, Vec<usize>)> {
    ensure(shape.len() >= 2, ErrorKind::Shape, || {
        format!("a tensor of shape {shape:?} has no axis 1 to make ragged")
    })?;
    Ok((shape[0], shape[1], [&[shape[0] * shape[1]], &shape[2..]].concat()))
}

fn packed<'a, I: Index>(what: &str, list: &TensorView<'a, I>) -> Result<PackedIndices<'a, I>> {
    check_list(what, list.shape())?;
    PackedIndices::new(&Sequential, list)
}

/// `list` as splits, with an offset put before or after it.
fn widened<I: Index>(
    what: &str,
    first: Option<i64>,
    list: &TensorView<'_, I>,
    last: Option<i64>,
) -> Result<Tensor<i64>> {
    check_list(what, list.shape())?;
    let list = list.contiguous(&Sequential)?;
    if !I::DTYPE.is_signed()
        && let Some(row) = list.iter().position(|&offset| cast::<I, i64>(offset) < 0)
    {
        let message = format!("row {row} reaches {}, past any values", list[row]);
        return Err(tensor_core::Error::new(ErrorKind::Splits, message));
    }
    lists::collect(first.into_iter().chain(list.iter().map(|&offset| cast(offset))).chain(last))
        .map(Tensor::from)
}

fn splits_of_lengths(lengths: Indices<'_>, items: usize) -> Result<Tensor<i64>> {
    Tensor::build(&[lengths.len() + 1], |splits| {
        let mut end = 0;
        splits[0] = 0;
        for (row, split) in splits[1..].iter_mut().enumerate() {
            let (len, left) = (lengths.get(row), items - end);
            ensure(len <= left, ErrorKind::Splits, || match lengths.value(row) {
                len @ ..0 => format!("row {row} has length {len}, below 0"),
                len => format!("row {row} has length {len}, but {left} of {items} values are left"),
            })?;
            end += len;
            *split = end as i64;
        }
        Ok(())
    })
}

/// Fails unless there is a row id for each of `items` values.
pub(crate) fn check_rowid_count(ids: Indices<'_>, items: usize) -> Result<()> {
    ensure(ids.len() == items, ErrorKind::Shape, || {
        format!("there are {items} values, but {} row ids", ids.len())
    })
}

fn splits_of_rowids(ids: Indices<'_>, items: usize, nrows: usize) -> Result<Tensor<i64>> {
    check_rowid_count(ids, items)?;
    let mut splits = Buffer::<i64>::zeroed(nrows.saturating_add(1))?;
    let mut before = 0;
    for position in 0..items {
        let id = ids.get(position);
        ensure(id < nrows, ErrorKind::OutOfRange, || {
            let id = ids.value(position);
            format!("row id {id} (position {position}) is outside the {nrows} rows")
        })?;
        ensure(id >= before, ErrorKind::Splits, || {
            format!("row id {id} (position {position}) follows {before}, but ids must be sorted")
        })?;
        (splits[id + 1], before) = (position as i64 + 1, id);
    }
    // An empty row ends where the one before it does.
    (0..nrows).for_each(|row| splits[row + 1] = splits[row + 1].max(splits[row]));
    Tensor::from_buffer(splits, &[nrows + 1])
}
