"""The libraries whose answers are recorded."""

import tensorflow as tf
import torch

TF = f"tensorflow {tf.__version__}"
TORCH = f"torch {torch.__version__.split('+')[0]}"

# What the oracles raise for bad input. Anything else is a fault of the recorder.
REFUSALS = (ValueError, IndexError, RuntimeError, tf.errors.InvalidArgumentError)


def use_one_thread() -> None:
    """Only on one thread does the last duplicate index win in both oracles."""
    torch.set_num_threads(1)
    tf.config.threading.set_intra_op_parallelism_threads(1)
