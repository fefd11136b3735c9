//! `scatter`, `scatter_rows`, `scatter_nd` and their plans.

mod properties;
mod resources;
mod rules;
