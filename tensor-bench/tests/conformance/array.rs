//! The tensors that a case takes and gives.

use tensor_ops::{
    AnyRagged, AnyTensor, DenseOrRagged, DenseOrRaggedStrings, Element, RaggedStrings,
    RaggedTensor, StringTensor, Tensor,
};

/// What cases call the type of strings.
pub const STR: &str = "str";

/// Dense, of any element type.
pub enum Flat {
    Numbers(AnyTensor),
    Strings(StringTensor),
}

impl Flat {
    pub fn dtype(&self) -> &'static str {
        match self {
            Self::Numbers(numbers) => numbers.dtype().name(),
            Self::Strings(_) => STR,
        }
    }

    pub fn shape(&self) -> &[usize] {
        match self {
            Self::Numbers(numbers) => numbers.shape(),
            Self::Strings(strings) => strings.shape(),
        }
    }
}

impl<T: Element> From<Tensor<T>> for Flat {
    fn from(tensor: Tensor<T>) -> Self {
        Self::Numbers(tensor.into())
    }
}

/// Dense or ragged, of any element type.
pub struct Array {
    pub flat_values: Flat,
    /// Outermost first, and none for a dense tensor.
    pub splits: Vec<Tensor<i64>>,
}

impl Array {
    pub fn new(flat_values: Flat, splits: Vec<Tensor<i64>>) -> tensor_ops::Result<Self> {
        match &flat_values {
            _ if splits.is_empty() => {}
            Flat::Numbers(flat) => {
                drop(AnyRagged::from_nested_row_splits(flat.clone(), splits.clone())?)
            }
            Flat::Strings(flat) => {
                drop(RaggedStrings::from_nested_row_splits(flat.clone(), splits.clone())?)
            }
        }
        Ok(Self { flat_values, splits })
    }

    pub fn of_sizes(sizes: &[usize]) -> Self {
        Tensor::from_iter(sizes.iter().map(|&size| size as i64)).into()
    }

    pub fn is_ragged(&self) -> bool {
        !self.splits.is_empty()
    }

    /// The length of every list at each depth of the nested-list form.
    pub fn list_lengths(&self) -> Vec<Vec<usize>> {
        let mut shape = self.flat_values.shape();
        let (mut depths, mut lists) = (Vec::new(), 1);
        if let Some(outermost) = self.splits.first() {
            depths.push(vec![outermost.len() - 1]);
            for splits in &self.splits {
                let lengths = splits.as_slice().windows(2).map(|row| (row[1] - row[0]) as usize);
                depths.push(lengths.collect());
            }
            (lists, shape) = (shape[0], &shape[1..]);
        }
        for &length in shape {
            depths.push(vec![length; lists]);
            lists *= length;
        }
        depths.retain(|lengths| !lengths.is_empty());
        depths
    }
}

impl<T: Element> From<Tensor<T>> for Array {
    fn from(tensor: Tensor<T>) -> Self {
        Self { flat_values: tensor.into(), splits: Vec::new() }
    }
}

impl<T: Element> From<RaggedTensor<T>> for Array {
    fn from(tensor: RaggedTensor<T>) -> Self {
        let (splits, flat_values) =
            (tensor.nested_row_splits().to_vec(), tensor.into_flat_values());
        Self { flat_values: flat_values.into(), splits }
    }
}

impl<T: Element> From<DenseOrRagged<T>> for Array {
    fn from(tensor: DenseOrRagged<T>) -> Self {
        let splits = tensor.nested_row_splits().to_vec();
        Self { flat_values: tensor.flat_values().clone().into(), splits }
    }
}

impl From<StringTensor> for Array {
    fn from(strings: StringTensor) -> Self {
        DenseOrRaggedStrings::Dense(strings).into()
    }
}

impl From<RaggedStrings> for Array {
    fn from(strings: RaggedStrings) -> Self {
        DenseOrRaggedStrings::Ragged(strings).into()
    }
}

impl From<DenseOrRaggedStrings> for Array {
    fn from(strings: DenseOrRaggedStrings) -> Self {
        let splits = strings.nested_row_splits().to_vec();
        Self { flat_values: Flat::Strings(strings.flat_values().clone()), splits }
    }
}
