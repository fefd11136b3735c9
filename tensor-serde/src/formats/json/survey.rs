//! The first pass: which fields there are, what each holds, and where the rows start.

use std::collections::HashMap;
use std::ops::Range;

use tensor_core::kernel::work;
use tensor_core::{Backend, Result};

use super::field::Field;
use super::scanner::{Scanner, Token};
use crate::formats::text::index::{BLOCK, Index, Mark};
use crate::io::Input;

/// Bounds the memory that a file of ever new keys can take.
const MAX_FIELDS: usize = 1 << 16;
/// Objects inside a row may be maps, with ever new keys. Those beyond this many fields are not read.
const MAX_NESTED: usize = 1 << 10;
/// How much text is surveyed before threads join in: enough to show most files' fields and types.
const OPENING: u64 = 16 << 10;
/// The blocks in the largest wave, for each thread. Waves start small, since whatever is new in one
/// block is as new in the wave's others, and then all are surveyed again.
const BLOCKS_PER_THREAD: u64 = 32;
/// Each task copies the fields. With more of them than this, that outweighs its block.
const FEW_FIELDS: usize = 2 << 10;

/// What the rows have shown so far.
#[derive(Clone, Default)]
pub struct Survey {
    pub fields: Vec<Field>,
    /// For each field, at most how many numbers or bytes it has, and the row after the last that had it.
    pub numbers: Vec<usize>,
    next_rows: Vec<usize>,
    positions: HashMap<String, usize>,
    /// Whether the rows are objects, once one that is not null has shown it.
    objects: Option<bool>,
    nested: usize,
}

/// A block of lines that showed nothing new, if it starts where a row does.
struct Guess {
    from: Mark,
    to: Mark,
    numbers: Vec<usize>,
}

impl Survey {
    /// Takes in the values from `at` to the end of the text, each of which is a row.
    ///
    /// A value may span lines, so a task can only guess that its block's first line starts a row.
    /// The guess holds if the block before ends there. Any other block, and any that shows something
    /// new or wrong, is surveyed again in its turn. So threads change no result and no message.
    pub fn lines(
        &mut self,
        backend: &dyn Backend,
        text: &Input<'static>,
        mut at: Mark,
    ) -> Result<Index> {
        let (mut index, mut wave) = (Index::default(), 0);
        index.push(at)?;
        if at.offset < text.len() {
            at = self.rows_until(&mut Scanner::new(text, at), at.row, at.offset + OPENING)?;
            index.push(at)?;
        }
        while at.offset < text.len() {
            let (start, left) = (at.offset, (text.len() - at.offset).div_ceil(BLOCK));
            let threads = if left > 1 && self.fields.len() <= FEW_FIELDS {
                backend.threads().get() as u64
            } else {
                1
            };
            wave = (4 * wave).clamp(2 * threads, BLOCKS_PER_THREAD * threads).min(left);
            let blocks = (0..wave as usize)
                .map(|n| start + n as u64 * BLOCK)
                .map(|start| start..start + BLOCK);
            let guesses = blocks.clone().take(if threads > 1 { usize::MAX } else { 0 });
            let mut guesses =
                work::map(backend, guesses, |block| self.guess(text, block)).into_iter();
            for block in blocks {
                at = match guesses.next().flatten() {
                    _ if at.offset >= block.end.min(text.len()) => continue,
                    Some(Guess { from, to, numbers }) if from.offset == at.offset => {
                        self.numbers
                            .iter_mut()
                            .zip(numbers)
                            .for_each(|(total, more)| *total += more);
                        Mark {
                            offset: to.offset,
                            line: at.line + to.line - from.line,
                            row: at.row + to.row,
                        }
                    }
                    _ => self.rows_until(&mut Scanner::new(text, at), at.row, block.end)?,
                };
                index.push(at)?;
            }
        }
        Ok(index)
    }

    fn guess(&self, text: &Input<'static>, block: Range<u64>) -> Option<Guess> {
        let mut scanner = Scanner::new(text, Mark { offset: block.start - 1, ..Mark::default() });
        scanner.skip_line(block.end).ok().filter(|&found| found)?;
        let zeros = vec![0; self.fields.len()];
        let mut own = Self { numbers: zeros.clone(), next_rows: zeros, ..self.clone() };
        let (from, to) = (scanner.mark(0).ok()?, own.rows_until(&mut scanner, 0, block.end).ok()?);
        let same = own.fields == self.fields && own.objects == self.objects;
        same.then_some(Guess { from, to, numbers: own.numbers })
    }

    /// Takes in the rows that start before the offset `end`, and gives the place of the next.
    fn rows_until(&mut self, scanner: &mut Scanner, first_row: usize, end: u64) -> Result<Mark> {
        let mut at = scanner.mark(first_row)?;
        while at.offset < end
            && let Some(first) = scanner.peek()?
        {
            self.row(scanner, at.row)?;
            let line = scanner.line;
            at = scanner.mark(at.row + 1)?;
            let is_bare = |byte| !matches!(byte, b'[' | b'{');
            if at.line == line
                && scanner.peek()?.is_some_and(|next| is_bare(first) || is_bare(next))
            {
                scanner.token()?;
                return Err(scanner.fault(
                    "several values share a line, but JSON Lines has one on each; values between \
                     spaces or tabs are not read",
                ));
            }
        }
        Ok(at)
    }

