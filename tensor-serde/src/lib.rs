//! Ragged and dense tensors on disk: a checksummed format, NumPy, safetensors, Arrow, Parquet and JSON.
