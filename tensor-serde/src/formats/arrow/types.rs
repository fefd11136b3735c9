//! From Arrow's types to entries, and back.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef};
use tensor_core::kernel::{Shape, check_rank, element_count, ensure, join_shapes};
use tensor_core::{DType, ErrorKind, Result};

use crate::data::{Entry, Standing};
use crate::io::{corrupt, unsupported};

static DTYPES: [(DType, DataType); 12] = [
    (DType::Bool, DataType::Boolean),
    (DType::I8, DataType::Int8),
    (DType::I16, DataType::Int16),
    (DType::I32, DataType::Int32),
    (DType::I64, DataType::Int64),
    (DType::U8, DataType::UInt8),
    (DType::U16, DataType::UInt16),
    (DType::U32, DataType::UInt32),
    (DType::U64, DataType::UInt64),
    (DType::F16, DataType::Float16),
    (DType::F32, DataType::Float32),
    (DType::F64, DataType::Float64),
];

/// One way from a column down to its numbers or strings. A struct has one for each of its fields.
#[derive(Clone, Default)]
pub struct Leaf {
    /// The column's position in the schema, and the leaf's among all of the schema's.
    pub column: usize,
    pub number: usize,
    /// The field that it takes in each struct.
    pub path: Vec<String>,
    /// What its innermost list stands for, if that is a fixed-shape tensor.
    pub tensor: Option<FixedShape>,
}

/// The extension type `arrow.fixed_shape_tensor`.
#[derive(Clone, serde::Deserialize)]
pub struct FixedShape {
    /// As it is stored.
    pub shape: Vec<usize>,
    /// For each of the tensor's axes, the stored one.
    pub permutation: Option<Vec<usize>>,
}

impl FixedShape {
    fn of(field: &Field, size: usize) -> Result<Option<Self>> {
        if field.extension_type_name() != Some("arrow.fixed_shape_tensor") {
            return Ok(None);
        }
        let mut own: Self =
            serde_json::from_str(field.extension_type_metadata().unwrap_or_default())
                .map_err(corrupt)?;
        let mut axes = own.permutation.clone().unwrap_or_else(|| (0..own.shape.len()).collect());
        own.permutation.take_if(|axes| axes.is_sorted());
        axes.sort_unstable();
        let fits = element_count(&own.shape)? == size && axes.into_iter().eq(0..own.shape.len());
        ensure(fits, ErrorKind::Corrupt, || {
            format!("a tensor of shape {:?} is not a list of {size}", own.shape)
        })?;
        Ok(Some(own).filter(|own| !own.shape.is_empty()))
    }

    pub fn dims(&self) -> Vec<usize> {
        match &self.permutation {
            Some(axes) => axes.iter().map(|&axis| self.shape[axis]).collect(),
            None => self.shape.clone(),
        }
    }

    /// Where the element at `offset` in the tensor is stored.
    pub fn stored_offset(&self, mut offset: usize) -> usize {
        let Some(axes) = &self.permutation else { return offset };
        axes.iter().rev().fold(0, |stored, &axis| {
            let position = offset % self.shape[axis];
            offset /= self.shape[axis];
            stored + position * self.shape[axis + 1..].iter().product::<usize>()
        })
    }
}

/// A leaf, and the tensor that it makes or why it makes none.
pub struct Described {
    pub name: String,
    pub leaf: Leaf,
    pub entry: Result<Entry>,
    /// Whether it is numbers, in a form that is read or not, and whether they are in lists.
    pub has_numbers: bool,
    pub has_lists: bool,
}

/// How far a walk down a column's type has come.
#[derive(Clone, Default)]
struct Walk {
    name: String,
    leaf: Leaf,
    ragged_rank: usize,
    /// The rows, and the fixed sizes since the last list of any size.
    uniform: Shape,
    /// Whether it has passed anything but plain lists.
    is_indirect: bool,
    fault: Option<String>,
}

/// Every leaf of `columns`, which have this many `rows`.
pub fn describe<'a>(columns: impl IntoIterator<Item = &'a Field>, rows: usize) -> Vec<Described> {
    let mut all = Vec::new();
    for (column, field) in columns.into_iter().enumerate() {
        let (leaf, uniform) = (Leaf { column, ..Leaf::default() }, join_shapes(&[&[rows]]));
        Walk { name: field.name().clone(), leaf, uniform, ..Walk::default() }.down(
            field,
            field.data_type(),
            &mut all,
        );
    }
    all
}

