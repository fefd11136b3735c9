//! Tables that are larger than one machine, with a shard on each rank.
//!
//! A job is one program that runs as several ranks: [`Threads`], or processes with the crate
//! `tensor-mpi`. Each rank has its own shard of a [`Distributed`] table and its own batch. The calls
//! here are collective: all ranks make them together and in the same order, even with an empty batch.
//!
//! ```
//! use tensor_ops::cluster::{Distributed, Threads};
//! use tensor_ops::{Combiner, EmbeddingBag, Partition, Sequential, ragged, tensor};
//!
//! Threads::new(2).run(|world| {
//!     let own = [tensor![[0.0f32], [2.0]], tensor![[1.0], [3.0]]][world.rank()].clone();
//!     let table = Distributed::from_shard(world, own, Partition::Mod)?;
//!     let bags = ragged![[0, 3], [2]];
//!     let means = EmbeddingBag::new(Combiner::Mean).run_distributed(&Sequential, &table, &bags)?;
//!     assert_eq!(means, [[1.5], [2.0]]);
//!     Ok(())
//! })?;
//! # Ok::<(), tensor_ops::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Look up or pool rows | [`EmbeddingLookup::run_distributed`](crate::EmbeddingLookup::run_distributed), [`EmbeddingBag::run_distributed`](crate::EmbeddingBag::run_distributed) |
//! | Find the nearest rows | [`Search::run_distributed`](crate::Search::run_distributed) |
//! | Write rows | [`ScatterRows::run_distributed`](crate::ScatterRows::run_distributed) |
//! | Train | [`Optimizer::step_bags_distributed`](crate::Optimizer::step_bags_distributed), [`Optimizer::step_distributed`](crate::Optimizer::step_distributed) |
//! | Pool and train many tables at once | [`DistributedBags`], [`DistributedSteps`] |
//! | Sum dense gradients | [`all_reduce`] |
//! | Save and resume | [`SaveCheckpoint`], [`Checkpoint`] |
//!
//! Lookups, bags, search and scatter give the bits of one process that is given the batches in rank
//! order. A gradient is summed on each rank first, so training repeats its bits on one number of ranks,
//! and may differ in the last ones on another.
//!
//! # Faults
//!
//! | If | Then |
//! |---|---|
//! | One rank has a bad id or shape | All ranks return its error, which names it. None writes, and the job can go on. |
//! | The ranks make different calls | All return an error that names both. None writes, and the job can go on. |
//! | A rank dies, stalls or returns early | Under MPI the job ends. As threads, the others get an error of kind [`Io`](crate::ErrorKind::Io). Resume from a checkpoint. |
//! | What arrives makes no sense | An error, and never a panic |

// | File | Job |
// |---|---|
// | `communicator`, `threads` | How ranks reach each other |
// | `header`, `mail`, `collective` | The protocol: rounds, their memory, and failing together |
// | `table` | `Distributed` |
// | `fetch`, `deliver` | Rows from their owners, and updates to them |
// | the rest | An operation each |

mod collective;
mod communicator;
mod deliver;
mod fetch;
mod gradient;
mod header;
mod load;
mod lookup;
mod mail;
mod many;
mod reduce;
mod save;
mod scatter;
mod search;
mod step;
mod table;
mod threads;

pub use communicator::Communicator;
pub use load::Checkpoint;
pub use many::DistributedBags;
pub use reduce::{AllReduce, all_reduce};
pub use save::SaveCheckpoint;
pub use step::DistributedSteps;
pub use table::{Distributed, Shard};
pub use tensor_serde::{Loadable, Save, Saveable};
pub use threads::Threads;
