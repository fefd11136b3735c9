//! Softmax cross-entropy, with its gradient.

use std::marker::PhantomData;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{
    Indices, Packed, PackedIndices, Real, cast, ensure, operation, same_type_mut, unravel,
};
use tensor_core::{
    Backend, DType, Element, Error, ErrorKind, Float, Index, Parallel, Result, Sequential, Tensor,
    vectorize,
};

use super::loss::Loss;
use crate::batch::{AsBatch, Batch};
use crate::segments::bounds::{Bounds, Segments};
use crate::segments::last_axis::LastAxis;
use crate::segments::scaling::Scaling;
use crate::table::GradientOf;

/// The logits that go through all passes together. They and their gradient stay in the L2 cache.
const BATCH: usize = 8 << 10;
/// A probability below this may have lost digits, so its logarithm is found from the logits.
const LEAST_PROBABILITY: f64 = 1e-30;

/// The mean cross-entropy between the softmax of `logits` and their `labels`, and its gradient.
/// [`SoftmaxCrossEntropy`] has the options and the rules.
///
/// ```
/// use tensor_ops::{softmax_cross_entropy, tensor};
///
/// let loss = softmax_cross_entropy(tensor![[0.0f32, 0.0], [0.0, 200.0]], [0, 1])?;
/// assert!((loss.mean - 2f64.ln() / 2.0).abs() < 1e-7);
/// assert_eq!(loss.gradient, [[-0.25, 0.25], [0.0, 0.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SoftmaxCrossEntropy::run`].
#[doc(alias("cross_entropy", "sparse_softmax_cross_entropy_with_logits"))]
#[expect(clippy::disallowed_methods)]
pub fn softmax_cross_entropy<B: AsBatch<Element: Float>>(
    logits: B,
    labels: impl AsBatch<Element: Index>,
) -> Result<Loss<B::Like<GradientOf<B::Element>>>> {
    SoftmaxCrossEntropy::new().run(&Parallel::new(), logits, labels)
}

/// Cross-entropy from logits and class numbers: `torch.nn.functional.cross_entropy` with its backward pass.
///
/// The classes are the logits' last axis, ragged or not, and the labels have the other axes. A class
/// is masked out by a logit of `-inf`. The gradient is `f64` for `f64` logits, and otherwise `f32`.
///
/// ```
/// use tensor_ops::{Sequential, SoftmaxCrossEntropy, ragged};
///
/// let candidates = ragged![[1.0f32, 1.0], [], [5.0]];
/// let loss = SoftmaxCrossEntropy::new().skip_label(-100).run(&Sequential, &candidates, [1, -100, 0])?;
/// assert_eq!(loss.gradient, ragged![[0.25, -0.25], [], [0.0]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SoftmaxCrossEntropy<'a> {
    skipped: Option<i128>,
    /// Leaves room for options that borrow, such as weights.
    borrow: PhantomData<&'a ()>,
}

