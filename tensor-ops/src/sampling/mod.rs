//! Decoding and sampling.
//!
//! | File | Job |
//! |---|---|
//! | `top_p`, `multinomial`, `within`, `negatives` | What users call |
//! | `lines` | Sees an argument as rows, and gives each its own stream of draws |
//! | `nucleus` | The likeliest tokens of one row, without sorting the rest |
//! | `wheel` | A few draws by weight from a long row, with or without replacement |
//! | `totals` | More draws, or a short row |
//! | `alias` | More draws than there are weights |

mod alias;
mod lines;
mod multinomial;
mod negatives;
mod nucleus;
mod top_p;
mod totals;
mod wheel;
mod within;

pub use multinomial::{Multinomial, multinomial, multinomial_distinct};
pub use negatives::{NegativeSampler, sample_negatives};
pub use top_p::{Nucleus, TopP, top_p};
pub use within::{SampleWithin, sample_within};
