//! JSON's tokens, from a stream. It also takes the `NaN` and `Infinity` that Python writes.

use std::borrow::Cow;
use std::fmt::Display;

use tensor_core::kernel::lists;
use tensor_core::{Error, Result};

use crate::formats::text::index::Mark;
use crate::formats::text::number::{self, Number, WINDOW};
use crate::io::{Input, corrupt};

const BUFFER: usize = 32 << 10;
/// Bounds the recursion of whoever walks a value.
const MAX_NESTING: usize = 128;
/// Longer than any number that a program prints.
const MAX_WORD: usize = 4096;
/// Far longer than any name that a program gives to a field.
const MAX_KEY: usize = 64 << 10;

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
    /// With at most how many bytes it has.
    String(usize),
    List,
    Object,
}

pub struct Scanner {
    text: Input<'static>,
    /// The text from the offset `start` on.
    buffer: Vec<u8>,
    start: u64,
    position: usize,
    /// The latest word, or the latest string that was kept.
    word: Vec<u8>,
    depth: usize,
    /// Whether the open list or object has had no item yet.
    fresh: bool,
    pub line: usize,
}

impl Scanner {
    /// A scanner of UTF-8 `text` from `mark` on.
    pub fn new(text: &Input<'static>, Mark { offset, line, .. }: Mark) -> Self {
        let (text, buffer, word) = (text.clone(), Vec::new(), Vec::new());
        Self { text, buffer, start: offset, position: 0, word, depth: 0, fresh: false, line }
    }

    /// The place after any white space, as the start of `row`.
    #[inline]
    pub fn mark(&mut self, row: usize) -> Result<Mark> {
        self.peek()?;
        Ok(Mark { offset: self.start + self.position as u64, line: self.line, row })
    }

    /// Passes over the next line break, if there is one before the offset `end`.
    pub fn skip_line(&mut self, end: u64) -> Result<bool> {
        while self.start < end && self.current()?.is_some() {
            let found = memchr::memchr(b'\n', &self.buffer[self.position..]);
            self.position = found.map_or(self.buffer.len(), |at| self.position + at + 1);
            if found.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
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
    #[inline]
    pub fn token(&mut self) -> Result<Token> {
        self.token_keeping(None)
    }

    /// [`token`](Self::token), which leaves a string in [`kept`](Self::kept).
    #[inline]
    pub fn kept_token(&mut self) -> Result<Token> {
        self.token_keeping(Some(usize::MAX))
    }

    pub fn kept(&self) -> &[u8] {
        &self.word
    }

    fn token_keeping(&mut self, most: Option<usize>) -> Result<Token> {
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
            Some(b'"') => self.string(most).map(Token::String),
            _ => self.scalar(),
        }
    }

    /// Whether the open list has another item.
    #[inline]
    pub fn next_item(&mut self) -> Result<bool> {
        self.next_in(b']', "`,` or `]`")
    }

    /// Passes over the open list's next items for as long as they are plain numbers that `take`
    /// accepts, and gives their count. It is the quick way through most of a file, and may stop
    /// anywhere.
    #[inline(always)]
    pub fn plain_items(&mut self, mut take: impl FnMut(Number<'_>) -> bool) -> usize {
        let (mut position, mut count) = (self.position, 0);
        let mut item = |position: usize, is_first: bool| {
            let start = match *self.buffer.get(position..)?.first_chunk()? {
                _ if is_first => position,
                [b',', b' '] => position + 2,
                [b',', _] => position + 1,
                _ => return None,
            };
            let text: &[u8; WINDOW] = self.buffer.get(start..)?.first_chunk()?;
            let (number, len) = number::plain(text)?;
            (matches!(text.get(len)?, b',' | b']') && take(number)).then_some(start + len)
        };
        while let Some(end) = item(position, self.fresh && count == 0) {
            (position, count) = (end, count + 1);
        }
        (self.position, self.fresh) = (position, self.fresh && count == 0);
        count
    }

    /// The open object's next key, whose value follows.
    pub fn next_key(&mut self) -> Result<Option<Cow<'_, str>>> {
        Ok(self.pass_key(true)?.then(|| String::from_utf8_lossy(&self.word)))
    }

    fn pass_key(&mut self, keep: bool) -> Result<bool> {
        if !self.next_in(b'}', "`,` or `}`")? {
            return Ok(false);
        }
        if self.peek()? != Some(b'"') {
            return Err(self.expected("a field's name in double quotes"));
        }
        self.string(keep.then_some(MAX_KEY))?;
        self.take(b':', "`:`").map(|()| true)
    }

    /// Passes over the rest of the value that `token` began.
    #[inline]
    pub fn skip_rest(&mut self, token: Token) -> Result<()> {
        while match token {
            Token::List => {
                self.plain_items(|_| true);
                self.next_item()?
            }
            Token::Object => self.pass_key(false)?,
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
        (self.start, self.position) = (self.start + self.buffer.len() as u64, 0);
        self.buffer
            .resize(self.text.len().saturating_sub(self.start).min(BUFFER as u64) as usize, 0);
        self.text.read_at(self.start, &mut self.buffer)
    }

    #[inline]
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

    #[inline]
    pub fn take(&mut self, byte: u8, what: &str) -> Result<()> {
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
        if let Some(text) = self.buffer[self.position..].first_chunk()
            && let Some((number, len)) = number::plain(text)
            && matches!(text.get(len), Some(b',' | b']' | b'}' | b' ' | b'\r' | b'\n'))
            && let Some(token) = match number {
                Number::Integer(integer) => Some(Token::Integer(integer)),
                Number::Decimal(decimal) => decimal.value().map(Token::Float),
            }
        {
            self.position += len;
            return Ok(token);
        }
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
            word => any_number(word).ok_or_else(|| {
                self.fault(format_args!("`{}` is not a JSON value", word.escape_ascii()))
            })?,
        })
    }

