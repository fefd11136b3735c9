//! What selection and search share: how values rank, how to sort them, and which may win.
//!
//! | File | Job |
//! |---|---|
//! | `order` | Turns values into integer keys, and back |
//! | `quicksort` | Sorts keys |
//! | `positions` | Finds the positions that sort keys |
//! | `runs` | Keeps the best few of a list of anything |
//! | `filter` | Says which items may win |

pub(crate) mod filter;
pub(crate) mod order;
pub(crate) mod positions;
pub(crate) mod quicksort;
pub(crate) mod runs;

pub use filter::Filter;
pub use order::Order;
