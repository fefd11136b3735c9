//! Reads a case's arguments from JSON.

use serde_json::{Map, Value};
use tensor_ops::{
    DType, DenseOrRagged, DenseOrRaggedStrings, Element, Partition, RaggedStrings, RaggedTensor,
    Selector, Sharded, StringTensor, Tensor, bf16, f16,
};

use crate::array::{Array, Flat, STR};
use crate::fault::{Fault, Result, unreadable};

pub struct Args<'a>(&'a Map<String, Value>);

impl<'a> Args<'a> {
    pub fn new(fields: &'a Map<String, Value>) -> Self {
        Self(fields)
    }

    fn of(json: &'a Value) -> Result<Self> {
        require(json.as_object().map(Self), "an object")
    }

    fn field(&self, name: &str) -> &'a Value {
        self.0.get(name).unwrap_or(&Value::Null)
    }

    pub fn get<A: FromJson>(&self, name: &str) -> Result<A> {
        A::from_json(self.field(name)).map_err(|fault| match fault {
            Fault::Unreadable(reason) => Fault::Unreadable(format!("{name}: {reason}")),
            refusal => refusal,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        !self.field(name).is_null()
    }

    pub fn is(&self, name: &str, word: &str) -> bool {
        self.field(name) == word
    }

    pub fn is_ragged(&self, name: &str) -> bool {
        !self.field(name)["splits"].is_null()
    }

    /// Whether a tensor, or the first in a list, holds strings.
    pub fn is_text(&self, name: &str) -> bool {
        let field = self.field(name);
        field["dtype"] == STR || field[0]["dtype"] == STR
    }

    pub fn word(&self, name: &str) -> Result<&'a str> {
        require(self.field(name).as_str(), &format!("a word for {name}"))
    }

    /// What the word in `name` stands for.
    pub fn choice<C: Copy>(&self, name: &str, choices: &[(&str, C)]) -> Result<C> {
        match choices.iter().find(|(word, _)| self.is(name, word)) {
            Some(&(_, choice)) => Ok(choice),
            None => unreadable(format!("{name}: {} is not known", self.field(name))),
        }
    }

    /// The element type of a tensor, or of the first in a list. `i64` for an absent one.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        let field = self.field(name);
        match field.as_array().map_or(Some(field), |list| list.first()) {
            None | Some(Value::Null) => Ok(DType::I64),
            Some(tensor) => Args::of(tensor)?.get("dtype"),
        }
    }

    /// The table in `shards` and `partition`.
    pub fn table<T: Element>(&self) -> Result<Sharded<T>> {
        let partition =
            self.choice("partition", &[("mod", Partition::Mod), ("div", Partition::Div)])?;
        Ok(Sharded::from_shards(self.get::<Vec<_>>("shards")?, partition)?)
    }
}

pub trait FromJson: Sized {
    fn from_json(json: &Value) -> Result<Self>;
}

fn require<A>(value: Option<A>, wanted: &str) -> Result<A> {
    value.map_or_else(|| unreadable(format!("expected {wanted}")), Ok)
}

macro_rules! scalars {
    ($($($type:ty),+ => $read:expr;)*) => {$($(
        impl FromJson for $type {
            fn from_json(json: &Value) -> Result<Self> {
                let read: fn(&Value) -> Option<Self> = $read;
                require(read(json), stringify!($type))
            }
        }
    )+)*};
}

scalars! {
    u8, i32, u64, isize, usize => |json| json.as_i64()?.try_into().ok();
    i64 => Value::as_i64;
    bool => Value::as_bool;
    f64 => float;
    f32 => |json| Some(float(json)? as f32);
    f16 => |json| Some(f16::from_f64(float(json)?));
    bf16 => |json| Some(bf16::from_f64(float(json)?));
    String => |json| json.as_str().map(Into::into);
    DType => |json| json.as_str()?.parse().ok();
}

