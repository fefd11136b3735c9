//! Sharded tables whose element type is known only at run time.

use super::partition::Partition;
use super::sharded::{Sharded, check_shards};
use crate::base::error::{Result, operation};
use crate::base::shape::Shape;
use crate::dense::any::AnyTensor;
use crate::element::{DType, Element};
use crate::memory::lists;

/// A [`Sharded`] table of any element type.
#[derive(Clone, Debug, PartialEq)]
pub struct AnySharded {
    shards: Vec<AnyTensor>,
    partition: Partition,
    shape: Shape,
}

impl AnySharded {
    /// As [`Sharded::from_shards`].
    ///
    /// # Errors
    ///
    /// As for [`Sharded::from_shards`], and if the shards' element types differ.
    pub fn from_shards(
        shards: impl IntoIterator<Item = AnyTensor>,
        partition: Partition,
    ) -> Result<Self> {
        operation("from_shards", || {
            let shards = lists::collect(shards)?;
            let shape = check_shards(&lists::collect(shards.iter().map(AnyTensor::shape))?)?;
            shards.iter().try_for_each(|shard| shard.check_dtype(shards[0].dtype()))?;
            Ok(Self { shards, partition, shape })
        })
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.shards[0].dtype()
    }

    /// The shape of the whole table.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The shards. There is at least one.
    pub fn shards(&self) -> &[AnyTensor] {
        &self.shards
    }

    /// How ids are dealt to the shards.
    pub fn partition(&self) -> Partition {
        self.partition
    }

    /// The typed table.
    ///
    /// # Errors
    ///
    /// If the elements are not of type `T`.
    pub fn downcast<T: Element>(self) -> Result<Sharded<T>> {
        let shards = lists::try_collect(self.shards.into_iter().map(AnyTensor::downcast))?;
        Sharded::from_shards(shards, self.partition)
    }
}

impl<T: Element> From<Sharded<T>> for AnySharded {
    fn from(table: Sharded<T>) -> Self {
        let (partition, shape) = (table.partition(), Shape::from_slice(table.shape()));
        Self { shards: table.into_shards().into_iter().map(Into::into).collect(), partition, shape }
    }
}
