//! Sigmoid cross-entropy, with its gradient.

use std::marker::PhantomData;

use tensor_core::kernel::work::{self, Parts};
use tensor_core::kernel::{Buffer, Real, cast, ensure, operation, unravel};
use tensor_core::{Backend, Error, ErrorKind, Float, Parallel, Result, Tensor, vectorize};

use super::loss::Loss;
use crate::batch::AsBatch;
use crate::segments::bounds::Segments;
use crate::segments::exp::{exponentials, ln};
use crate::segments::fold::Fold;
use crate::stream::BLOCK;
use crate::table::GradientOf;

/// What one logit costs, as `work` counts.
const COST: usize = 64;

/// The mean cross-entropy between the sigmoid of `logits` and their `labels`, and its gradient.
/// [`SigmoidCrossEntropy`] has the options and the rules.
///
/// ```
/// use tensor_ops::{sigmoid_cross_entropy, tensor};
///
/// let loss = sigmoid_cross_entropy(tensor![0.0f32, -200.0], [true, false])?;
/// assert!((loss.mean - 2f64.ln() / 2.0).abs() < 1e-7);
/// assert_eq!(loss.gradient, [-0.25, 0.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`SigmoidCrossEntropy::run`].
#[doc(alias("binary_cross_entropy_with_logits", "sigmoid_cross_entropy_with_logits"))]
#[expect(clippy::disallowed_methods)]
pub fn sigmoid_cross_entropy<B: AsBatch<Element: Float>>(
    logits: B,
    labels: impl AsBatch,
) -> Result<Loss<B::Like<GradientOf<B::Element>>>> {
    SigmoidCrossEntropy::new().run(&Parallel::new(), logits, labels)
}

/// The logistic loss of yes-or-no labels: `torch.nn.functional.binary_cross_entropy_with_logits` with its
/// backward pass.
///
/// Each logit is an example, and has a label of any type from 0 to 1. The labels of a column of logits
/// may be a list. The gradient is `f64` for `f64` logits, and otherwise `f32`.
///
/// ```
/// use tensor_ops::{Sequential, SigmoidCrossEntropy};
///
/// let loss = SigmoidCrossEntropy::new().positive_weight(3.0).run(&Sequential, [[0.0f32], [0.0]], [1, 0])?;
/// assert_eq!(loss.gradient, [[-0.75], [0.25]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SigmoidCrossEntropy<'a> {
    positive_weight: f64,
    /// Leaves room for options that borrow, such as weights.
    borrow: PhantomData<&'a ()>,
}

