//! `Serialize` and `Deserialize` for dense tensors and tables.

use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use crate::base::shape::check_rank;
use crate::dense::any::AnyTensor;
use crate::dense::display::survives_as_text;
use crate::dense::tensor::Tensor;
use crate::element::bits::as_bytes;
use crate::element::convert::cast;
use crate::element::{DType, Element};
use crate::exec::backend::Sequential;
use crate::memory::{buffer::Buffer, lists};
use crate::table::{Int4Table, Int8Table, Partition, Sharded, SparseRows};
use crate::view::TensorView;

#[derive(Serialize, Deserialize)]
#[serde(
    rename = "Tensor",
    bound(serialize = "Data: Serialize", deserialize = "Data: Deserialize<'de>")
)]
struct TensorForm<T: Element, Data> {
    dtype: TypeName<T>,
    shape: List<usize>,
    data: Data,
}

/// A list that is sized by what has arrived, and fails when memory runs out.
#[derive(Serialize)]
#[serde(transparent)]
struct List<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(Vec::new()))
    }
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for List<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        gather(|| items.next_element()).map(Self)
    }
}

fn gather<T, E: de::Error>(mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut items = Vec::new();
    while let Some(item) = next()? {
        lists::push(&mut items, item).map_err(E::custom)?;
    }
    Ok(items)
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
        let own: T = cast(value);
        let overflowed = cast::<U, f64>(value).is_finite() && !cast::<T, f64>(own).is_finite();
        if fits && !overflowed { Ok(Self(own)) } else { Err(E::invalid_value(given, &self)) }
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

    fn accept_digits<E: de::Error>(self, digits: &str) -> Result<Self, E> {
        match (digits.parse(), digits.parse(), digits.parse::<f64>()) {
            (Ok(unsigned), ..) => self.visit_u64(unsigned),
            (_, Ok(negative @ ..0), _) => self.visit_i64(negative),
            (.., Ok(real)) if real.is_finite() => self.visit_f64(real),
            _ => Err(E::invalid_value(Unexpected::Other(digits), &self)),
        }
    }
}

/// With its feature `arbitrary_precision`, which any crate of a program may switch on, serde_json
/// gives a number as a map from this key to the digits.
const DIGITS_KEY: &str = "$serde_json::private::Number";

impl<'de, T: Element> Visitor<'de> for Readable<T> {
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

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Self, E> {
        self.accept_digits(&value.to_string())
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Self, E> {
        self.accept_digits(&value.to_string())
    }

    /// Only the words for NaN and the infinities. `"1e999"` parses as one too.
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        let is_word = !text.bytes().any(|byte| byte.is_ascii_digit());
        let value = text.parse::<f64>().ok().filter(|_| is_word && T::DTYPE.is_float());
        self.accept(value.unwrap_or_default(), value.is_some(), Unexpected::Str(text))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        match map.next_key::<String>()? {
            Some(key) if key == DIGITS_KEY => self.accept_digits(&map.next_value::<String>()?),
            _ => Err(de::Error::invalid_type(Unexpected::Map, &self)),
        }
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
        let mut bytes = Buffer::copy_of(as_bytes(self.0)).map_err(ser::Error::custom)?;
        swap_if_big_endian::<T>(&mut bytes);
        serializer.serialize_bytes(&bytes)
    }
}

/// The elements as a list, sized by what has arrived and never by what the input claims.
///
/// Asked to lend bytes, ciborium stops at 4,096 of them. Asked to give them, bincode allocates
/// whatever length they claim. So they are asked for as `OWNED` where the format names its fields:
/// such a format describes itself, and reads a string as it arrives.
struct Read<T, const OWNED: bool>(Tensor<T>);

impl<'de, T: Element, const OWNED: bool> Deserialize<'de> for Read<T, OWNED> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let elements = match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(ReadVisitor(PhantomData)),
            false if OWNED => deserializer.deserialize_byte_buf(ReadVisitor(PhantomData)),
            false => deserializer.deserialize_bytes(ReadVisitor(PhantomData)),
        };
        elements.map(Self)
    }
}

