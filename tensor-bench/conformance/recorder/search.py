"""Exact search and re-ranking, against a whole score matrix computed in f64."""

from typing import Any

import numpy as np
import torch

from .case import Case
from .draw import FLOATS, Array, Draw
from .oracles import TORCH
from .selection import best_allowed, draw_filter


def draw_scores(d: Draw) -> tuple[dict[str, Any], Array]:
    """The arguments that name a table, queries and a metric, and the score of every pair."""
    width = d.pick(1, 3, 8, 17)
    table, shards, partition = d.shards([width], d.pick(*FLOATS))
    queries = d.array([d.pick(1, d.between(1, 3 + min(d.size // 100, 40))), width])
    metric = d.pick("inner_product", "cosine", "squared_l2")

    a, b = torch.tensor(queries).double(), torch.tensor(table).double()
    scores, a_squares, b_squares = a @ b.T, a.square().sum(1, keepdim=True), b.square().sum(1)
    if metric == "cosine":
        scores = (scores / (a_squares * b_squares).sqrt()).nan_to_num(0.0)
    elif metric == "squared_l2":
        scores = a_squares + b_squares - 2 * scores
    args = {"shards": shards, "partition": partition, "queries": queries, "metric": metric}
    return args, scores.float().numpy()


def search(d: Draw) -> Case:
    args, scores = draw_scores(d)
    k, rules = d.between(0, 12), draw_filter(d, *scores.shape)
    largest = args["metric"] != "squared_l2"
    return Case(TORCH, args | {"k": k} | rules, lambda: best_allowed(scores, k, largest, **rules))


def score(d: Draw) -> Case:
    args, scores = draw_scores(d)
    candidates = d.ragged(rows=len(scores), bound=scores.shape[1])
    pairs = np.asarray(candidates.value_rowids()), np.asarray(candidates.values)
    args["candidates"] = candidates
    return Case(TORCH, args, lambda: candidates.with_values(scores[pairs]))
