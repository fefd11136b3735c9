//! `Serialize` and `Deserialize` for ragged tensors.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use tensor_core::{Element, Tensor};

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
