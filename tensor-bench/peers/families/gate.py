"""The top-k gate, a fixed workload: the softmax of each row's top k, among zeros."""

from typing import Any

from job import Job, Peer, Peers, offer
from libraries import tf, torch
from libraries.pytorch import tensors


@offer("torch", "gate")
def with_torch(job: Job) -> Peers:
    (x,), k = tensors(job, "x"), job.count("k")

    def call() -> Any:
        values, indices = torch.topk(x, k, sorted=False)
        return torch.zeros_like(x).scatter_(1, indices, values.softmax(1))

    yield Peer("eager", call)


@offer("tensorflow", "gate")
def with_tensorflow(job: Job) -> Peers:
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        x, k = v1.placeholder(tf.float32, [None, None]), v1.placeholder(tf.int32, [])
        values, indices = tf.math.top_k(x, k, sorted=False)
        rows = tf.tile(tf.range(tf.shape(x)[0])[:, None], [1, k])
        out = tf.scatter_nd(tf.stack([rows, indices], -1), tf.nn.softmax(values), tf.shape(x))
        session = v1.Session()
    feed = {x: job["x"], k: job.count("k")}
    yield Peer("Session", lambda: session.run(out, feed))
