//! From rows to an Arrow array.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, FixedSizeListArray, LargeListArray, PrimitiveArray,
    downcast_primitive,
};
use arrow_buffer::{BooleanBuffer, Buffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef};
use tensor_core::{AnyTensor, DType, Result, Tensor};

use crate::data::Array;
use crate::io::unsupported;

pub static DTYPES: [(DType, DataType); 12] = [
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

pub fn column(Array { values, levels }: Array) -> Result<ArrayRef> {
    let shape = values.shape().to_vec();
    let mut array = leaf(values)?;
    for axis in (1..shape.len()).rev() {
        let size = i32::try_from(shape[axis]).map_err(|_| {
            unsupported(format!("Arrow has no list of a fixed {} items", shape[axis]))
        })?;
        let lists = shape[..axis].iter().product();
        let list = FixedSizeListArray::try_new_with_length(item(&array), size, array, None, lists);
        array = Arc::new(list.map_err(unsupported)?);
    }
    for level in levels.into_iter().rev() {
        let offsets = OffsetBuffer::new(share(level.into()).into());
        array = Arc::new(
            LargeListArray::try_new(item(&array), offsets, array, None).map_err(unsupported)?,
        );
    }
    Ok(array)
}

/// Nullable, as other writers' are, so that the types compare equal.
fn item(items: &ArrayRef) -> FieldRef {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}

fn leaf(values: AnyTensor) -> Result<ArrayRef> {
    fn primitive<T: ArrowPrimitiveType>(values: AnyTensor) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(share(values).into(), None))
    }
    macro_rules! of_type {
        ($type:ty, $values:ident) => {
            primitive::<$type>($values)
        };
    }
    let dtype = values.dtype();
    let known = DTYPES.iter().find(|(ours, _)| *ours == dtype);
    let (_, theirs) =
        known.ok_or_else(|| unsupported(format!("Arrow has no {dtype}; convert it to f32")))?;
    Ok(downcast_primitive! {
        theirs => (of_type, values),
        _ => {
            let bits = share(pack_bits(values.as_bytes())?.into());
            Arc::new(BooleanArray::new(BooleanBuffer::new(bits, 0, values.as_bytes().len()), None))
        }
    })
}

/// Bools as Arrow and Parquet store them: eight to a byte, the first in the lowest bit.
pub fn pack_bits(bools: &[u8]) -> Result<Tensor<u8>> {
    Tensor::build(&[bools.len().div_ceil(8)], |out| {
        for (byte, bools) in out.iter_mut().zip(bools.chunks(8)) {
            *byte = bools.iter().rev().fold(0, |bits, bit| bits << 1 | bit);
        }
        Ok(())
    })
}

pub fn share(values: AnyTensor) -> Buffer {
    struct Shared(AnyTensor);

    impl AsRef<[u8]> for Shared {
        fn as_ref(&self) -> &[u8] {
            self.0.as_bytes()
        }
    }

    bytes::Bytes::from_owner(Shared(values)).into()
}
