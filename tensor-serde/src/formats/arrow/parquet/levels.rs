//! Between a page's repetition and definition levels and the lists that they stand for.
//!
//! A page has a pair of levels for each value and each empty or null list. The repetition level is
//! the depth from which it starts new lists, and the definition level how much of it is there.

use parquet::basic::Repetition;
use parquet::schema::types::Type;
use tensor_core::Result;
use tensor_core::kernel::lists;

use super::hybrid::{Dip, for_each_dip, put_levels};
use crate::data::Slab;
use crate::formats::arrow::columns::{ordinary, some};

/// What the definition levels of one column mean.
pub struct Nesting {
    /// For each depth of lists, the level from which one has an item. One less is an empty list.
    has_item: Vec<u8>,
    /// The level of a value.
    pub has_value: u8,
    takes_nulls: bool,
}

/// The lists that start in a page. A null list is empty.
#[derive(Default)]
pub struct Lists {
    /// For each depth, how many of the page's items one deeper precede each list.
    pub starts: Vec<Vec<u32>>,
    /// How many values it has, null or not, and the positions of those that are.
    pub values: usize,
    pub nulls: Vec<u32>,
}

impl Lists {
    /// How many items the page adds to the lists at `depth`.
    pub fn items(&self, depth: usize) -> usize {
        self.starts.get(depth + 1).map_or(self.values, Vec::len)
    }
}

impl Nesting {
    /// For the leaf at `path` below `root`.
    pub fn of(root: &Type, path: &[String], takes_nulls: bool) -> Result<Self> {
        let (mut has_item, mut level, mut field) = (Vec::new(), 0u8, root);
        for name in path {
            ordinary(field.is_group())?;
            let mut named = field.get_fields().iter().filter(|inner| inner.name() == name);
            field = some(named.next().filter(|_| named.next().is_none()))?;
            let info = field.get_basic_info();
            let repetition = some(info.has_repetition().then(|| info.repetition()))?;
            level = some(level.checked_add((repetition != Repetition::REQUIRED).into()))?;
            has_item.extend((repetition == Repetition::REPEATED).then_some(level));
        }
        Ok(Self { has_item, has_value: level, takes_nulls })
    }

    pub fn depth(&self) -> usize {
        self.has_item.len()
    }

    /// Decodes `count` pairs of levels.
    pub fn decode(&self, repetition: &[u8], definition: &[u8], count: usize) -> Result<Lists> {
        let (mut absent, mut nulls) = (Vec::new(), Vec::new());
        let has_a_place = self.has_item.last().copied().unwrap_or(0);
        if self.has_value > 0 {
            for_each_dip(definition, self.has_value, count, |(at, level)| {
                match level < has_a_place {
                    true => lists::push(&mut absent, (at, level)),
                    false => lists::push(&mut nulls, at - absent.len() as u32),
                }
            })?;
        }
        ordinary(self.takes_nulls || nulls.is_empty())?;
        let (mut starts, mut passed) = (vec![Vec::new(); self.depth()], 0);
        if self.depth() > 0 {
            for_each_dip(repetition, self.depth() as u8, count, |(at, from)| {
                let (values, dip) =
                    (at - passed as u32, absent.get(passed).filter(|dip| dip.0 == at));
                passed += usize::from(dip.is_some());
                let level = dip.map_or(self.has_value, |dip| dip.1);
                for depth in from.into()..starts.len() {
                    let before = starts.get(depth + 1).map_or(values, |below| below.len() as u32);
                    lists::push(&mut starts[depth], before)?;
                    if level < self.has_item[depth] {
                        return ordinary(self.takes_nulls || level + 1 == self.has_item[depth]);
                    }
                }
                ordinary(dip.is_none() && usize::from(from) < starts.len())
            })?;
        }
        ordinary(passed == absent.len())?;
        Ok(Lists { starts, values: count - passed, nulls })
    }
}

/// Appends the levels of `rows`, whose values lie `depth` lists deep, in a schema where every list and
/// value is optional. Returns how many pairs there are, which must fit in 32 bits.
pub fn encode(out: &mut Vec<u8>, rows: &Slab<'_>, depth: usize) -> Result<usize> {
    let mut walk = Walk { rows, depth, count: 0, repetition: Vec::new(), definition: Vec::new() };
    if depth == 0 {
        walk.count = rows.rows();
    } else {
        (0..rows.rows()).try_for_each(|row| walk.list(0, row, 0))?;
        put_levels(out, depth as u8, walk.count, &walk.repetition)?;
    }
    put_levels(out, 2 * depth as u8 + 1, walk.count, &walk.definition)?;
    Ok(walk.count)
}

struct Walk<'a> {
    rows: &'a Slab<'a>,
    depth: usize,
    count: usize,
    repetition: Vec<Dip>,
    definition: Vec<Dip>,
}

impl Walk<'_> {
    /// Adds a list, which is the first in all those that hold it down from depth `from`.
    fn list(&mut self, depth: usize, list: usize, from: u8) -> Result<()> {
        let (children, at) = (self.rows.children(depth, list), self.count as u32);
        if children.is_empty() {
            lists::push(&mut self.definition, (at, 2 * depth as u8 + 1))?;
        } else if depth + 1 < self.depth {
            let from = |child| if child == children.start { from } else { depth as u8 + 1 };
            return children.clone().try_for_each(|child| self.list(depth + 1, child, from(child)));
        }
        self.count += children.len().max(1);
        lists::push(&mut self.repetition, (at, from))
    }
}
