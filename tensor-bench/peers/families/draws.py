"""Decoding and sampling."""

from collections.abc import Sequence
from typing import Any

from job import Job, Peer, Peers, is_half, offer
from libraries import np, pl, sampling, torch
from libraries.columns import column, components
from libraries.pytorch import tensor


def decoding(job: Job, form: str, nucleus: Any, sample: Any) -> Peer:
    """`nucleus` gives sorted logits, their tokens, and probabilities that are 0 if not kept."""
    if job.operation == "top_p_sample":
        return Peer(form, lambda: sample(*nucleus()[1:]))

    def outline(result: Sequence[Any]) -> list[Any]:
        logits, _, shares = (np.asarray(x) for x in result)
        counts = (shares > 0).sum(1)
        last = logits[np.arange(len(logits)), counts - 1]
        return [np.stack([counts, shares[:, 0], last], 1).astype(np.float32)]

    return Peer(form, nucleus, outline)


def options(job: Job) -> tuple[float, float, int | None]:
    k = job.count("k") if "k" in job.settings else None
    return float(job.word("p")), float(job.word("temperature")), k


@offer("torch", "top_p", "top_p_sample")
def top_p_with_torch(job: Job) -> Peers:
    logits, (p, temperature, k) = tensor(job["logits"]), options(job)

    def nucleus() -> Any:
        best, tokens = logits.topk(k) if k else logits.sort(descending=True)
        best = best.float() if is_half(job["logits"]) else best
        shares = (best / temperature).softmax(1)
        shares.masked_fill_(shares.cumsum(1).sub_(shares) >= p, 0)
        return best, tokens, shares.div_(shares.sum(1, keepdim=True))

    def sample(tokens: Any, shares: Any) -> Any:
        at = torch.searchsorted(shares.cumsum(1), torch.rand(len(shares), 1) * 0.9999)
        return tokens.gather(1, at)[:, 0]

    yield decoding(job, "topk" if k else "sort", nucleus, sample)


@offer("numpy", "top_p", "top_p_sample")
def top_p_with_numpy(job: Job) -> Peers:
    (p, temperature, k), random = options(job), np.random.default_rng(1)

    def nucleus() -> Any:
        logits = job["logits"].astype(np.float32) if is_half(job["logits"]) else job["logits"]
        peak, count = logits.max(1, keepdims=True), k
        if count is None:
            # Tokens below this weight are together too light to be needed.
            powers = np.exp((logits - peak) / temperature)
            total = powers.sum(1, keepdims=True)
            count = (powers >= (1 - p) * total / logits.shape[1]).sum(1).max()
        tokens = np.argpartition(logits, -count, 1)[:, -count:]
        best = np.take_along_axis(logits, tokens, 1)
        order = np.argsort(-best, 1)
        best, tokens = np.take_along_axis(best, order, 1), np.take_along_axis(tokens, order, 1)
        shares = np.exp((best - peak) / temperature)
        sums = shares.cumsum(1, np.float64)
        shares[sums - shares >= p * (sums[:, -1:] if k else total)] = 0
        return best, tokens, shares / shares.sum(1, keepdims=True)

    def sample(tokens: Any, shares: Any) -> Any:
        at = (shares.cumsum(1) < random.random((len(shares), 1)) * 0.9999).sum(1)
        return tokens[np.arange(len(at)), at]

    yield decoding(job, "argpartition", nucleus, sample)


@offer("torch", "multinomial", "multinomial_distinct")
def multinomial_with_torch(job: Job) -> Peers:
    weights, k = tensor(job["weights"]), job.count("k")
    replacement = job.operation == "multinomial"

    def wide() -> Any:
        return weights.float() if is_half(job["weights"]) else weights

    def search() -> Any:
        sums = wide().cumsum(1)
        return torch.searchsorted(sums, sums[:, -1:] * torch.rand(len(sums), k))

    yield Peer("multinomial", lambda: torch.multinomial(wide(), k, replacement))
    if replacement:
        yield Peer("cumsum, searchsorted", search)


@offer("numpy", "multinomial_distinct")
def race_with_numpy(job: Job) -> Peers:
    weights, k, random = job["weights"], job.count("k"), np.random.default_rng(1)

    def call() -> Any:
        times = random.standard_exponential(weights.shape, np.float32)
        times /= weights.astype(np.float32, copy=False)
        winners = np.argpartition(times, k - 1, 1)[:, :k]
        return np.take_along_axis(winners, np.take_along_axis(times, winners, 1).argsort(1), 1)

    yield Peer("argpartition", call)


@offer("torch", "negatives")
def negatives_with_torch(job: Job) -> Peers:
    sums, shape = tensor(job["weights"]).double().cumsum(0), (job.count("rows"), job.count("k"))
    sums /= sums[-1].item()
    yield Peer(
        "searchsorted", lambda: torch.searchsorted(sums, torch.rand(shape, dtype=sums.dtype))
    )


@offer("scipy", "negatives")
def negatives_with_scipy(job: Job) -> Peers:
    urn = sampling.DiscreteAliasUrn(job["weights"], random_state=np.random.default_rng(1))
    yield Peer("DiscreteAliasUrn", lambda: urn.rvs((job.count("rows"), job.count("k"))))


@offer("polars", "sample_within")
def within_with_polars(job: Job) -> Peers:
    rows = pl.from_arrow(column(job["x"], job["row_splits"]))

    def call() -> Any:
        return rows.list.sample(rows.list.len().clip(0, job.count("k")), shuffle=True)

    yield Peer("list.sample", call, lambda result: components(result.to_arrow()))


@offer("numpy", "sample_within")
def within_with_numpy(job: Job) -> Peers:
    x, splits, k, random = job["x"], job["row_splits"], job.count("k"), np.random.default_rng(1)

    def call() -> Any:
        lengths = np.diff(splits)
        keys = np.repeat(np.arange(len(lengths)) << 32, lengths)
        order = np.argsort(keys | random.integers(0, 1 << 32, len(x)))
        kept = np.arange(len(x)) - np.repeat(splits[:-1], lengths) < k
        return x[order[kept]], np.append(0, np.minimum(lengths, k).cumsum())

    yield Peer("argsort", call)
