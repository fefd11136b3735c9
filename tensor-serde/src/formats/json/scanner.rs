//! JSON's tokens, from a stream. It also takes the `NaN` and `Infinity` that Python writes.

use std::fmt::Display;
use std::io::Read;

use tensor_core::{Error, Result};

use crate::io::{Input, IoResult, corrupt};

const BUFFER: usize = 32 << 10;
/// Bounds the recursion of whoever walks a value.
const MAX_NESTING: usize = 128;
/// Longer than any number that a program prints.
const MAX_WORD: usize = 4096;

/// A whole scalar, or the start of anything else.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Null,
    Bool(bool),
    /// Saturated, so that one which no type holds is a fault only in a field that is read.
    Integer(i128),
    Float(f64),
    /// A finite number beyond the range of `f64`.
    Huge,
    String,
    List,
    Object,
}

pub struct Scanner {
    text: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    position: usize,
    /// The latest word, or the latest key.
    word: Vec<u8>,
    depth: usize,
    /// Whether the open list or object has had no item yet.
    fresh: bool,
    pub line: usize,
}

impl Scanner {
    pub fn new(input: &Input<'static>) -> Result<Self> {
        let (text, buffer, word) = (super::text::utf8(input)?, Vec::new(), Vec::new());
        Ok(Self { text, buffer, position: 0, word, depth: 0, fresh: false, line: 1 })
    }

    #[cold]
    pub fn fault(&self, message: impl Display) -> Error {
        corrupt(format_args!("line {}: {message}", self.line))
    }