impl SoftmaxCrossEntropy<'_> {
    /// A loss in which every example counts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves the examples with this label, such as padding, out of the mean. Their gradient is zeros.
    #[doc(alias = "ignore_index")]
    pub fn skip_label(self, label: impl Index) -> Self {
        let label =
            Indices::in_place(&[label]).map_or(label.cast::<i64>().into(), |one| one.value(0));
        Self { skipped: Some(label), ..self }
    }

    /// The loss and its gradient.
    ///
    /// # Errors
    ///
    /// If the logits are a scalar, the labels are not shaped like them without their last axis, a label
    /// is not one of its example's classes, or the result cannot be allocated.
    pub fn run<B: AsBatch<Element: Float>>(
        &self,
        backend: &dyn Backend,
        logits: B,
        labels: impl AsBatch<Element: Index>,
    ) -> Result<Loss<B::Like<GradientOf<B::Element>>>> {
        operation("softmax_cross_entropy", || {
            let (batch, labels) = (logits.as_batch(), labels.as_batch());
            let Batch { flat, levels } = &batch;
            ensure(flat.rank() > 0, ErrorKind::Shape, || {
                "the logits are a scalar, with no classes".into()
            })?;
            let LastAxis { bounds, lead, outer } = LastAxis::of(flat.shape(), levels);
            labels.check_like("the tensor of labels", &lead, outer)?;
            let labels = PackedIndices::new(backend, &labels.flat)?;
            let (labels, mut each) = (labels.indices(), Tensor::zeros(&lead)?);
            let counted = self.check(labels, bounds, &lead)?;
            let gradient = Tensor::build(flat.shape(), |out| {
                let (examples, each) = (Examples { labels, bounds, counted }, each.as_mut_slice()?);
                if const { matches!(B::Element::DTYPE, DType::F64) } {
                    self.write::<f64>(
                        backend,
                        batch.rows_as(backend, 0)?,
                        examples,
                        each,
                        same(out),
                    )
                } else {
                    self.write::<f32>(
                        backend,
                        batch.rows_as(backend, 0)?,
                        examples,
                        each,
                        same(out),
                    )
                }
            })?;
            let mean =
                each.as_slice().iter().fold(0.0, |sum, loss| sum + loss) / counted.max(1) as f64;
            Ok(Loss { mean, each, gradient: logits.like(gradient)? })
        })
    }

    fn counts(&self, labels: Indices<'_>, example: usize) -> bool {
        self.skipped.is_none_or(|skipped| labels.value(example) != skipped)
    }

    /// How many examples count, if their labels are all classes.
    fn check(&self, labels: Indices<'_>, classes: Bounds<'_>, shape: &[usize]) -> Result<usize> {
        (0..labels.len()).filter(|&at| self.counts(labels, at)).try_fold(0, |counted, at| {
            if labels.get(at) < classes.len(at) {
                return Ok(counted + 1);
            }
            let (label, place) = (labels.value(at), unravel(at, shape));
            let message =
                format!("label {label} (at {place:?}) is outside its {} classes", classes.len(at));
            Err(Error::new(ErrorKind::OutOfRange, message))
        })
    }

    fn write<W: Float + Real>(
        &self,
        backend: &dyn Backend,
        logits: Packed<'_, W>,
        Examples { labels, bounds, counted }: Examples<'_>,
        mut losses: &mut [f64],
        mut out: &mut [W],
    ) -> Result<()> {
        let logits = Segments { values: logits.rows().row(0), bounds, width: 1 };
        let cost_before =
            |example| (logits.offset(example) + 16 * example).saturating_mul(6 * size_of::<W>());
        let parts = Parts::by_cost(backend, logits.count(), cost_before);
        let pieces = parts.ranges().map(|own| {
            let logits = logits.range(own.clone());
            let outputs =
                losses.split_off_mut(..own.len()).zip(out.split_off_mut(..logits.values.len()));
            (own.start, logits, outputs.expect("the outputs are as long"))
        });
        // One example may be worth all threads.
        let inner = if parts.count() == 1 { backend } else { &Sequential };
        let share: W = cast(1.0 / counted as f64);
        work::try_for_each(backend, pieces, |(mut example, logits, (losses, mut rest))| {
            let mut losses = losses.iter_mut();
            for logits in logits.batches(BATCH) {
                let out = rest.split_off_mut(..logits.values.len()).expect("the output is as long");
                Scaling::softmax().apply(inner, logits, out)?;
                vectorize!(@256 _simd => for (n, loss) in (0..logits.count()).zip(&mut losses) {
                    let classes = logits.offset(n)..logits.offset(n + 1);
                    let out = &mut out[classes.clone()];
                    match self.counts(labels, example + n) {
                        true => *loss = finish(&logits.values[classes], labels.get(example + n), share, out),
                        false => out.fill(W::ADD_IDENTITY),
                    }
                });
                example += logits.count();
            }
            Ok(())
        })
    }
}

struct Examples<'a> {
    labels: Indices<'a>,
    bounds: Bounds<'a>,
    counted: usize,
}

fn same<T: Element, W: Element>(gradient: &mut [T]) -> &mut [W] {
    same_type_mut(gradient).expect("a gradient is `f64` only for `f64` logits")
}

/// Turns an example's probabilities into its `share` of the gradient, and gives its loss.
#[inline(always)]
fn finish<W: Real>(logits: &[W], label: usize, share: W, out: &mut [W]) -> f64 {
    let wide = cast::<W, f64>;
    let loss = match wide(out[label]) {
        ..LEAST_PROBABILITY => {
            let greatest =
                |values: &[W]| values.iter().map(|&value| wide(value)).fold(f64::MIN, f64::max);
            greatest(logits) - wide(logits[label]) - greatest(out).ln()
        }
        probability => 0.0 - probability.ln(),
    };
    out[label] = out[label] - W::MUL_IDENTITY;
    out.iter_mut().for_each(|value| *value = *value * share);
    loss
}
