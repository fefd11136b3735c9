//! Between string tensors and the formats, which see strings as ragged bytes.
//!
//! There every dimension after the first has a level of splits, uniform or not, and a last level
//! divides the bytes. So rows of strings are sliced, joined and gathered as any others are.

use tensor_core::kernel::{join_shapes, lists};
use tensor_core::{Backend, DType, ErrorKind, Result, Tensor};
use tensor_ragged::kernel::Splits;
use tensor_ragged::{DenseOrRaggedStrings, RaggedStrings, RaggedTensor, StringTensor};

use super::array::Array;
use super::entry::Entry;
use super::saveable::{Lend, Lent, Spare};
use super::slab::Slab;
use super::stored::Stored;
use crate::io::corrupt;

fn lend<'a>(
    flat: &'a StringTensor,
    levels: &'a [Tensor<i64>],
    spare: Spare<'a>,
) -> Result<Lent<'a>> {
    let (shape, bytes) = (flat.shape(), flat.bytes().as_slice());
    let lists = |axis: usize| shape[..axis].iter().product::<usize>();
    let mut uniform = Vec::new();
    for (axis, &dim) in shape.iter().enumerate().skip(1) {
        lists::reserve(&mut uniform, lists(axis).saturating_add(1))?;
        uniform.extend((0..=lists(axis)).map(|list| (list * dim) as i64));
    }
    let mut uniform = spare.insert(Tensor::from(uniform).into()).as_slice::<i64>()?;
    let uniform = (1..shape.len()).filter_map(|axis| uniform.split_off(..=lists(axis)));
    let all = levels.iter().map(Tensor::as_slice).chain(uniform).chain([flat.bytes().row_splits()]);
    let rows = Slab {
        levels: all.map(Splits::trusted).collect(),
        ..Slab::dense(DType::U8, &[bytes.len()], bytes)
    };
    let entry = match shape {
        [] => Entry::strings("", &[], 0),
        [_, inner @ ..] => Entry::strings("", &join_shapes(&[&[rows.rows()], inner]), levels.len()),
    };
    Ok(Lent { entry, shards: vec![rows] })
}

impl Lend for StringTensor {
    fn lend<'a>(&'a self, _: &dyn Backend, spare: Spare<'a>) -> Result<Lent<'a>> {
        lend(self, &[], spare)
    }
}

impl Lend for RaggedStrings {
    fn lend<'a>(&'a self, _: &dyn Backend, spare: Spare<'a>) -> Result<Lent<'a>> {
        lend(self.flat_values(), self.nested_row_splits(), spare)
    }
}

impl Lend for DenseOrRaggedStrings {
    fn lend<'a>(&'a self, _: &dyn Backend, spare: Spare<'a>) -> Result<Lent<'a>> {
        lend(self.flat_values(), self.nested_row_splits(), spare)
    }
}

impl Array {
    /// The strings that `entry` describes, checked to be UTF-8. An error counts rows from `first_row`.
    pub fn to_strings(
        &self,
        backend: &dyn Backend,
        entry: &Entry,
        first_row: usize,
    ) -> Result<Stored> {
        let (ragged, rest) = self.levels.split_at(entry.ragged_dims());
        let shape = match entry.scalar && self.rows() == 1 {
            true => join_shapes(&[]),
            false => join_shapes(&[&[rest[0].len() - 1], &entry.string_dims]),
        };
        let ends = rest[rest.len() - 1].clone();
        let bytes = RaggedTensor::from_trusted(self.values.clone().downcast()?, vec![ends])?;
        let flat = StringTensor::checked(backend, bytes, &shape).map_err(|error| {
            let row = self.first_row_not_utf8().filter(|_| error.kind() != ErrorKind::OutOfMemory);
            row.map_or(error, |row| corrupt(format_args!("row {} is not UTF-8", first_row + row)))
        })?;
        match ragged {
            [] => Ok(Stored::Strings(flat)),
            levels => RaggedStrings::from_trusted(flat, levels.into()).map(Stored::RaggedStrings),
        }
    }

    fn first_row_not_utf8(&self) -> Option<usize> {
        let rows = self.slab();
        let mut strings = rows.levels.last()?.iter();
        let faulty = strings.find(|string| str::from_utf8(&rows.bytes[string.clone()]).is_err())?;
        Some(rows.row_of_element(faulty.start))
    }
}

impl Stored {
    /// Ragged strings as dense ones, if the lists at each depth have one length.
    pub(crate) fn uniform_strings(strings: &RaggedStrings, first_row: usize) -> Result<Self> {
        let flat = strings.flat_values();
        let values = Tensor::<u8>::zeros(join_shapes(&[flat.shape(), &[0]]))?.into();
        let outline = Array { values, levels: strings.nested_row_splits().into() };
        let outline = outline.into_uniform(first_row)?.values;
        flat.reshape(&outline.shape()[..outline.shape().len() - 1]).map(Self::Strings)
    }
}
