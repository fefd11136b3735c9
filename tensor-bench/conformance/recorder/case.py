"""One drawn call, and how its answer is taken down."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .draw import Draw
from .encoding import encode
from .oracles import REFUSALS


class Case(NamedTuple):
    oracle: str
    args: dict[str, Any]
    call: Callable[[], Any]  # returns one output or a list of them


class Disagreement(Exception):
    """Two oracles differ, so the case is drawn again."""


Operation = Callable[[Draw], Case]


def record(operation: Operation, draw: Draw) -> dict[str, Any]:
    while True:
        oracle, args, call = operation(draw)
        try:
            out = call()
            expect = encode(out if isinstance(out, list) else [out])
        except REFUSALS:
            expect = "error"
        except Disagreement:
            continue
        return {"op": operation.__name__, "oracle": oracle, "args": encode(args), "expect": expect}
