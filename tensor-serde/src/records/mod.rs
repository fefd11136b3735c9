//! Several columns read together, as batches of the same rows.
//!
//! | File | Job |
//! |---|---|
//! | `options` | what users ask for |
//! | `order` | which runs of rows are read, in which order |
//! | `stream` | reading those runs, shuffling a window, and cutting batches |
//! | `batches` | the iterator, and the thread that may read ahead of it |
//! | `batch` | what users get |

mod batch;
mod batches;
mod options;
mod order;
mod stream;

pub use batch::Records;
pub use batches::RecordBatches;
pub use options::LoadRecords;
