//! Numbers as programs print them, read eight digits at a time.

/// More than the longest number that is read here, and a word to look ahead.
pub const WINDOW: usize = 64;

/// Integers up to this size are exact in every type that text is read as.
pub const EXACT: u128 = 1 << f64::MANTISSA_DIGITS;

/// A number of which it is plain to see that `i128` or `f64` holds it.
#[derive(Clone, Copy)]
pub enum Number<'a> {
    Integer(i128),
    Decimal(Decimal<'a>),
}

/// Not yet converted, since the first pass only needs to know that it is one.
#[derive(Clone, Copy)]
pub struct Decimal<'a> {
    text: &'a [u8],
    /// Its digits as an integer, if 64 bits surely hold them, and the power of ten to scale that by.
    digits: Option<u64>,
    exponent: i32,
}

const TENS: [u64; 20] = {
    let (mut tens, mut power) = ([1; 20], 1);
    while power < tens.len() {
        tens[power] = tens[power - 1] * 10;
        power += 1;
    }
    tens
};

impl Number<'_> {
    /// Its bits as an `f64`, unless that takes a closer look.
    #[inline(always)]
    pub fn float_bits(self) -> Option<u64> {
        match self {
            Self::Decimal(decimal) => decimal.value().map(f64::to_bits),
            Self::Integer(integer) => i64::try_from(integer).ok().map(|n| (n as f64).to_bits()),
        }
    }
}

impl Decimal<'_> {
    /// The nearest `f64`.
    #[inline(always)]
    pub fn value(self) -> Option<f64> {
        match (self.digits, TENS.get(self.exponent.unsigned_abs() as usize)) {
            // Both are exact as floats, so the one operation rounds correctly.
            (Some(digits @ ..0x20_0000_0000_0000), Some(&scale)) => {
                let (digits, scale) = (digits as i64 as f64, scale as f64);
                let magnitude = if self.exponent < 0 { digits / scale } else { digits * scale };
                Some(f64::from_bits(magnitude.to_bits() | u64::from(self.text[0] == b'-') << 63))
            }
            _ => str::from_utf8(self.text).ok()?.parse().ok(),
        }
    }
}

/// A word with 1 in each byte.
const EACH: u64 = u64::MAX / 0xff;

/// The top bit of each byte of `word` that is above 9, and perhaps of bytes after such a one.
#[inline(always)]
fn not_digits(word: u64) -> u64 {
    (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80)
}

/// The number whose digits are the first `count` bytes of `word`.
#[inline(always)]
fn first_digits(word: u64, count: u32) -> u64 {
    // With the digits at the top of the word, neighbours are joined into 2, 4 and then 8.
    let ones = word.unbounded_shl(64 - 8 * count);
    let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The value of the first `len` bytes of `text`, if they are 1 to 8 digits. Most cells are.
#[inline(always)]
pub fn small(text: &[u8; 8], len: usize) -> Option<u64> {
    let (word, count) = (u64::from_le_bytes(*text) ^ (EACH * 0x30), len as u32);
    let is_small = (1..=8).contains(&len) && not_digits(word << (64 - 8 * count)) == 0;
    is_small.then(|| first_digits(word, count))
}

/// A number of up to 15 digits without an exponent, whose length is known, as a cell's is. That
/// spares the branches that [`plain`] takes on each length, and `f64` holds its digits exactly.
#[derive(Clone, Copy)]
pub struct Short<'a> {
    pub is_negative: bool,
    /// What follows the sign, how much of that is the number, and how much precedes its point.
    text: &'a [u8; 48],
    len: u32,
    whole: u32,
}

impl<'a> Short<'a> {
    /// The first `len` bytes of `text`, if they are such a number.
    #[inline(always)]
    pub fn of(text: &'a [u8; WINDOW], len: usize) -> Option<Self> {
        /// For each length, the bits of that many bytes.
        static BYTES: [u128; 16] = {
            let (mut masks, mut len) = ([0; 16], 1);
            while len < masks.len() {
                masks[len] = masks[len - 1] << 8 | 0xff;
                len += 1;
            }
            masks
        };
        let is_negative = text[0] == b'-';
        let (text, len) =
            (text[is_negative.into()..].first_chunk()?, len.wrapping_sub(is_negative.into()));
        let mut short = Self { is_negative, text, len: len as u32, whole: 0 };
        let others =
            u128::from(not_digits(short.word(0))) | u128::from(not_digits(short.word(8))) << 64;
        let others = others & BYTES.get(len)?;
        short.whole = (others.trailing_zeros() / 8).min(short.len);
        let has_a_fraction =
            (text[short.whole as usize % 16] == b'.') & (short.whole + 1 < short.len);
        let is_one = (others == 0) | has_a_fraction & (others & others.wrapping_sub(1) == 0);
        (is_one & ((short.whole == 1) | (short.whole > 1) & (text[0] != b'0'))).then_some(short)
    }

