//! `scatter`, `scatter_rows`, `scatter_nd` and their plans.

mod halves;
mod properties;
mod resources;
mod rules;
mod segments;
