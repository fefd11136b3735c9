//! The one error type of the workspace.

use std::{fmt, io};

/// The result of a fallible call in any of the tensor crates.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that react to some failures and not to others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Shapes, ranks or lengths do not fit together, or an axis does not exist.
    Shape,
    /// An id, index or position lies outside what it points into.
    OutOfRange,
    /// Row splits, or another description of ragged rows, are not valid.
    Splits,
    /// An argument or option has a value that the operation does not accept.
    InvalidArgument,
    /// The data has another element type, or is another kind of tensor, than was asked for.
    Type,
    /// An integer was divided by zero.
    DivisionByZero,
    /// A size overflows, or its memory cannot be allocated.
    OutOfMemory,
    /// An in-place call met storage that is shared or read-only.
    SharedStorage,
    /// No tensor or placeholder goes by the given name, or a placeholder was not fed.
    Missing,
    /// The operating system refused a read or a write, as when a file does not exist.
    /// [`Error::io_kind`] says why.
    Io,
    /// A file or byte string is damaged, or is not in the expected format.
    Corrupt,
    /// A file is valid, but uses a version or feature that this build cannot read or write.
    Unsupported,
}

/// A failed call. Its message names the operation, the offending value and the limit.
///
/// ```
/// use tensor_core::{ErrorKind, Tensor};
///
/// let error = Tensor::from_vec(vec![1, 2, 3], [2, 2]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.to_string(), "from_vec: shape [2, 2] holds 4 elements, but 3 were given");
/// ```
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    context: Option<String>,
    operation: Option<&'static str>,
    message: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operating system's reason, for an error of kind [`Io`](ErrorKind::Io).
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        self.0.source.as_ref()?.downcast_ref().map(io::Error::kind)
    }
}

/// Shared with the sibling crates. Not part of the API.
#[doc(hidden)]
impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, context: None, operation: None, message, source: None }))
    }

    /// Names the operation. The outermost name wins, since that is the one the user called.
    #[cold]
    pub fn during(mut self, operation: &'static str) -> Self {
        self.0.operation = Some(operation);
        self
    }

    /// Puts a path, a node or the like in front of the message.
    #[cold]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.context = Some(match self.0.context.take() {
            Some(inner) => format!("{context}: {inner}"),
            None => context.to_string(),
        });
        self
    }

    #[cold]
    pub fn caused_by(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Box::new(source));
        self
    }
}

/// Runs the body of a public operation, and puts its name on any error.
#[inline]
pub fn operation<T>(name: &'static str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| error.during(name))
}

/// Fails with `kind` unless `condition` holds.
#[inline]
pub fn ensure(condition: bool, kind: ErrorKind, message: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::new(kind, message())) }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for prefix in [self.0.context.as_deref(), self.0.operation].into_iter().flatten() {
            write!(f, "{prefix}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

/// Reads well from `unwrap` and from a `main` that returns the error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Lets `?` pass the error on from a function that returns [`io::Result`].
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::Corrupt => io::ErrorKind::InvalidData,
            _ => error.io_kind().unwrap_or(io::ErrorKind::Other),
        };
        Self::new(kind, error)
    }
}
