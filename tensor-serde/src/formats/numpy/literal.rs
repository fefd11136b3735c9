//! The few Python literals that a header is made of.

use tensor_core::{Error, Result};

use crate::io::corrupt;

/// The text that is left.
pub struct Literal<'a>(pub &'a [u8]);

impl<'a> Literal<'a> {
    /// Passes over `token`, if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let rest = self.0.trim_ascii_start().strip_prefix(token.as_bytes());
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    /// Calls `item` for each item between the brackets. A last comma is allowed.
    pub fn sequence(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let quoted = match self.0.trim_ascii_start() {
            [quote @ (b'\'' | b'"'), rest @ ..] => {
                rest.iter().position(|byte| byte == quote).map(|end| rest.split_at(end))
            }
            _ => None,
        };
        let (string, rest) = quoted.ok_or_else(|| self.expected("a string"))?;
        self.0 = &rest[1..];
        Ok(string)
    }

    pub fn boolean(&mut self) -> Result<bool> {
        let value = self.eat("True");
        if value || self.eat("False") { Ok(value) } else { Err(self.expected("True or False")) }
    }

    pub fn dimension(&mut self) -> Result<usize> {
        let text = self.0.trim_ascii_start();
        let (digits, rest) =
            text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
        let value = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        let value = value.ok_or_else(|| self.expected("a dimension"))?;
        // Python 2 marked long integers.
        self.0 = rest.strip_prefix(b"L").unwrap_or(rest);
        Ok(value)
    }

    pub fn expected(&self, what: &str) -> Error {
        let rest = self.0.trim_ascii();
        let found = rest[..rest.len().min(24)].escape_ascii();
        corrupt(format_args!("the header is not valid: expected {what} at `{found}`"))
    }
}