fn float(json: &Value) -> Option<f64> {
    match json.as_str() {
        Some("nan") => Some(f64::NAN),
        Some("inf") => Some(f64::INFINITY),
        Some("-inf") => Some(f64::NEG_INFINITY),
        _ => json.as_f64(),
    }
}

impl<A: FromJson> FromJson for Option<A> {
    fn from_json(json: &Value) -> Result<Self> {
        (!json.is_null()).then(|| A::from_json(json)).transpose()
    }
}

impl<A: FromJson> FromJson for Vec<A> {
    fn from_json(json: &Value) -> Result<Self> {
        require(json.as_array(), "a list")?.iter().map(A::from_json).collect()
    }
}

impl FromJson for Selector {
    fn from_json(json: &Value) -> Result<Self> {
        if json.is_number() {
            return Ok(Self::At(isize::from_json(json)?));
        }
        let range = Args::of(json)?;
        let step = range.get::<Option<_>>("step")?.unwrap_or(1);
        Ok(Self::Range { start: range.get("start")?, stop: range.get("stop")?, step })
    }
}

impl FromJson for Array {
    fn from_json(json: &Value) -> Result<Self> {
        fn read<T: Element + FromJson>(fields: &Args<'_>) -> Result<Flat> {
            let shape: Vec<usize> = fields.get("shape")?;
            Ok(Tensor::<T>::from_vec(fields.get("data")?, shape)?.into())
        }
        fn read_strings(fields: &Args<'_>) -> Result<Flat> {
            let list = StringTensor::new(fields.get::<Vec<String>>("data")?)?;
            Ok(Flat::Strings(list.reshape(fields.get::<Vec<usize>>("shape")?)?))
        }
        let fields = Args::of(json)?;
        let flat_values = match fields.word("dtype")? {
            "bool" => read::<bool>(&fields),
            "u8" => read::<u8>(&fields),
            "i32" => read::<i32>(&fields),
            "i64" => read::<i64>(&fields),
            "f16" => read::<f16>(&fields),
            "bf16" => read::<bf16>(&fields),
            "f32" => read::<f32>(&fields),
            "f64" => read::<f64>(&fields),
            STR => read_strings(&fields),
            other => unreadable(format!("the format has no {other}")),
        }?;
        let splits = fields.get::<Option<Vec<Vec<i64>>>>("splits")?.unwrap_or_default();
        Ok(Self::new(flat_values, splits.into_iter().map(Tensor::from).collect())?)
    }
}

impl<T: Element> FromJson for DenseOrRagged<T> {
    fn from_json(json: &Value) -> Result<Self> {
        let Array { flat_values: Flat::Numbers(flat_values), splits } = Array::from_json(json)?
        else {
            return unreadable("expected numbers");
        };
        let flat_values: Tensor<T> = require(flat_values.downcast().ok(), T::DTYPE.name())?;
        if splits.is_empty() {
            return Ok(flat_values.into());
        }
        Ok(RaggedTensor::from_nested_row_splits(flat_values, splits)?.into())
    }
}

impl<T: Element> FromJson for Tensor<T> {
    fn from_json(json: &Value) -> Result<Self> {
        require(DenseOrRagged::from_json(json)?.as_dense().cloned(), "a dense tensor")
    }
}

impl<T: Element> FromJson for RaggedTensor<T> {
    fn from_json(json: &Value) -> Result<Self> {
        require(DenseOrRagged::from_json(json)?.as_ragged().cloned(), "a ragged tensor")
    }
}

impl FromJson for DenseOrRaggedStrings {
    fn from_json(json: &Value) -> Result<Self> {
        let Array { flat_values: Flat::Strings(flat), splits } = Array::from_json(json)? else {
            return unreadable("expected strings");
        };
        Ok(match splits.is_empty() {
            true => Self::Dense(flat),
            false => Self::Ragged(RaggedStrings::from_nested_row_splits(flat, splits)?),
        })
    }
}

impl FromJson for RaggedStrings {
    fn from_json(json: &Value) -> Result<Self> {
        require(DenseOrRaggedStrings::from_json(json)?.into_ragged().ok(), "ragged strings")
    }
}
