"""Draws random calls and asks TensorFlow or PyTorch for their answers.

Each operation is a function from a `Draw` to a `Case`, listed in `catalog`. The order in which it
draws its numbers fixes the recorded cases, so a new variant is a new function.
"""

import os

# TensorFlow reads this when it is first imported.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