struct ReadVisitor<T>(PhantomData<T>);

impl<'de, T: Element> Visitor<'de> for ReadVisitor<T> {
    type Value = Tensor<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}, or its bytes", T::DTYPE)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Tensor<T>, A::Error> {
        gather(|| Ok(list.next_element::<Readable<T>>()?.map(|element| element.0)))
            .map(Tensor::from)
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Tensor<T>, E> {
        let copy = Tensor::build(&[bytes.len()], |copy| {
            copy.copy_from_slice(bytes);
            swap_if_big_endian::<T>(copy);
            Ok(())
        });
        copy.and_then(|copy| AnyTensor::from_bytes(copy, T::DTYPE, [bytes.len() / size_of::<T>()]))
            .and_then(AnyTensor::downcast)
            .map_err(E::custom)
    }
}

impl<T: Element, const OWNED: bool> TensorForm<T, Read<T, OWNED>> {
    fn read<'de, D: Deserializer<'de>>(fields: D) -> Result<Tensor<T>, D::Error> {
        let Self { shape, data, .. } = Self::deserialize(fields)?;
        Tensor::from_storage(data.0.into_parts().0, &shape.0).map_err(de::Error::custom)
    }
}

/// Sees whether the format names its fields, for [`Read`].
struct TensorVisitor<T>(PhantomData<T>);

impl<'de, T: Element> Visitor<'de> for TensorVisitor<T> {
    type Value = Tensor<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("struct Tensor")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, fields: A) -> Result<Tensor<T>, A::Error> {
        TensorForm::<T, Read<T, false>>::read(SeqAccessDeserializer::new(fields))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Tensor<T>, A::Error> {
        TensorForm::<T, Read<T, true>>::read(MapAccessDeserializer::new(fields))
    }
}

/// As for [`Tensor`], which reads it back.
impl<T: Element> Serialize for TensorView<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        check_rank(self.rank()).map_err(ser::Error::custom)?;
        let data = self.contiguous(&Sequential).map_err(ser::Error::custom)?;
        let (dtype, shape) = (TypeName::<T>(PhantomData), List(self.shape().to_vec()));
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

/// Fails unless the type is `T`, each element is a value of it, and the shape holds the data. A
/// number may be rounded to a float type, but not to infinity.
impl<'de, T: Element> Deserialize<'de> for Tensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let fields = &["dtype", "shape", "data"];
        deserializer.deserialize_struct("Tensor", fields, TensorVisitor(PhantomData))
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
        let form = ShardedForm::<List<Tensor<T>>>::deserialize(deserializer)?;
        Self::from_shards(form.shards.0, form.partition).map_err(de::Error::custom)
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

#[derive(Serialize, Deserialize)]
#[serde(rename = "Int4Table")]
struct Int4Form<Packed> {
    int4: Packed,
}

/// A struct whose one field, `int4`, has its [`packed`](Int4Table::packed) rows.
impl Serialize for Int4Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Int4Form { int4: self.packed() }.serialize(serializer)
    }
}

/// Fails where [`Int4Table::from_packed_shards`] does.
impl<'de> Deserialize<'de> for Int4Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_packed_shards(Int4Form::deserialize(deserializer)?.int4)
            .map_err(de::Error::custom)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "SparseRows")]
struct SparseForm<Ids, Rows> {
    ids: Ids,
    rows: Rows,
}

/// A struct of `ids` and `rows`.
impl<T: Element> Serialize for SparseRows<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SparseForm { ids: self.ids(), rows: self.rows() }.serialize(serializer)
    }
}

/// Fails where [`SparseRows::new`] does.
impl<'de, T: Element> Deserialize<'de> for SparseRows<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let SparseForm { ids, rows } = SparseForm::deserialize(deserializer)?;
        Self::new(ids, rows).map_err(de::Error::custom)
    }
}
