//! To and from nested `Vec`s.

use std::ops::Range;

use tensor_core::kernel::{ensure, lists, operation};
use tensor_core::{Element, ErrorKind, Result, bf16, f16};

use crate::tensor::owned::{RaggedTensor, on_tensor_and_view};
use crate::tensor::view::{AsRagged, RaggedView};

/// An element of type `T`, or `Vec`s of them nested to any depth. Sealed.
pub trait NestedList<T: Element>: Sealed<T> {}

impl<T: Element, L: Sealed<T>> NestedList<T> for L {}

pub trait Sealed<T>: Sized {
    const DEPTH: usize;

    /// Appends the lists' elements to `values`, and their ends to one level for each depth.
    fn flatten(lists: &[Self], values: &mut Vec<T>, levels: &mut [Vec<i64>]) -> Result<()>;

    /// Appends the lists at `positions` on `axis`.
    fn read(
        view: &RaggedView<'_, T>,
        axis: usize,
        positions: Range<usize>,
        out: &mut Vec<Self>,
    ) -> Result<()>;
}

macro_rules! elements {
    ($($type:ty),*) => {$(
        impl Sealed<$type> for $type {
            const DEPTH: usize = 0;

            #[inline]
            fn flatten(lists: &[Self], values: &mut Vec<Self>, _: &mut [Vec<i64>]) -> Result<()> {
                lists::reserve(values, lists.len()).map(|()| values.extend_from_slice(lists))
            }

            #[inline]
            fn read(
                view: &RaggedView<'_, Self>,
                _: usize,
                positions: Range<usize>,
                out: &mut Vec<Self>,
            ) -> Result<()> {
                out.extend_from_slice(&view.as_slice()[positions]);
                Ok(())
            }
        }
    )*};
}

elements!(bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, f16, bf16, f32, f64);

impl<T: Element, L: Sealed<T>> Sealed<T> for Vec<L> {
    const DEPTH: usize = L::DEPTH + 1;

    fn flatten(lists: &[Self], values: &mut Vec<T>, levels: &mut [Vec<i64>]) -> Result<()> {
        let (splits, below) = levels.split_first_mut().expect("there is a level for each depth");
        lists::reserve(splits, lists.len())?;
        for list in lists {
            splits.push(splits[splits.len() - 1] + list.len() as i64);
            L::flatten(list, values, below)?;
        }
        Ok(())
    }

    fn read(
        view: &RaggedView<'_, T>,
        axis: usize,
        positions: Range<usize>,
        out: &mut Vec<Self>,
    ) -> Result<()> {
        for position in positions {
            out.push(read_list(view, axis + 1, view.children(axis, position))?);
        }
        Ok(())
    }
}

fn read_list<T: Element, L: Sealed<T>>(
    view: &RaggedView<'_, T>,
    axis: usize,
    positions: Range<usize>,
) -> Result<Vec<L>> {
    let mut list = lists::with_capacity(positions.len())?;
    L::read(view, axis, positions, &mut list)?;
    Ok(list)
}

impl<T: Element> RaggedTensor<T> {
    /// Copies `Vec`s nested to any depth. Every dimension after the first is ragged.
    ///
    /// ```
    /// use tensor_ragged::{RaggedTensor, ragged};
    ///
    /// let rt = RaggedTensor::from_nested(&[vec![vec![1], vec![2, 3]], vec![]])?;
    /// assert_eq!(rt, ragged![[[1], [2, 3]], []]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the rank is above the limit of 32.
    pub fn from_nested<L: NestedList<T>>(rows: &[Vec<L>]) -> Result<Self> {
        let (mut values, mut levels) = (Vec::new(), vec![vec![0]; L::DEPTH + 1]);
        operation("from_nested", || {
            Sealed::flatten(rows, &mut values, &mut levels)?;
            Self::from_trusted(values.into(), levels.into_iter().map(Into::into).collect())
        })
    }
}

on_tensor_and_view!(
    /// Copies a tensor of rank 2 to a `Vec` for each row. At a higher rank each row comes out flat,
    /// and [`to_nested`](Self::to_nested) keeps its structure.
    ///
    /// ```
    /// assert_eq!(tensor_ragged::ragged![[1, 2], []].to_vecs(), [vec![1, 2], vec![]]);
    /// ```
    pub fn to_vecs(&self) -> Vec<Vec<T>> {
        self.rows().map(<[T]>::to_vec).collect()
    }

    /// Copies the tensor to `Vec`s that are nested as deep as its rank. TensorFlow's `to_list`.
    ///
    /// ```
    /// let lists: Vec<Vec<Vec<i32>>> = tensor_ragged::ragged![[[1], []], []].to_nested()?;
    /// assert_eq!(lists, [vec![vec![1], vec![]], vec![]]);
    /// # Ok::<(), tensor_ragged::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the lists are of another depth than the rank, or cannot be allocated.
    #[doc(alias = "to_list")]
    pub fn to_nested<Row: NestedList<T>>(&self) -> Result<Vec<Row>> {
        operation("to_nested", || {
            let (rank, depth) = (self.rank(), Row::DEPTH + 1);
            ensure(rank == depth, ErrorKind::Shape, || {
                format!("the tensor has rank {rank}, but the lists are nested {depth} deep")
            })?;
            read_list(&self.as_ragged(), 0, 0..self.nrows())
        })
    }
);
