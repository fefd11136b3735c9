//! The three sizes of a workload.

use std::fmt;

use clap::ValueEnum;

/// How much of a workload is run. Each size holds 16 times the data of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Size {
    /// A 256th: mostly too little for threads to help.
    Small,
    /// A 16th: mostly within the last-level cache.
    Medium,
    /// The workload as described.
    Full,
}

impl Size {
    /// Smallest first.
    pub const ALL: [Self; 3] = [Self::Small, Self::Medium, Self::Full];

    /// A dimension that alone is scaled.
    pub(crate) fn of(self, full: usize) -> usize {
        self.side(self.side(full))
    }

    /// One of two dimensions that are scaled together.
    pub(crate) fn side(self, full: usize) -> usize {
        match self {
            Self::Small => full / 16,
            Self::Medium => full / 4,
            Self::Full => full,
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Small => "small",
            Self::Medium => "medium",
            Self::Full => "full",
        })
    }
}
