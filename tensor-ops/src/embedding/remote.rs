//! Applying the rules for ids ahead of a call, for a table whose rows must first be fetched.

use tensor_core::kernel::work::{self, Parts, SCALAR_STEP};
use tensor_core::kernel::{Buffer, PackedIndices, PlainCodec};
use tensor_core::{Backend, Index, Result};

use super::bag::EmbeddingBag;
use super::combiner::Combiner;
use super::ids::Ids;
use super::lookup::{EmbeddingLookup, describe};
use super::rules::{OutOfRange, Rules};
use crate::batch::Batch;
use crate::table::{AsTable, Outline};

/// The options of a call that reads rows by id.
pub(crate) trait RowReader: Clone {
    const NAME: &'static str;
    const GRADIENT_NAME: &'static str;

    /// The row that each id stands for in a table of this `shape`, or its number of rows if the id is
    /// left out. Whether the options suit the table's type is for the call itself to find.
    fn resolve(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
        ids: Batch<'_, impl Index>,
    ) -> Result<Buffer<usize>>;

    /// Whether the table's gradient can be had without its rows.
    fn is_linear(&self) -> bool;

    fn rules_mut(&mut self) -> &mut Rules;

    /// The same options for ids that are resolved. If there are `gaps`, those lie outside the table.
    fn resolved(&self, gaps: bool) -> Self {
        let mut options = self.clone();
        let rules = options.rules_mut();
        let out_of_range = if gaps { OutOfRange::Skip } else { OutOfRange::Error };
        *rules = Rules { out_of_range, skip_id: None, ..*rules };
        options
    }
}

/// Every option suits it.
type Floats<'a> = Outline<'a, PlainCodec<f32>>;

impl RowReader for EmbeddingLookup {
    const NAME: &'static str = "embedding_lookup";
    const GRADIENT_NAME: &'static str = "embedding_lookup_gradient";

    fn resolve(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
        ids: Batch<'_, impl Index>,
    ) -> Result<Buffer<usize>> {
        self.rules.check(&Floats::new(shape).open(backend)?)?;
        let packed = PackedIndices::new(backend, &ids.flat)?;
        let (ids_shape, levels) = (ids.flat.shape(), &*ids.levels);
        let describe = |position| describe(position, ids_shape, levels);
        resolve(backend, &Ids::new(packed.indices(), self.rules, shape[0], &describe))
    }

    fn is_linear(&self) -> bool {
        self.rules.max_norm.is_none()
    }

    fn rules_mut(&mut self) -> &mut Rules {
        &mut self.rules
    }
}

impl RowReader for EmbeddingBag<'_> {
    const NAME: &'static str = "embedding_bag";
    const GRADIENT_NAME: &'static str = "embedding_bag_gradient";

    fn resolve(
        &self,
        backend: &dyn Backend,
        shape: &[usize],
        ids: Batch<'_, impl Index>,
    ) -> Result<Buffer<usize>> {
        self.open(backend, Floats::new(shape), ids, |call| {
            call.with_plan(|plan| resolve(backend, &plan.ids))
        })
    }

    fn is_linear(&self) -> bool {
        self.rules.max_norm.is_none() && self.combiner != Combiner::Max
    }

    fn rules_mut(&mut self) -> &mut Rules {
        &mut self.rules
    }
}

fn resolve(backend: &dyn Backend, ids: &Ids<'_>) -> Result<Buffer<usize>> {
    let mut resolved = Buffer::scratch(ids.list.len())?;
    let parts = Parts::even(backend, resolved.len(), SCALAR_STEP);
    work::try_run(backend, &parts, &mut *resolved, |positions, out| {
        let own = ids.list.range(positions.clone());
        if !ids.may_skip() && !own.any_outside(ids.rows) {
            own.widen_into(out);
            return Ok(());
        }
        for (position, row) in positions.zip(out) {
            *row = ids.resolve(position)?.unwrap_or(ids.rows);
        }
        Ok(())
    })?;
    Ok(resolved)
}
