//! What each rank tells each other at the start of a round.

use tensor_core::ErrorKind;

/// Its last byte is the protocol's version.
const MAGIC: [u8; 8] = *b"tensor\0\x01";

/// A longer explanation is cut short.
pub(super) const MOST_TEXT: usize = 16 << 10;

/// A kind travels as its position here, counted from 1. One that is not listed travels as the first.
const KINDS: [ErrorKind; 12] = {
    use ErrorKind::*;
    [
        InvalidArgument,
        Shape,
        OutOfRange,
        Splits,
        Type,
        DivisionByZero,
        OutOfMemory,
        SharedStorage,
        Missing,
        Io,
        Corrupt,
        Unsupported,
    ]
};

/// The magic, then a little-endian word for each field.
pub(super) type Words = [[u8; 8]; 5];

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// A fingerprint of the operation, its tables, the options that the ranks share, and the round.
    pub(super) call: u64,
    pub(super) failure: Option<ErrorKind>,
    /// The length of the sender's explanation, which follows only if the call cannot go on.
    pub(super) text: usize,
    /// A number that the round gives meaning to, such as how many ids will follow.
    pub(super) count: usize,
}

impl Header {
    pub(super) fn encode(self) -> Words {
        let code = |kind| KINDS.iter().position(|&listed| listed == kind).unwrap_or(0) + 1;
        let [failure, text, count] =
            [self.failure.map_or(0, code), self.text, self.count].map(|n| (n as u64).to_le_bytes());
        [MAGIC, self.call.to_le_bytes(), failure, text, count]
    }

    /// `None` for what no rank of this version sends.
    pub(super) fn parse(&[magic, call, failure, text, count]: &Words) -> Option<Self> {
        let number = |word| usize::try_from(u64::from_le_bytes(word)).ok();
        let failure = match number(failure)? {
            0 => None,
            code => Some(*KINDS.get(code - 1)?),
        };
        let (call, text, count) = (u64::from_le_bytes(call), number(text)?, number(count)?);
        (magic == MAGIC && text <= MOST_TEXT).then_some(Self { call, failure, text, count })
    }
}