    /// Passes over a string, and gives its length in the text. If up to `most` bytes are to be kept, it
    /// leaves them in `word`.
    fn string(&mut self, most: Option<usize>) -> Result<usize> {
        self.position += 1;
        self.word.clear();
        let (start, keep) = (self.start + self.position as u64, most.is_some());
        // The first of two escapes that make one character.
        let mut high = None;
        loop {
            if most.is_some_and(|most| self.word.len() > most) {
                return Err(
                    self.fault(format_args!("a field's name is longer than {MAX_KEY} bytes"))
                );
            }
            let rest = &self.buffer[self.position..];
            let plain = memchr::memchr3(b'"', b'\\', b'\n', rest).unwrap_or(rest.len());
            if keep && plain > 0 {
                put(&mut self.word, high.take(), &rest[..plain])?;
            }
            self.position += plain;
            match self.string_byte()? {
                b'"' => {
                    put(&mut self.word, high, b"")?;
                    return Ok((self.start + self.position as u64 - start) as usize);
                }
                b'\\' => match (self.escape()?, high.take()) {
                    _ if !keep => {}
                    (unit @ 0xd800..0xdc00, lone) => {
                        put(&mut self.word, lone, b"")?;
                        high = Some(unit);
                    }
                    (unit, first) => {
                        for character in char::decode_utf16(first.into_iter().chain([unit])) {
                            let character = character.unwrap_or(char::REPLACEMENT_CHARACTER);
                            put(
                                &mut self.word,
                                None,
                                character.encode_utf8(&mut [0; 4]).as_bytes(),
                            )?;
                        }
                    }
                },
                byte if keep => put(&mut self.word, high.take(), &[byte])?,
                _ => {}
            }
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

/// Appends `bytes` to a string, after the replacement for half a character if one is left `lone`.
#[inline(always)]
fn put(string: &mut Vec<u8>, lone: Option<u16>, bytes: &[u8]) -> Result<()> {
    const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
    lists::reserve(string, REPLACEMENT.len() + bytes.len())?;
    if lone.is_some() {
        string.extend_from_slice(REPLACEMENT);
    }
    string.extend_from_slice(bytes);
    Ok(())
}

fn any_number(word: &[u8]) -> Option<Token> {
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
