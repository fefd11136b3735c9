//! What a cell holds.

use std::fmt;

use tensor_core::MAX_RANK;

use crate::formats::text::number::{self, Number, Short};

/// What programs and spreadsheets write for a missing number.
const NULLS: [&[u8]; 11] =
    [b"", b"NA", b"N/A", b"n/a", b"#N/A", b"<NA>", b"null", b"NULL", b"None", b"\\N", b"?"];
/// What may stand between groups of three digits, beside the point or the comma.
const GROUPERS: [char; 4] = [' ', '\'', '\u{a0}', '\u{202f}'];

/// A cell, or an item of a list in one.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// Its text, and all that follows.
    pub rest: &'a [u8],
    pub len: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    /// Digits that start with a zero, as postal and product codes do.
    Code(i128),
    Float(f64),
    Text,
}

/// A step through a cell of lists.
pub enum Item<'a> {
    Open,
    Close,
    Plain(Number<'a>),
    Other(Value),
    /// A string between quotes, with its escapes.
    Quoted(&'a [u8]),
}

impl<'a> Cell<'a> {
    pub fn bytes(self) -> &'a [u8] {
        &self.rest[..self.len]
    }

    #[inline]
    pub fn trimmed(self) -> Self {
        let start = self.len - self.bytes().trim_ascii_start().len();
        Self { rest: &self.rest[start..], len: self.bytes().trim_ascii().len() }
    }

    #[inline(always)]
    pub fn small(self) -> Option<u64> {
        number::small(self.rest.first_chunk()?, self.len)
    }

    #[inline(always)]
    pub fn short(self) -> Option<Short<'a>> {
        Short::of(self.rest.first_chunk()?, self.len)
    }

    /// The number that it is, if that is plain to see.
    #[inline(always)]
    pub fn plain(self) -> Option<Number<'a>> {
        let (number, len) = number::plain(self.rest.first_chunk()?)?;
        (len == self.len).then_some(number)
    }

    /// What it is, as a single value. Digits may be in groups once the `decimal_comma` is known.
    pub fn value(self, decimal_comma: Option<bool>) -> Value {
        match self.bytes().trim_ascii() {
            text if NULLS.contains(&text) => Value::Null,
            b"true" | b"True" | b"TRUE" => Value::Bool(true),
            b"false" | b"False" | b"FALSE" => Value::Bool(false),
            text if text.len() > MOST_DIGITS => Value::Text,
            text => match (str::from_utf8(text), decimal_comma) {
                (Ok(text), None) => parse(text),
                (Ok(text), Some(comma)) => {
                    ungrouped(text, comma).map_or(Value::Text, |text| parse(&text))
                }
                (Err(_), _) => Value::Text,
            },
        }
    }

    /// Whether the point of this number could as well group thousands, as in `1.234`.
    #[inline(always)]
    pub fn may_be_grouped(self) -> bool {
        let digits = self.bytes().strip_prefix(b"-").unwrap_or(self.bytes());
        digits.len() < 8 && matches!(digits, [b'1'..=b'9', .., b'.', _, _, _])
    }

    pub fn starts_a_list(self) -> bool {
        self.bytes().trim_ascii_start().starts_with(b"[")
    }

    /// Whether it is a number, a bool or a list, which no name of a column is.
    pub fn is_data(self, decimal_comma: Option<bool>) -> bool {
        match self.value(decimal_comma) {
            Value::Text if self.starts_a_list() => self.walk(|_, _| Some(())).is_some(),
            Value::Text => self.is_like_a_number(),
            value => value != Value::Null,
        }
    }

    /// Whether people would take it for a number, in a notation that programs do not read.
    pub fn is_like_a_number(self) -> bool {
        let Ok(text) = str::from_utf8(self.bytes()) else { return false };
        let digits = text.trim_matches(|c: char| {
            c.is_whitespace() || "+-\u{2212}()%$\u{20ac}\u{a3}\u{a5}".contains(c)
        });
        let is_digit = |c: char| c.is_ascii_digit() || ('\u{ff10}'..='\u{ff19}').contains(&c);
        let mut groups =
            digits.split(|c| matches!(c, '.' | ',' | '\u{ff0e}') || GROUPERS.contains(&c));
        let is_group = |group: &str| !group.is_empty() && group.chars().all(is_digit);
        let ends = [groups.next(), groups.next_back()];
        let is_plain =
            digits.len() == text.trim().len() && digits.bytes().all(|byte| byte.is_ascii_digit());
        !is_plain
            && ends.into_iter().flatten().all(is_group)
            && groups.all(|group| is_group(group) && group.chars().count() == 3)
    }

    /// Gives `visit` each step through a list as JSON, Python or NumPy print it, and how many lists it
    /// lies in. The outermost brackets may be left out. `None` if it is no such list, or `visit` stops.
    #[inline(always)]
    pub fn walk(self, mut visit: impl FnMut(Item<'a>, usize) -> Option<()>) -> Option<()> {
        let Self { rest, len } = self.trimmed();
        let outermost = usize::from(!self.starts_a_list());
        let (mut at, mut depth, mut follows_item) = (0, outermost, false);
        if outermost == 1 {
            visit(Item::Open, 0)?;
        }
        while at < len {
            let (byte, start) = (rest[at], at);
            at += 1;
            match byte {
                b' ' | b'\t' | b'\n' | b'\r' => continue,
                _ if depth == 0 && start > 0 => return None,
                b',' if follows_item => {}
                b'[' if depth + 1 < MAX_RANK => {
                    visit(Item::Open, depth)?;
                    depth += 1;
                }
                b']' if depth > outermost => {
                    depth -= 1;
                    visit(Item::Close, depth)?;
                }
                b',' | b'[' | b']' => return None,
                b'"' | b'\'' => {
                    while *rest[..len].get(at)? != byte {
                        at += 1 + usize::from(rest[at] == b'\\');
                    }
                    visit(Item::Quoted(&rest[start + 1..at]), depth)?;
                    at += 1;
                }
                _ => {
                    let ends =
                        |byte: &u8| matches!(byte, b',' | b']' | b' ' | b'\t' | b'\n' | b'\r');
                    let plain = rest[start..].first_chunk().and_then(number::plain);
                    let plain = plain.filter(|(_, own)| {
                        start + own == len || start + own < len && ends(&rest[start + own])
                    });
                    at = start
                        + plain.map_or_else(
                            || rest[start..len].iter().take_while(|byte| !ends(byte)).count(),
                            |(_, own)| own,
                        );
                    let other =
                        || Item::Other(Self { rest: &rest[start..], len: at - start }.value(None));
                    visit(plain.map_or_else(other, |(number, _)| Item::Plain(number)), depth)?;
                }
            }
            follows_item = !matches!(byte, b',' | b'[');
        }
        (depth == outermost).then_some(())?;
        if outermost == 1 { visit(Item::Close, 0) } else { Some(()) }
    }
}

