//! The ragged types, and the ways to read them.

pub(crate) mod any;
pub(crate) mod components;
pub(crate) mod dense_or_ragged;
mod display;
pub(crate) mod operand;
pub(crate) mod owned;
pub(crate) mod rows;
pub(crate) mod view;
