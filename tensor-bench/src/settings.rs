//! The words and numbers that describe a workload.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Context, Result};

/// Named values in the order that they were set, written as `k=10 shape=4,8 reduce=add`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// Sets `name`, which keeps its place if it has one.
    pub fn set(&mut self, name: &str, value: impl Display) {
        match self.0.iter_mut().find(|(other, _)| other == name) {
            Some((_, old)) => *old = value.to_string(),
            None => self.0.push((name.into(), value.to_string())),
        }
    }

    /// Sets `name` to several numbers.
    pub fn set_list(&mut self, name: &str, numbers: &[usize]) {
        self.set(name, Vec::from_iter(numbers.iter().map(usize::to_string)).join(","));
    }

    /// Sets each `name=value` among `words`.
    pub fn update(&mut self, words: &str) -> Result<()> {
        for word in words.split_whitespace() {
            let (name, value) =
                word.split_once('=').ok_or(format!("`{word}` is not NAME=VALUE"))?;
            self.set(name, value);
        }
        Ok(())
    }

    /// Every name, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    /// The value of `name`, as written.
    pub fn word(&self, name: &str) -> Result<&str> {
        let found = self.iter().find(|(other, _)| *other == name);
        Ok(found.ok_or_else(|| format!("there is no setting `{name}`"))?.1)
    }

    /// Whether `name` is set to `word`.
    pub fn is(&self, name: &str, word: &str) -> bool {
        self.iter().any(|setting| setting == (name, word))
    }

    /// The value of `name`, parsed.
    pub fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.word(name)?.parse().context(name)
    }

    /// The numbers of `name`, such as a shape.
    pub fn list<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Vec<T>> {
        self.word(name)?.split(',').map(|number| number.parse().context(name)).collect()
    }

    /// The one of `choices` that `name` is set to.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.word(name)?;
        let found = choices.iter().find(|(other, _)| *other == word);
        Ok(found.ok_or_else(|| format!("{name} cannot be `{word}`"))?.1)
    }
}

impl Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = Vec::from_iter(self.iter().map(|(name, value)| format!("{name}={value}")));
        f.write_str(&words.join(" "))
    }
}