    #[inline(always)]
    pub fn is_integer(self) -> bool {
        self.whole == self.len
    }

    /// The nearest `f64`. Both operands are exact, so the one division rounds correctly.
    #[inline(always)]
    pub fn float(self) -> f64 {
        let places = self.len.saturating_sub(self.whole + 1);
        let scale = TENS[places as usize % 16];
        let digits = self.whole_digits() * scale + self.digits(self.whole + 1, places);
        let magnitude = digits as i64 as f64 / scale as i64 as f64;
        f64::from_bits(magnitude.to_bits() | u64::from(self.is_negative) << 63)
    }

    #[inline(always)]
    fn whole_digits(self) -> u64 {
        if self.whole <= 8 {
            first_digits(self.word(0), self.whole)
        } else {
            self.digits(0, self.whole)
        }
    }

    /// The value of up to 16 digits.
    #[inline(always)]
    fn digits(self, at: u32, count: u32) -> u64 {
        let high = count.saturating_sub(8);
        first_digits(self.word(at), high) * TENS[8]
            + first_digits(self.word(at + high), count - high)
    }

    /// The eight bytes from `at` on, with each digit as its value.
    #[inline(always)]
    fn word(self, at: u32) -> u64 {
        let bytes = self.text[at as usize % 32..].first_chunk().expect("the text is long enough");
        u64::from_le_bytes(*bytes) ^ (EACH * 0x30)
    }
}

/// Takes up to 24 digits at `at`, and appends them to `value`, which wraps. Gives their count.
#[inline(always)]
fn digits(text: &[u8; WINDOW], at: usize, value: &mut u64) -> Option<usize> {
    let mut count = 0;
    for _ in 0..3 {
        let word = u64::from_le_bytes(*text.get(at + count..)?.first_chunk()?) ^ (EACH * 0x30);
        let found = not_digits(word).trailing_zeros() / 8;
        *value = value.wrapping_mul(TENS[found as usize]).wrapping_add(first_digits(word, found));
        count += found as usize;
        if found < 8 {
            return Some(count);
        }
    }
    None
}

/// The number that `text` starts with, and its length. `None` leaves what is long, extreme or not
/// valid to the scanner. The caller checks what follows.
#[inline(always)]
pub fn plain(text: &[u8; WINDOW]) -> Option<(Number<'_>, usize)> {
    let (negative, mut value) = (text[0] == b'-', 0);
    let start = usize::from(negative);
    let whole = digits(text, start, &mut value)?;
    if (whole == 0) | ((whole > 1) & (text[start] == b'0')) {
        return None;
    }
    let mut end = start + whole;
    if !matches!(text[end], b'.' | b'e' | b'E') {
        let integer = if negative { -i128::from(value) } else { value.into() };
        return (whole < TENS.len()).then_some((Number::Integer(integer), end));
    }
    let mut fraction = 0;
    if text[end] == b'.' {
        fraction = digits(text, end + 1, &mut value).filter(|&count| count > 0)?;
        end += 1 + fraction;
    }
    let mut exponent = 0;
    if text[end] | 0x20 == b'e' {
        let (sign, mut power) = (text[end + 1], 0);
        end += 1 + usize::from(matches!(sign, b'+' | b'-'));
        end += digits(text, end, &mut power).filter(|count| matches!(count, 1 | 2))?;
        exponent = if sign == b'-' { -(power as i32) } else { power as i32 };
    }
    let (digits, exponent) =
        ((whole + fraction < TENS.len()).then_some(value), exponent - fraction as i32);
    Some((Number::Decimal(Decimal { text: &text[..end], digits, exponent }), end))
}