    /// The next byte that is not white space, without taking it.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.current()? {
                Some(b'\n') => self.line += 1,
                Some(b' ' | b'\t' | b'\r') => {}
                other => return Ok(other),
            }
            self.position += 1;
        }
    }

    /// After [`Token::List`] call [`next_item`](Self::next_item), and after [`Token::Object`]
    /// [`next_key`](Self::next_key), until there is no more.
    pub fn token(&mut self) -> Result<Token> {
        match self.peek()? {
            Some(bracket @ (b'[' | b'{')) => {
                if self.depth == MAX_NESTING {
                    return Err(
                        self.fault(format_args!("values nest more than {MAX_NESTING} deep"))
                    );
                }
                (self.position, self.depth, self.fresh) = (self.position + 1, self.depth + 1, true);
                Ok(if bracket == b'[' { Token::List } else { Token::Object })
            }
            Some(b'"') => self.string(false).map(|()| Token::String),
            _ => self.scalar(),
        }
    }

    /// Whether the open list has another item.
    pub fn next_item(&mut self) -> Result<bool> {
        self.next_in(b']', "`,` or `]`")
    }

    /// The open object's next key, whose value follows.
    pub fn next_key(&mut self) -> Result<Option<String>> {
        if !self.next_in(b'}', "`,` or `}`")? {
            return Ok(None);
        }
        if self.peek()? != Some(b'"') {
            return Err(self.expected("a field's name in double quotes"));
        }
        self.string(true)?;
        self.take(b':', "`:`")?;
        Ok(Some(String::from_utf8_lossy(&self.word).into_owned()))
    }

    /// Passes over the rest of the value that `token` began.
    pub fn skip_rest(&mut self, token: Token) -> Result<()> {
        while match token {
            Token::List => self.next_item()?,
            Token::Object => self.next_key()?.is_some(),
            _ => false,
        } {
            self.skip()?;
        }
        Ok(())
    }

    pub fn skip(&mut self) -> Result<()> {
        self.token().and_then(|token| self.skip_rest(token))
    }

    #[inline]
    fn current(&mut self) -> Result<Option<u8>> {
        if self.position == self.buffer.len() {
            self.refill()?;
        }
        Ok(self.buffer.get(self.position).copied())
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.buffer.resize(BUFFER, 0);
        let read = self.text.read(&mut self.buffer);
        self.buffer.truncate(*read.as_ref().unwrap_or(&0));
        self.position = 0;
        read.map(drop).cannot("read")
    }

    fn next_in(&mut self, close: u8, what: &str) -> Result<bool> {
        let fresh = std::mem::take(&mut self.fresh);
        if self.peek()? == Some(close) {
            (self.position, self.depth) = (self.position + 1, self.depth - 1);
            return Ok(false);
        }
        if !fresh {
            self.take(b',', what)?;
        }
        Ok(true)
    }

    fn take(&mut self, byte: u8, what: &str) -> Result<()> {
        if self.peek()? != Some(byte) {
            return Err(self.expected(what));
        }
        self.position += 1;
        Ok(())
    }

    #[cold]
    fn expected(&self, what: &str) -> Error {
        match self.buffer.get(self.position) {
            Some(byte) => {
                self.fault(format_args!("expected {what}, but found `{}`", byte.escape_ascii()))
            }
            None => self.fault(format_args!("expected {what}, but the file ends")),
        }
    }

    fn scalar(&mut self) -> Result<Token> {
        self.word.clear();
        while let Some(byte @ (b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'+' | b'-' | b'.')) =
            self.current()?
        {
            if self.word.len() == MAX_WORD {
                return Err(self.fault(format_args!("a number is longer than {MAX_WORD} digits")));
            }
            self.word.push(byte);
            self.position += 1;
        }
        Ok(match self.word.as_slice() {
            b"" => return Err(self.expected("a value")),
            b"null" => Token::Null,
            b"true" => Token::Bool(true),
            b"false" => Token::Bool(false),
            b"NaN" => Token::Float(f64::NAN),
            b"Infinity" => Token::Float(f64::INFINITY),
            b"-Infinity" => Token::Float(f64::NEG_INFINITY),
            word => number(word).ok_or_else(|| {
                self.fault(format_args!("`{}` is not a JSON value", word.escape_ascii()))
            })?,
        })
    }

    /// Passes over a string, and if it is to be kept, leaves it in `word`.
    fn string(&mut self, keep: bool) -> Result<()> {
        self.position += 1;
        self.word.clear();
        // Escapes in a row are decoded together, since two may make one character.
        let mut units = Vec::new();
        loop {
            let byte = self.string_byte()?;
            if byte == b'\\' {
                let unit = self.escape()?;
                units.extend(keep.then_some(unit));
                continue;
            }
            if !units.is_empty() {
                self.word.extend(String::from_utf16_lossy(&std::mem::take(&mut units)).bytes());
            }
            if byte == b'"' {
                return Ok(());
            }
            self.word.extend(keep.then_some(byte));
        }
    }

    fn string_byte(&mut self) -> Result<u8> {
        let byte = self.current()?.filter(|&byte| byte != b'\n');
        self.position += usize::from(byte.is_some());
        byte.ok_or_else(|| self.fault("a string is not closed"))
    }

    fn escape(&mut self) -> Result<u16> {
        Ok(match self.string_byte()? {
            byte @ (b'"' | b'\\' | b'/') => byte.into(),
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n'.into(),
            b'r' => b'\r'.into(),
            b't' => b'\t'.into(),
            b'u' => (0..4).try_fold(0, |unit, _| {
                let digit = char::from(self.string_byte()?).to_digit(16);
                digit
                    .map(|digit| unit << 4 | digit as u16)
                    .ok_or_else(|| self.fault("`\\u` needs 4 hex digits"))
            })?,
            byte => {
                return Err(self.fault(format_args!("`\\{}` is no escape", byte.escape_ascii())));
            }
        })
    }
}

fn number(word: &[u8]) -> Option<Token> {
    let unsigned = word.strip_prefix(b"-").unwrap_or(word);
    let (digits, rest) =
        unsigned.split_at(unsigned.iter().take_while(|byte| byte.is_ascii_digit()).count());
    match (digits, rest) {
        ([] | [b'0', _, ..], _) => None,
        (_, []) => {
            let push = |value: i128, digit: &u8| {
                value.saturating_mul(10).saturating_add((digit - b'0').into())
            };
            let magnitude = digits.iter().fold(0, push);
            Some(Token::Integer(if unsigned.len() < word.len() { -magnitude } else { magnitude }))
        }
        (_, [b'.', b'0'..=b'9', ..] | [b'e' | b'E', ..]) => {
            let float: f64 = str::from_utf8(word).ok()?.parse().ok()?;
            Some(if float.is_finite() { Token::Float(float) } else { Token::Huge })
        }
        _ => None,
    }
}
