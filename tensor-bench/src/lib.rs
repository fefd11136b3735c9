//! Workloads, benchmarks, conformance cases and examples for the tensor crates.
