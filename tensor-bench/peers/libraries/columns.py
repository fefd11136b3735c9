"""Tensors as Arrow columns, which polars shares."""

from typing import Any

from libraries import pa


def column(values: Any, splits: Any = None) -> Any:
    """A `FixedSizeList` for a last axis, in a `LargeList` if there are splits."""
    array = pa.array(values.reshape(-1))
    if values.ndim > 1:
        array = pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    return array if splits is None else pa.LargeListArray.from_arrays(splits, array)


def components(array: Any) -> list[Any]:
    """The values, then the splits if the rows are ragged."""
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_fixed_size_list(array.type):
        return [array.flatten().to_numpy().reshape(len(array), array.type.list_size)]
    if pa.types.is_primitive(array.type):
        return [array.to_numpy(zero_copy_only=False)]
    splits = array.offsets.to_numpy()
    return [*components(array.flatten()), splits - splits[0]]
