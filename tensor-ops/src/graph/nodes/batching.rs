//! Packing, batching by length and sliding windows.

use tensor_core::kernel::resolve_axis;
use tensor_core::{Element, Index, Result};

use super::ragged::list_len;
use super::reduce::within_rows;
use crate::graph::dims::Dims;
use crate::graph::fetch::{self, Fetch, Wanted};
use crate::graph::kind::TensorKind;
use crate::graph::node::{Node, RaggedNode};
use crate::graph::plan::Results;
use crate::graph::value::Value;
use crate::{BatchByLength, PackSequences, PackedSequences, SlidingWindows};

/// The nodes of packed sequences. Fetching the whole gives [`PackedSequences`], which explains them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PackedNodes<T> {
    /// The items.
    pub values: Node<T>,
    /// Which of its row's sequences each item is from.
    pub segment_ids: Node<i64>,
    /// Where in its sequence each item was.
    pub positions: Node<i64>,
    /// The sequences in each row.
    pub sequences: RaggedNode<i64>,
}

impl<T> fetch::Sealed for PackedNodes<T> {}

impl<T: Element> Fetch for PackedNodes<T> {
    type Output = PackedSequences<T>;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        self.values.list(wanted);
        self.segment_ids.list(wanted);
        self.positions.list(wanted);
        self.sequences.list(wanted);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<PackedSequences<T>> {
        let nodes = (&self.values, &self.segment_ids, &self.positions, &self.sequences);
        let (values, segment_ids, positions, sequences) = nodes.collect(results)?;
        Ok(PackedSequences { values, segment_ids, positions, sequences })
    }
}

impl<T: Element> PackSequences<T> {
    /// The nodes for the packed `sequences`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let packed = PackSequences::new(3).node(&graph.constant(ragged![[7], [8]]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&packed.segment_ids, Feed::new())?, [[1, 2, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node(&self, sequences: &RaggedNode<T>) -> PackedNodes<T> {
        let (options, cells) = (self.clone(), [None, Some(self.len)]);
        let dims = sequences
            .dims()
            .axes()
            .map(|axes| Dims::join(&[&cells, &axes[2..]]))
            .unwrap_or_default();
        let all = sequences
            .then("pack_sequences")
            .bundle("", "packed", move |call| options.run(call.backend, call.ragged::<T>(0)));
        PackedNodes {
            values: all.part("values", dims, |all: &PackedSequences<T>| all.values.clone()),
            segment_ids: all.part("segment_ids", cells.into(), |all: &PackedSequences<T>| {
                all.segment_ids.clone()
            }),
            positions: all
                .part("positions", cells.into(), |all: &PackedSequences<T>| all.positions.clone()),
            sequences: all.part(
                "sequences",
                Dims::of_rank(2).ragged(1),
                |all: &PackedSequences<T>| all.sequences.clone(),
            ),
        }
    }
}

impl BatchByLength {
    /// A node for the batches of rows of these `lengths`.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let batches = BatchByLength::new(6).node(&graph.constant([5, 2, 3]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&batches, Feed::new())?, ragged![[1, 2], [0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node<I: Index>(&self, lengths: &Node<I>) -> RaggedNode<i64> {
        let (options, dims) = (self.clone(), list_len(lengths).map(|_| Dims::of_rank(2).ragged(1)));
        lengths
            .then("batch_by_length")
            .dims(dims)
            .kernel(move |call| options.run(call.backend, call.dense::<I>(0)))
    }
}

impl<T: Element> SlidingWindows<T> {
    /// A node for the windows of `x`, which is ragged if `x` is.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let pairs = SlidingWindows::new(2).node(&graph.constant([1, 2, 3]));
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&pairs, Feed::new())?, [[1, 2], [2, 3]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn node<K: TensorKind>(&self, x: &Node<T, K>) -> Node<T, K> {
        let options = self.clone();
        x.then("sliding_windows").dims(self.infer(x.dims())).value(move |call| {
            if const { K::IS_RAGGED } {
                options.run_ragged(call.backend, call.ragged::<T>(0)).map(Value::owned)
            } else {
                options.run(call.backend, call.dense::<T>(0)).map(Value::owned)
            }
        })
    }

    fn infer(&self, x: &Dims) -> Result<Dims> {
        self.check()?;
        within_rows(x, self.axis)?.edit(|axes| {
            let axis = resolve_axis(self.axis, axes.len())?;
            axes[axis] = axes[axis].map(|len| self.count(len));
            axes.insert(axis + 1, Some(self.size));
            Ok(())
        })
    }
}
