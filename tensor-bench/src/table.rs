//! Tables that read well in a terminal and are Markdown too.

use std::fmt;

/// A table whose rows can be printed as they come, or all at once.
pub struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

/// A column's title, alignment and least width.
pub struct Column {
    title: &'static str,
    width: usize,
    numeric: bool,
}

impl Column {
    /// A column that is aligned to the left.
    pub fn text(title: &'static str, width: usize) -> Self {
        Self { title, width: width.max(title.len()), numeric: false }
    }

    /// A column that is aligned to the right, and wide enough for a time.
    pub fn number(title: &'static str) -> Self {
        Self { title, width: title.len().max("1.00 ms".len()), numeric: true }
    }
}

impl Table {
    /// A table with no rows yet.
    pub fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: Vec::from_iter(columns), rows: Vec::new() }
    }

    /// Adds a row, and widens the columns to fit it.
    pub fn push(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells = Vec::from_iter(cells);
        for (column, cell) in self.columns.iter_mut().zip(&cells) {
            column.width = column.width.max(cell.chars().count());
        }
        self.rows.push(cells);
    }

    /// A row's line, for a table whose head is printed already.
    pub fn line(&self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let padded = self.columns.iter().zip(cells).map(|(column, cell)| match column.numeric {
            true => format!("{:>1$}", cell.as_ref(), column.width),
            false => format!("{:<1$}", cell.as_ref(), column.width),
        });
        format!("| {} |", Vec::from_iter(padded).join(" | "))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule =
            |column: &Column| "-".repeat(column.width - 1) + if column.numeric { ":" } else { "-" };
        writeln!(f, "{}", self.line(self.columns.iter().map(|column| column.title)))?;
        write!(f, "{}", self.line(self.columns.iter().map(rule)))?;
        self.rows.iter().try_for_each(|row| write!(f, "\n{}", self.line(row)))
    }
}
