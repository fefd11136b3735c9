//! The two ways in which a case ends without outputs.

/// Only a refusal answers a case that expects an error.
#[derive(Debug)]
pub enum Fault {
    /// The library returned an error.
    Refused(tensor_ops::Error),
    /// The case does not describe a call.
    Unreadable(String),
}

pub type Result<T> = std::result::Result<T, Fault>;

impl From<tensor_ops::Error> for Fault {
    fn from(error: tensor_ops::Error) -> Self {
        Self::Refused(error)
    }
}

pub fn unreadable<T>(reason: impl Into<String>) -> Result<T> {
    Err(Fault::Unreadable(reason.into()))
}