/// The start of its text, escaped and between backticks.
impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 40;
        let text = String::from_utf8_lossy(&self.rest[..self.len.min(SHOWN)]);
        write!(f, "`{}{}`", text.escape_debug(), if self.len > SHOWN { "..." } else { "" })
    }
}

/// More than any program prints.
const MOST_DIGITS: usize = 1024;

fn parse(text: &str) -> Value {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let is_code = digits.len() > 1 && digits.starts_with('0');
        let fits = |integer: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(integer);
        let integer = text.parse().ok().filter(fits);
        return integer.map_or(Value::Text, if is_code { Value::Code } else { Value::Integer });
    }
    // One that overflows is more likely a hash, such as `12e45678`.
    let is_word = digits.starts_with(char::is_alphabetic);
    text.parse()
        .ok()
        .filter(|float: &f64| float.is_finite() || is_word)
        .map_or(Value::Text, Value::Float)
}

/// `text` with a decimal point and no groups, if it has its groups in the right places.
fn ungrouped(text: &str, decimal_comma: bool) -> Option<String> {
    let (mark, grouper) = if decimal_comma { (',', '.') } else { ('.', ',') };
    let (whole, fraction) = text.split_once(mark).map_or((text, None), |(a, b)| (a, Some(b)));
    let mut groups = whole.split(|c| c == grouper || GROUPERS.contains(&c));
    let mut plain = groups.next()?.to_owned();
    for group in groups {
        let is_led = !plain.trim_start_matches(['+', '-', '0']).is_empty();
        plain += Some(group).filter(|group| group.len() == 3 && is_led)?;
    }
    plain.extend(fraction.into_iter().flat_map(|digits| [".", digits]));
    Some(plain)
}

/// The text of an [`Item::Quoted`], unless it has an escape that neither JSON nor Python writes.
pub fn unescaped(quoted: &[u8]) -> Option<String> {
    let (mut rest, mut units) = (str::from_utf8(quoted).ok()?, Vec::new());
    units.try_reserve(quoted.len()).ok()?;
    while let Some((plain, escape)) = rest.split_once('\\') {
        units.extend(plain.encode_utf16());
        let code = |digits: usize| {
            Some((u32::from_str_radix(escape.get(1..=digits)?, 16).ok()?, 1 + digits))
        };
        let (code, len) = match *escape.as_bytes().first()? {
            byte @ (b'\\' | b'\'' | b'"' | b'/') => (byte.into(), 1),
            b'b' => (0x08, 1),
            b'f' => (0x0c, 1),
            b'n' => (0x0a, 1),
            b'r' => (0x0d, 1),
            b't' => (0x09, 1),
            b'x' => code(2)?,
            b'u' => code(4)?,
            b'U' => code(8)?,
            _ => return None,
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend_from_slice(char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
        rest = &escape[len..];
    }
    units.extend(rest.encode_utf16());
    let mut text = String::new();
    text.try_reserve(quoted.len()).ok()?;
    char::decode_utf16(units).try_for_each(|character| character.ok().map(|own| text.push(own)))?;
    Some(text)
}