impl SigmoidCrossEntropy<'_> {
    /// A loss in which yes and no count the same.
    pub fn new() -> Self {
        Self { positive_weight: 1.0, borrow: PhantomData }
    }

    /// Multiplies the loss of a yes. The mean still divides by the number of examples.
    #[doc(alias("pos_weight", "weighted_cross_entropy_with_logits"))]
    pub fn positive_weight(self, positive_weight: f64) -> Self {
        Self { positive_weight, ..self }
    }

    /// The loss and its gradient.
    ///
    /// # Errors
    ///
    /// If the labels are not shaped like the logits, a label is not from 0 to 1, the positive weight is
    /// negative or not finite, or the result cannot be allocated.
    pub fn run<B: AsBatch<Element: Float>>(
        &self,
        backend: &dyn Backend,
        logits: B,
        labels: impl AsBatch,
    ) -> Result<Loss<B::Like<GradientOf<B::Element>>>> {
        operation("sigmoid_cross_entropy", || {
            let (batch, labels) = (logits.as_batch(), labels.as_batch());
            let shape = match batch.flat.shape() {
                [lead @ .., 1] if lead.len() == labels.flat.rank() => lead,
                all => all,
            };
            labels.check_like("the tensor of labels", shape, &batch.levels)?;
            let (values, labels) = (batch.rows_as(backend, 0)?, labels.rows_as(backend, 0)?);
            let (mean, each, gradient) =
                self.losses(backend, values.rows().row(0), labels.rows().row(0), shape)?;
            let gradient = logits.like(Tensor::from_buffer(gradient, batch.flat.shape())?)?;
            Ok(Loss { mean, each, gradient })
        })
    }

    fn losses<W: Real>(
        &self,
        backend: &dyn Backend,
        logits: &[W],
        labels: &[W],
        shape: &[usize],
    ) -> Result<(f64, Tensor<f64>, Buffer<W>)> {
        let (count, weight) = (logits.len(), cast::<f64, W>(self.positive_weight));
        ensure((0.0..f64::INFINITY).contains(&cast(weight)), ErrorKind::InvalidArgument, || {
            format!(
                "the positive weight is {}, but must be finite and not negative",
                self.positive_weight
            )
        })?;
        let (mut each, mut gradient) = (Buffer::scratch(count)?, Buffer::scratch(count)?);
        let (parts, share) = (Parts::even(backend, count, COST), cast(1.0 / count as f64));
        work::try_run(backend, &parts, (&mut *each, &mut *gradient), |own, (each, gradient)| {
            let outputs = each.chunks_mut(BLOCK).zip(gradient.chunks_mut(BLOCK));
            work::blocks(own, BLOCK).zip(outputs).try_for_each(|(block, (each, gradient))| {
                let (logits, labels) = (&logits[block.clone()], &labels[block.clone()]);
                if write(logits, labels, [weight, share], each, gradient) {
                    return Ok(());
                }
                let at = labels.iter().take_while(|&&label| is_label(label)).count();
                let place = unravel(block.start + at, shape);
                let message = format!("label {:?} (at {place:?}) is not from 0 to 1", labels[at]);
                Err(Error::new(ErrorKind::OutOfRange, message))
            })
        })?;
        let mut total = [0.0];
        Fold::sum().reduce(backend, Segments::single(&each, 1), &mut total)?;
        Ok((total[0] / count.max(1) as f64, Tensor::from_buffer(each, shape)?, gradient))
    }
}

impl Default for SigmoidCrossEntropy<'_> {
    fn default() -> Self {
        Self::new()
    }
}

#[inline(always)]
fn is_label<W: Real>(label: W) -> bool {
    (label >= W::ADD_IDENTITY) & (label <= W::MUL_IDENTITY)
}

/// Writes a block's losses and their `share` of the gradient, and says whether all labels are valid.
///
/// All follows from the odds `e^-|logit|` of the less likely answer, so nothing overflows or cancels.
fn write<W: Real>(
    logits: &[W],
    labels: &[W],
    [weight, share]: [W; 2],
    losses: &mut [f64],
    gradient: &mut [W],
) -> bool {
    let (zero, one, len) = (W::ADD_IDENTITY, W::MUL_IDENTITY, logits.len());
    let mut exponents = [zero; BLOCK];
    for (exponent, &logit) in exponents.iter_mut().zip(logits) {
        *exponent = if logit > zero { -logit } else { logit };
    }
    exponentials(&exponents, zero, gradient, logits.as_ptr_range().end);
    vectorize!({
        let (labels, losses, gradient) = (&labels[..len], &mut losses[..len], &mut gradient[..len]);
        let (logits, weight, share, mut valid) = (&logits[..len], weight, share, true);
        for n in 0..len {
            let (logit, odds, yes, no) =
                (logits[n], gradient[n], labels[n] * weight, one - labels[n]);
            let (likely, unlikely, sign) =
                if logit > zero { (yes, no, one) } else { (no, yes, -one) };
            let (sum, part) = (one + odds, one / (one + odds));
            // The second term is what rounding took from the sum.
            let least = ln(sum) + (odds - (sum - one)) * part;
            // An infinite logit that is right costs nothing.
            let wrong = if unlikely == zero { zero } else { unlikely * (logit * sign) };
            losses[n] = cast((yes + no) * least + wrong);
            gradient[n] = (unlikely - likely * odds) * part * (sign * share);
            valid &= is_label(labels[n]);
        }
        valid
    })
}