    /// Takes in the list that comes next, each of whose items is a row.
    pub fn list(&mut self, scanner: &mut Scanner) -> Result<Index> {
        scanner.token()?;
        items(scanner, |scanner, row| self.row(scanner, row))
    }

    /// Takes in the object that comes next, each of whose fields lists its rows.
    pub fn columns(&mut self, scanner: &mut Scanner) -> Result<Vec<Index>> {
        let mut indexes = Vec::new();
        scanner.token()?;
        while let Some(position) = self.next_field(scanner, None, indexes.len(), 0)? {
            let (field, numbers) = (&mut self.fields[position], &mut self.numbers[position]);
            let mut index = Index::default();
            match scanner.token()? {
                Token::List => {
                    field.open_list(scanner.line, 0);
                    index = items(scanner, |scanner, _| {
                        let token = scanner.token()?;
                        field.observe(scanner, token, 1).map(|more| *numbers += more)
                    })?;
                }
                Token::Object => {
                    field.refuse(scanner.line, "it is an object, and not a list of rows");
                    scanner.skip_rest(Token::Object)?;
                }
                token => *numbers += field.observe(scanner, token, 0)?,
            }
            indexes.extend((position == indexes.len()).then_some(index));
        }
        Ok(indexes)
    }

    fn row(&mut self, scanner: &mut Scanner, row: usize) -> Result<()> {
        let token = scanner.token()?;
        let is_object = token == Token::Object;
        if token == Token::Null {
            return Ok(());
        } else if *self.objects.get_or_insert(is_object) != is_object {
            return Err(scanner.fault("some rows are objects and some are not"));
        } else if !is_object {
            self.expect_bare_rows();
            self.numbers[0] += self.fields[0].observe(scanner, token, 0)?;
            return Ok(());
        }
        self.object(scanner, None, row).map(drop)
    }

    /// Takes in the open object, which is a row or the value of the field `outer`. Gives the position
    /// after its last field.
    fn object(&mut self, scanner: &mut Scanner, outer: Option<usize>, row: usize) -> Result<usize> {
        let mut likely = outer.map_or(0, |outer| outer + 1);
        while let Some(position) = self.next_field(scanner, outer, likely, row)? {
            likely = match scanner.token()? {
                Token::Object => {
                    self.fields[position].has_fields = true;
                    self.object(scanner, Some(position), row)?
                }
                token => {
                    self.numbers[position] += self.fields[position].observe(scanner, token, 0)?;
                    position + 1
                }
            };
        }
        Ok(likely)
    }

    /// Makes the field of bare rows, unless there is a field.
    pub fn expect_bare_rows(&mut self) {
        if self.fields.is_empty() {
            self.add(None);
        }
    }

    fn add(&mut self, name: Option<String>) -> usize {
        self.positions.extend(name.clone().zip(Some(self.fields.len())));
        self.fields.push(Field::named(name));
        self.numbers.push(0);
        self.next_rows.push(0);
        self.fields.len() - 1
    }

    /// The position of the open object's next field. Rows mostly have theirs in one order, so the
    /// `likely` one is tried first.
    fn next_field(
        &mut self,
        scanner: &mut Scanner,
        outer: Option<usize>,
        likely: usize,
        row: usize,
    ) -> Result<Option<usize>> {
        let position = loop {
            let Some(key) = scanner.next_key()? else { return Ok(None) };
            let prefix = outer.and_then(|outer| self.fields[outer].name.as_deref());
            let own = self.fields.get(likely).and_then(|field| field.name.as_deref());
            if own.and_then(|name| inside(name, prefix)) == Some(&key) {
                break likely;
            }
            let name = prefix.map_or_else(|| key.to_string(), |prefix| format!("{prefix}.{key}"));
            match (self.positions.get(&name), outer) {
                (Some(&known), _) => break known,
                (None, Some(outer)) if self.nested == MAX_NESTED => {
                    let why = format!("objects inside the rows have more than {MAX_NESTED} fields");
                    self.fields[outer].refuse(scanner.line, &why);
                    scanner.skip()?;
                }
                (None, _) if self.fields.len() - self.nested == MAX_FIELDS => {
                    return Err(
                        scanner.fault(format_args!("there are more than {MAX_FIELDS} fields"))
                    );
                }
                (None, _) => {
                    let new = self.add(Some(name));
                    self.fields[new].is_nested = outer.is_some();
                    self.nested += usize::from(outer.is_some());
                    break new;
                }
            }
        };
        if std::mem::replace(&mut self.next_rows[position], row + 1) == row + 1 {
            self.fields[position].refuse(scanner.line, "a row has the field twice");
        }
        Ok(Some(position))
    }
}

/// What follows `prefix` and a dot in `name`.
#[inline]
pub fn inside<'a>(name: &'a str, prefix: Option<&str>) -> Option<&'a str> {
    prefix.map_or(Some(name), |prefix| name.strip_prefix(prefix)?.strip_prefix('.'))
}

/// Calls `take` at each item of the open list, with its number.
fn items(
    scanner: &mut Scanner,
    mut take: impl FnMut(&mut Scanner, usize) -> Result<()>,
) -> Result<Index> {
    let (mut index, mut row) = (Index::default(), 0);
    while scanner.next_item()? {
        index.offer(scanner.mark(row)?)?;
        take(scanner, row)?;
        row += 1;
    }
    index.push(scanner.mark(row)?)?;
    Ok(index)
}
