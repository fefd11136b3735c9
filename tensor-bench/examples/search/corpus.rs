//! A text file with one document a line.

use std::{fs, path::Path};

use crate::Result;

pub struct Corpus(String);

impl Corpus {
    /// Bytes that are not UTF-8 are replaced, so that one bad line does not lose the rest.
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let bytes = fs::read(path).map_err(|error| format!("{name}: {error}"))?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(format!("{name}: the text is UTF-16; convert it to UTF-8").into());
        }
        Ok(Self(String::from_utf8(bytes).unwrap_or_else(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
            eprintln!("warning: {name}: replacing bytes that are not UTF-8, first on line {line}");
            String::from_utf8_lossy(error.as_bytes()).into_owned()
        })))
    }

    /// Blank lines are kept, so that a document's position is its line number.
    pub fn lines(&self) -> Vec<&str> {
        self.0.trim_start_matches('\u{feff}').lines().map(str::trim).collect()
    }
}
