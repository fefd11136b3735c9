//! The dense rearrangements, for strings. [`MoveStrings`] runs them with options, or on a backend.
#![expect(clippy::disallowed_methods, reason = "these are the plain forms")]

use tensor_core::kernel::{PackedIndices, lists, operation, resolve_axis};
use tensor_core::{Index, Parallel, Result, Tensor, TryAsView};
use tensor_ragged::{AsStrings, MoveStrings, StringTensor};

use crate::dense::{concat, stack, tile};
use crate::gather::{boolean_mask, gather};

/// [`gather`] for strings. [`MoveStrings`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::gather_strings(["cat", "dog"], [[1], [0]], 0)?, [["dog"], ["cat"]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`gather`].
pub fn gather_strings<I: Index>(
    strings: impl AsStrings<LikeStrings = StringTensor>,
    indices: impl TryAsView<I>,
    axis: isize,
) -> Result<StringTensor> {
    let (backend, moves, indices) = (Parallel::new(), MoveStrings::new(), indices.try_as_view()?);
    operation("gather", || {
        let strings = StringTensor::new(strings)?;
        if strings.rank() != 1 {
            return moves.run(&backend, strings, |at| gather(at, indices, axis));
        }
        // In a list the indices are the positions, so a few strings of many cost only those few.
        let (len, _) = (strings.len(), resolve_axis(axis, 1)?);
        let packed = PackedIndices::new(&backend, &indices)?;
        packed.indices().check(&backend, indices.shape(), len, || format!("the {len} strings"))?;
        let positions = Tensor::from_fn(indices.shape(), |n| packed.indices().get(n) as i64)?;
        moves.run_at(&backend, strings, &positions)
    })
}

/// [`boolean_mask`] for strings. [`MoveStrings`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::mask_strings(["cat", "dog"], [false, true])?, ["dog"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`boolean_mask`].
pub fn mask_strings(
    strings: impl AsStrings<LikeStrings = StringTensor>,
    mask: impl TryAsView<bool>,
) -> Result<StringTensor> {
    operation("boolean_mask", || {
        MoveStrings::new()
            .run(&Parallel::new(), StringTensor::new(strings)?, |at| boolean_mask(at, mask))
    })
}

/// [`tile`] for strings. [`MoveStrings`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::tile_strings(["a", "b"], [2])?, ["a", "b", "a", "b"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`tile`].
pub fn tile_strings(
    strings: impl AsStrings<LikeStrings = StringTensor>,
    multiples: impl AsRef<[usize]>,
) -> Result<StringTensor> {
    operation("tile", || {
        MoveStrings::new()
            .run(&Parallel::new(), StringTensor::new(strings)?, |at| tile(at, multiples))
    })
}

/// [`concat()`] for strings. [`MoveStrings`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::concat_strings(&[["a"], ["b"]], 0)?, ["a", "b"]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`concat()`].
pub fn concat_strings(
    parts: &[impl AsStrings<LikeStrings = StringTensor>],
    axis: isize,
) -> Result<StringTensor> {
    operation("concat", || {
        let parts = lists::try_collect(parts.iter().map(StringTensor::new))?;
        MoveStrings::new().run_parts(&Parallel::new(), &parts, |at| concat(at, axis))
    })
}

/// [`stack`] for strings. [`MoveStrings`] has the options.
///
/// ```
/// assert_eq!(tensor_ops::stack_strings(&[["a"], ["b"]], 1)?, [["a", "b"]]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
///
/// # Errors
///
/// As for [`stack`].
pub fn stack_strings(
    parts: &[impl AsStrings<LikeStrings = StringTensor>],
    axis: isize,
) -> Result<StringTensor> {
    operation("stack", || {
        let parts = lists::try_collect(parts.iter().map(StringTensor::new))?;
        MoveStrings::new().run_parts(&Parallel::new(), &parts, |at| stack(at, axis))
    })
}
