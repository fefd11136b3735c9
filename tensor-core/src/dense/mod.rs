//! The owned dense tensor, and what may stand in for one as an argument.

pub(crate) mod any;
pub(crate) mod argument;
pub(crate) mod construct;
pub(crate) mod display;
pub(crate) mod tensor;
