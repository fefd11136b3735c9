"""A module for each library. Its `OPERATIONS` are named as in `src/workloads/operations.rs`.

Whatever a user would do once, such as building an index or tracing a graph, is done before the
timed call. The driver sets each library's thread count through the environment where it can.
"""