impl Walk {
    fn down(mut self, field: &Field, data_type: &DataType, all: &mut Vec<Described>) {
        use DataType::*;
        self.is_indirect |= !matches!(data_type, List(_) | LargeList(_) | FixedSizeList(..))
            && data_type.is_nested()
            || matches!(data_type, Dictionary(..));
        match data_type {
            List(item) | LargeList(item) | ListView(item) | LargeListView(item) | Map(item, _) => {
                self.ragged_rank += self.uniform.len();
                self.uniform.truncate(1);
                self.down(item, item.data_type(), all);
            }
            FixedSizeList(item, size) => {
                let size = usize::try_from(*size).map_err(corrupt);
                match size.and_then(|size| Ok((size, FixedShape::of(field, size)?))) {
                    Ok((_, Some(tensor)))
                        if item.data_type().is_primitive() || item.data_type() == &Boolean =>
                    {
                        self.uniform.extend(tensor.dims());
                        self.leaf.tensor = Some(tensor);
                    }
                    Ok((size, _)) => self.uniform.push(size),
                    Err(error) => self.fault = Some(error.to_string()),
                }
                self.down(item, item.data_type(), all);
            }
            Dictionary(_, values) => self.down(field, values, all),
            Struct(fields) => {
                for inner in fields {
                    let mut own = self.clone();
                    own.name = format!("{}.{}", self.name, inner.name());
                    own.leaf.path.push(inner.name().clone());
                    own.down(inner, inner.data_type(), all);
                }
            }
            leaf => all.push(Described {
                entry: self.entry(leaf),
                has_numbers: has_numbers(leaf),
                has_lists: self.ragged_rank + self.uniform.len() > 1,
                name: self.name,
                leaf: Leaf { number: all.len(), ..self.leaf },
            }),
        }
    }

    fn entry(&self, leaf: &DataType) -> Result<Entry> {
        self.fault.as_ref().map_or(Ok(()), |fault| Err(corrupt(fault)))?;
        check_rank(self.ragged_rank + self.uniform.len())?;
        element_count(&self.uniform)?;
        let numbers = |dtype, standing| Entry {
            standing,
            ..Entry::new(&self.name, dtype, &self.uniform, self.ragged_rank)
        };
        let standing = if self.is_indirect { Standing::Rival } else { Standing::Listed };
        Ok(match (DTYPES.iter().find(|(_, theirs)| theirs == leaf), leaf.primitive_width()) {
            (Some(&(dtype, _)), _) => numbers(dtype, standing),
            // It is what pyarrow infers for lists that are all empty.
            _ if leaf.is_null() => Entry { is_blank: true, ..numbers(DType::I64, standing) },
            _ if leaf.is_string() => Entry::strings(&self.name, &self.uniform, self.ragged_rank),
            (_, Some(width)) if leaf.is_temporal() && !matches!(leaf, DataType::Interval(_)) => {
                numbers(if width == 4 { DType::I32 } else { DType::I64 }, Standing::Aside)
            }
            _ => return Err(unsupported(format!("it holds {leaf}, not numbers or strings"))),
        })
    }
}

/// The types of the arrays that lie inside an array of this type.
pub fn children(outer: &DataType) -> Vec<&DataType> {
    use DataType::*;
    match outer {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, field)| field.data_type()).collect(),
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        _ => Vec::new(),
    }
}

/// Whether it, or a type inside it, is `such`.
pub fn contains(outer: &DataType, such: fn(&DataType) -> bool) -> bool {
    such(outer) || children(outer).into_iter().any(|inner| contains(inner, such))
}

fn has_numbers(outer: &DataType) -> bool {
    match outer {
        DataType::Dictionary(_, values) => has_numbers(values),
        DataType::RunEndEncoded(_, values) => has_numbers(values.data_type()),
        DataType::Boolean => true,
        _ => outer.is_numeric() || children(outer).into_iter().any(has_numbers),
    }
}

/// The type that `entry` is written as. Ragged dimensions and strings have offsets of 64 bits.
pub fn data_type(entry: &Entry) -> Result<DataType> {
    let dtype = entry.dtype;
    let known = DTYPES.iter().find(|(ours, _)| *ours == dtype);
    let (_, numbers) =
        known.ok_or_else(|| unsupported(format!("Arrow has no {dtype}; convert it to f32")))?;
    let mut inside = if entry.is_text() { DataType::LargeUtf8 } else { numbers.clone() };
    for &dim in entry.uniform_dims().iter().rev() {
        let refusal = |_| unsupported(format!("Arrow has no list of a fixed {dim} items"));
        inside = DataType::FixedSizeList(item(inside), dim.try_into().map_err(refusal)?);
    }
    Ok((0..entry.ragged_dims()).fold(inside, |inside, _| DataType::LargeList(item(inside))))
}

/// Nullable, as other writers' are, so that the types compare equal.
fn item(data_type: DataType) -> FieldRef {
    Arc::new(Field::new_list_field(data_type, true))
}
