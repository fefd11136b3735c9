//! Decoding and sampling.
//!
//! | File | Job |
//! |---|---|
//! | `top_p`, `multinomial`, `within`, `negatives` | What users call |
//! | `lines` | Sees an argument as rows, and gives each its own stream of draws |
//! | `nucleus` | The likeliest tokens of one row, without sorting the rest |
//! | `wheel` | A few draws by weight, with or without replacement |
//! | `alias` | Many draws by weight |

mod alias;
mod lines;
mod multinomial;
mod negatives;
mod nucleus;
mod top_p;
mod wheel;
mod within;

pub use multinomial::{Multinomial, multinomial, multinomial_distinct};
pub use negatives::{NegativeSampler, sample_negatives};
pub use top_p::{Nucleus, TopP, top_p};
pub use within::{SampleWithin, sample_within};
