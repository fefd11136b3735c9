//! The behaviour of every operation, through the public API. One binary keeps the build short.

mod dense;
mod gather;
mod scatter;
mod strategies;
