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

/// Takes up to 24 digits at `at`, and appends them to `value`, which wraps. Gives their count.
#[inline(always)]
fn digits(text: &[u8; WINDOW], at: usize, value: &mut u64) -> Option<usize> {
    const EACH: u64 = u64::MAX / 0xff;
    let mut count = 0;
    for _ in 0..3 {
        let word = u64::from_le_bytes(*text.get(at + count..)?.first_chunk()?) ^ (EACH * 0x30);
        let others = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
        let found = others.trailing_zeros() / 8;
        // With the digits at the top of the word, neighbours are joined into 2, 4 and then 8.
        let ones = word.unbounded_shl(64 - 8 * found);
        let pairs = (ones.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        let eight = fours.wrapping_mul(10_000 << 32 | 1) >> 32;
        *value = value.wrapping_mul(TENS[found as usize]).wrapping_add(eight);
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
