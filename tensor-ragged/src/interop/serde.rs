//! `Serialize` and `Deserialize` for ragged tensors and strings.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use tensor_core::{Element, Tensor};

use crate::strings::{RaggedStrings, StringTensor};
use crate::tensor::owned::RaggedTensor;
use crate::tensor::view::RaggedView;

#[derive(Serialize, Deserialize)]
#[serde(rename = "RaggedTensor")]
struct Form<Values> {
    flat_values: Values,
    nested_row_splits: Vec<Tensor<i64>>,
}

/// As for [`RaggedTensor`], which reads it back.
impl<T: Element> Serialize for RaggedView<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nested_row_splits =
            self.owned_levels(self.ragged_rank()).map_err(ser::Error::custom)?;
        Form { flat_values: self.flat_values(), nested_row_splits }.serialize(serializer)
    }
}

/// A struct of `flat_values` and `nested_row_splits`, each written as a [`Tensor`] is.
impl<T: Element> Serialize for RaggedTensor<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}

/// Fails where [`RaggedTensor::from_nested_row_splits`] does.
impl<'de, T: Element> Deserialize<'de> for RaggedTensor<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = Form::<Tensor<T>>::deserialize(deserializer)?;
        Self::from_nested_row_splits(form.flat_values, form.nested_row_splits)
            .map_err(de::Error::custom)
    }
}

/// As a [`Tensor`] is written, with `"str"` for its element type.
#[derive(Serialize, Deserialize)]
#[serde(rename = "Tensor")]
struct StringsForm {
    dtype: String,
    shape: Vec<usize>,
    data: StringList,
}

const STRING_DTYPE: &str = "str";

/// A sequence of strings, which is read straight into one buffer.
struct StringList(StringTensor);

impl Serialize for StringList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter())
    }
}

impl<'de> Deserialize<'de> for StringList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Strings;

        impl<'de> de::Visitor<'de> for Strings {
            type Value = StringList;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list of strings")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, mut seq: A) -> Result<StringList, A::Error> {
                let mut fault = None;
                let next =
                    || seq.next_element::<String>().map_err(|error| fault = Some(error)).ok()?;
                let list = StringTensor::pack(std::iter::from_fn(next));
                fault.map_or_else(|| list.map(StringList).map_err(de::Error::custom), Err)
            }
        }

        deserializer.deserialize_seq(Strings)
    }
}

/// A struct of `dtype`, which is `"str"`, `shape`, and `data`, the strings in row-major order.
impl Serialize for StringTensor {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (dtype, shape) = (STRING_DTYPE.into(), self.shape().to_vec());
        StringsForm { dtype, shape, data: StringList(self.clone()) }.serialize(serializer)
    }
}

/// Fails if the element type is another, or the shape holds another number of strings.
impl<'de> Deserialize<'de> for StringTensor {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StringsForm { dtype, shape, data } = StringsForm::deserialize(deserializer)?;
        if dtype != STRING_DTYPE {
            return Err(de::Error::invalid_value(de::Unexpected::Str(&dtype), &STRING_DTYPE));
        }
        data.0.reshape(shape).map_err(de::Error::custom)
    }
}

/// As for [`RaggedTensor`], with a [`StringTensor`] for the flat values.
impl Serialize for RaggedStrings {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nested_row_splits = self.nested_row_splits().to_vec();
        Form { flat_values: self.flat_values(), nested_row_splits }.serialize(serializer)
    }
}

/// Fails where [`RaggedStrings::from_nested_row_splits`] does.
impl<'de> Deserialize<'de> for RaggedStrings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let form = Form::<StringTensor>::deserialize(deserializer)?;
        Self::from_nested_row_splits(form.flat_values, form.nested_row_splits)
            .map_err(de::Error::custom)
    }
}
