//! `Serialize` and `Deserialize` for dense tensors and tables.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::base::shape::check_rank;
use crate::dense::any::AnyTensor;
use crate::dense::display::survives_as_text;
use crate::dense::tensor::Tensor;
use crate::element::bits::as_bytes;
use crate::element::convert::cast;
use crate::element::{DType, Element};
use crate::exec::parallel::Parallel;
use crate::table::{Int8Table, Partition, Sharded};
use crate::view::TensorView;

#[derive(Serialize, Deserialize)]
#[serde(
    rename = "Tensor",
    bound(serialize = "Data: Serialize", deserialize = "Data: Deserialize<'de>")
)]
struct TensorForm<T: Element, Data> {
    dtype: TypeName<T>,
    shape: Vec<usize>,
    data: Data,
}

/// The name of `T`. Reading any other fails, before the data is looked at.
struct TypeName<T>(PhantomData<T>);

impl<T: Element> Serialize for TypeName<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(T::DTYPE.name())
    }
}

impl<'de, T: Element> Deserialize<'de> for TypeName<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(PhantomData))
    }
}

impl<T: Element> Visitor<'_> for TypeName<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the element type {}", T::DTYPE)
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self, E> {
        if name == T::DTYPE.name() {
            Ok(self)
        } else {
            Err(E::invalid_value(Unexpected::Str(name), &self))
        }
    }
}

/// One element in a readable format.
#[derive(Default)]
struct Readable<T>(T);

impl<T: Element> Serialize for Readable<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (value, real) = (self.0, cast::<T, f64>(self.0));
        match T::DTYPE {
            DType::Bool => serializer.serialize_bool(cast(value)),
            dtype if !dtype.is_signed() => serializer.serialize_u64(cast(value)),
            dtype if !dtype.is_float() => serializer.serialize_i64(cast(value)),
            _ if !real.is_finite() => serializer.serialize_str(&real.to_string().to_lowercase()),
            dtype if dtype != DType::F64 && survives_as_text(real as f32) => {
                serializer.serialize_f32(real as f32)
            }
            _ => serializer.serialize_f64(real),
        }
    }
}

impl<'de, T: Element> Deserialize<'de> for Readable<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<T: Element> Readable<T> {
    fn accept<U: Element, E: de::Error>(
        self,
        value: U,
        fits: bool,
        given: Unexpected<'_>,
    ) -> Result<Self, E> {
        if fits { Ok(Self(cast(value))) } else { Err(E::invalid_value(given, &self)) }
    }

    fn accept_integer<U: Element, E: de::Error>(
        self,
        value: U,
        given: Unexpected<'_>,
    ) -> Result<Self, E> {
        let own: T = cast(value);
        let exact = cast::<T, U>(own) == value && (own < T::default()) == (value < U::default());
        self.accept(value, T::DTYPE.is_float() || (exact && T::DTYPE != DType::Bool), given)
    }
}

impl<T: Element> Visitor<'_> for Readable<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a value of type {}", T::DTYPE)
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self, E> {
        self.accept(value, T::DTYPE == DType::Bool, Unexpected::Bool(value))
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Self, E> {
        self.accept_integer(value, Unexpected::Signed(value))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        self.accept_integer(value, Unexpected::Unsigned(value))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Self, E> {
        self.accept(value, T::DTYPE.is_float(), Unexpected::Float(value))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        let value = text.parse().unwrap_or(0f64);
        self.accept(value, T::DTYPE.is_float() && !value.is_finite(), Unexpected::Str(text))
    }
}

/// Turns elements from the machine's byte order to little-endian, or back.
fn swap_if_big_endian<T>(bytes: &mut [u8]) {
    if cfg!(target_endian = "big") {
        bytes.chunks_exact_mut(size_of::<T>()).for_each(<[u8]>::reverse);
    }
}

struct Written<'a, T>(&'a [T]);

impl<T: Element> Serialize for Written<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.collect_seq(self.0.iter().copied().map(Readable));
        }
        if cfg!(target_endian = "little") {
            return serializer.serialize_bytes(as_bytes(self.0));
        }
        let mut bytes = as_bytes(self.0).to_vec();
        swap_if_big_endian::<T>(&mut bytes);
        serializer.serialize_bytes(&bytes)
    }
}

/// The elements as a list, sized by what has arrived and never by what the input claims.
struct Read<T>(Tensor<T>);

impl<'de, T: Element> Deserialize<'de> for Read<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(ReadVisitor(PhantomData)),
            false => deserializer.deserialize_bytes(ReadVisitor(PhantomData)),
        }
    }
}

struct ReadVisitor<T>(PhantomData<T>);

impl<'de, T: Element> Visitor<'de> for ReadVisitor<T> {
    type Value = Read<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}, or its bytes", T::DTYPE)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Read<T>, A::Error> {
        let elements = std::iter::from_fn(|| list.next_element::<Readable<T>>().transpose());
        elements.map(|element| Ok(element?.0)).collect::<Result<_, _>>().map(Read)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Read<T>, E> {
        let copy = Tensor::build(&[bytes.len()], |copy| {
            copy.copy_from_slice(bytes);
            swap_if_big_endian::<T>(copy);
            Ok(())
        });
        copy.and_then(|copy| AnyTensor::from_bytes(copy, T::DTYPE, [bytes.len() / size_of::<T>()]))
            .and_then(AnyTensor::downcast)
            .map(Read)
            .map_err(E::custom)
    }
}

/// As for [`Tensor`], which reads it back.
impl<T: Element> Serialize for TensorView<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        check_rank(self.rank()).map_err(ser::Error::custom)?;
        let data = self.contiguous(&Parallel::new()).map_err(ser::Error::custom)?;
        let (dtype, shape) = (TypeName::<T>(PhantomData), self.shape().to_vec());
        TensorForm { dtype, shape, data: Written(&data) }.serialize(serializer)
    }
}

/// A struct of `dtype`, `shape` and row-major `data`. In a binary format the data is one string of
/// little-endian bytes. In a readable one it is a list, with `"nan"`, `"inf"` and `"-inf"` as strings.
///
/// ```
/// let json = serde_json::to_string(&tensor_core::tensor![[0.5, f32::NAN]])?;
/// assert_eq!(json, r#"{"dtype":"f32","shape":[1,2],"data":[0.5,"nan"]}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
impl<T: Element> Serialize for Tensor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

/// Fails unless the type is `T`, each element is a value of it, and the shape holds the data.
impl<'de, T: Element> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = TensorForm::<T, Read<T>>::deserialize(deserializer)?;
        Self::from_storage(form.data.0.into_parts().0, &form.shape).map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Partition", rename = "Partition", rename_all = "lowercase")]
enum PartitionForm {
    Mod,
    Div,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Sharded")]
struct ShardedForm<Shards> {
    #[serde(with = "PartitionForm")]
    partition: Partition,
    shards: Shards,
}

/// A struct of `partition` and `shards`.
impl<T: Element> Serialize for Sharded<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ShardedForm { partition: self.partition(), shards: self.shards() }.serialize(serializer)
    }
}

/// Fails where [`Sharded::from_shards`] does.
impl<'de, T: Element> Deserialize<'de> for Sharded<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = ShardedForm::<Vec<Tensor<T>>>::deserialize(deserializer)?;
        Self::from_shards(form.shards, form.partition).map_err(de::Error::custom)
    }
}

/// Its [`packed`](Int8Table::packed) rows.
impl Serialize for Int8Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.packed().serialize(serializer)
    }
}

/// Fails where [`Int8Table::from_packed_shards`] does.
impl<'de> Deserialize<'de> for Int8Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_packed_shards(Sharded::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
