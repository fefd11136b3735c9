//! Operations on the text of strings.
//!
//! | File | Job |
//! |---|---|
//! | `compose` | Makes a tensor of strings from a function that writes each |
//! | `axes` | Sees uniform axes as ragged ones |
//! | `fault` | Names a string and its place in an error |
//! | the rest | An operation, or a few that belong together |

mod axes;
pub(crate) mod compose;
pub(crate) mod fault;
mod join;
mod lengths;
mod lowercase;
mod moves;
mod ngrams;
mod numbers;
mod split;
mod substring;

pub use join::{JoinStrings, join_strings};
pub use lengths::{StringLengths, TextUnit, string_lengths};
pub use lowercase::{Lowercase, lowercase};
pub use moves::{concat_strings, gather_strings, mask_strings, stack_strings, tile_strings};
pub use ngrams::{NGrams, ngrams};
pub use numbers::{FormatNumbers, ParseNumbers, format_numbers, parse_numbers};
pub use split::{SplitStrings, split_strings, split_whitespace};
pub use substring::{Substring, substring};
