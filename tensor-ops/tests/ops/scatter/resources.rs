//! Which scatters use threads, and what they need memory for.

use tensor_core::testing::{assert_uses_threads, most_tasks};
use tensor_ops::{
    ErrorKind, Reduce, Result, Scatter, ScatterPlan, ScatterRows, Sequential, Tensor, tensor,
};

use super::properties::REDUCTIONS;
use crate::strategies::Draw;

/// Plans leave nothing to check, so any task that the backend sees is one that writes.
#[test]
fn large_scatters_use_threads_even_when_every_index_is_the_same() -> Result<()> {
    let mut draw = Draw::new(2);
    for bound in [1, 512] {
        let mut dest = Tensor::<f32>::zeros([512, 512])?;
        let index = draw.indices(&[512, 512], bound);
        let plans = [
            ScatterPlan::elements(&Sequential, &index, [512, 512], 0)?,
            ScatterPlan::elements(&Sequential, &index, [512, 512], 1)?,
            ScatterPlan::rows(&Sequential, draw.indices(&[2048], bound), 512)?,
        ];
        for plan in plans {
            assert_uses_threads(|backend| plan.run(backend, &mut dest, 1.0).unwrap());
        }
    }
    let flat = ScatterPlan::rows(&Sequential, draw.indices(&[1 << 18], 1 << 20), 1 << 20)?;
    let mut dest = Tensor::<f32>::zeros([1 << 20])?;
    assert_uses_threads(|backend| flat.run(backend, &mut dest, 1.0).unwrap());
    Ok(())
}

#[test]
fn a_few_updates_to_a_large_table_stay_on_the_callers_thread() -> Result<()> {
    let mut table = Tensor::<f32>::zeros([1 << 20, 16])?;
    for reduce in REDUCTIONS {
        let rows = ScatterRows::new().reduce(reduce).include_self(false);
        let elements = Scatter::along(0).reduce(reduce).include_self(false);
        let tasks = most_tasks(|backend| {
            rows.run(backend, &mut table, [3, 900_000, 3], 1.0).unwrap();
            elements.run(backend, &mut table, [[3, 900_000], [3, 4]], 1.0).unwrap();
            // Packing this view would be work for many tasks.
            let transposed = table.view_mut().unwrap().into_transposed([1, 0]).unwrap();
            elements.run(backend, transposed, [[3, 9], [3, 4]], 1.0).unwrap();
        });
        assert_eq!(tasks, 0);
    }
    Ok(())
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_scatter_that_cannot_allocate_leaves_its_destination_alone() -> Result<()> {
    let (mut dest, zero) = (tensor![1.0f32, 2.0], tensor![0i64]);
    let mean = ScatterRows::new().reduce(Reduce::Mean).include_self(false);
    let refusal = mean.run(&Sequential, &mut dest, zero.broadcast_to([1 << 58])?, 5.0).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory);
    assert_eq!(dest, [1.0, 2.0]);
    Ok(())
}
