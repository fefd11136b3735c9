//! The error type of the programs. Its errors are only ever shown, never matched on.

use std::fmt::Display;

/// The result of a step that can fail for any reason.
pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;

/// Says what an error is about.
pub trait Context<T> {
    /// Puts `subject` in front of the error's message.
    fn context(self, subject: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn context(self, subject: impl Display) -> Result<T> {
        self.map_err(|error| format!("{subject}: {error}").into())
    }
}
