"""faiss."""

from typing import Any

import faiss

from job import Job, Operations, Peer

DEFAULT_BLAS_THRESHOLD = faiss.cvar.distance_compute_blas_threshold


def top_k(job: Job) -> list[Peer]:
    x, k = job["x"], job.count("k")
    return [Peer("kmax", lambda: faiss.kmax(x, k))]


def search(job: Job) -> list[Peer]:
    queries, k = job["queries"], job.count("k")
    index = faiss.IndexFlatIP(queries.shape[1])
    index.add(job["table"])

    def call(blas_threshold: int) -> Any:
        faiss.cvar.distance_compute_blas_threshold = blas_threshold
        return index.search(queries, k)

    return [
        Peer("IndexFlatIP", lambda: call(DEFAULT_BLAS_THRESHOLD)),
        Peer("IndexFlatIP, BLAS", lambda: call(0)),
    ]


OPERATIONS: Operations = {"top_k": top_k, "search": search}
