//! From keys to ids.

use tensor_ops::{
    AsKeys, Backend, Bincount, Bucketize, DenseOrRagged, DenseOrRaggedStrings, HashBucket, Index,
    KeyType, Number, SearchSorted, Tensor, Unique, Vocabulary,
};

use super::typed::{Outputs, one};
use crate::args::{Args, FromJson};
use crate::array::Array;

/// A type of key, and how a case's tensor of them is held.
pub trait Key: KeyType<Tensor: Into<Array>> {
    type Batch: FromJson + AsKeys<Self, Ids = DenseOrRagged<i64>>;
}

impl Key for str {
    type Batch = DenseOrRaggedStrings;
}

impl Key for i32 {
    type Batch = DenseOrRagged<i32>;
}

impl Key for i64 {
    type Batch = DenseOrRagged<i64>;
}

pub fn unique<K: Key + ?Sized>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let x: K::Batch = args.get("x")?;
    let found = Unique::new().sorted(args.get("sorted")?).run(backend, x)?;
    Ok(vec![found.values.into(), found.inverse.into(), found.counts.into()])
}

pub fn hash_bucket<K: Key + ?Sized>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    one(HashBucket::new(args.get("buckets")?).run(backend, args.get::<K::Batch>("x")?)?)
}

pub fn vocabulary_lookup<K: Key + ?Sized>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let known = Vocabulary::new(args.get::<K::Batch>("vocabulary")?)?;
    let vocabulary = match args.get("oov_buckets")? {
        Some(buckets) => known.oov_buckets(buckets),
        None => known.default_id(args.get("default")?),
    };
    one(vocabulary.lookup_on(backend, args.get::<K::Batch>("x")?)?)
}

pub fn searchsorted<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (sorted, values): (Tensor<T>, Tensor<T>) = (args.get("sorted")?, args.get("values")?);
    one(SearchSorted::new().right(args.get("right")?).run(backend, sorted, values)?)
}

pub fn bucketize<T: Number>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (x, boundaries): (DenseOrRagged<T>, Tensor<T>) = (args.get("x")?, args.get("boundaries")?);
    one(Bucketize::new().right(args.get("right")?).run(backend, x, boundaries)?)
}

pub fn bincount<T: Number, I: Index>(backend: &dyn Backend, args: &Args<'_>) -> Outputs {
    let (count, x) =
        (Bincount::new().min_length(args.get("minlength")?), args.get::<Tensor<I>>("x")?);
    match args.get::<Option<Tensor<T>>>("weights")? {
        Some(weights) => one(count.run_weighted(backend, x, weights)?),
        None => one(count.run(backend, x)?),
    }
}
