//! Saving on some ranks, and loading on others.

use std::path::Path;

use tensor_ops::cluster::{Checkpoint, Communicator, Distributed, Save, SaveCheckpoint};
use tensor_ops::*;

use super::data::*;
use super::refusals::assert_says;

/// The table in the checkpoint of some `version`.
fn items(version: usize) -> Tensor<f32> {
    floats(version, &[101, 6])
}

/// It has fewer rows than there are ranks.
fn flags() -> Tensor<bool> {
    tensor![true, false]
}

pub fn save(world: &dyn Communicator, path: &Path, version: usize) -> Result<()> {
    let items = spread(world, &items(version), Partition::Mod)?;
    let bytes =
        Distributed::from_shard(world, Int8Table::quantize(items.shard())?, Partition::Mod)?;
    let flags = spread(world, &flags(), Partition::Div)?;
    SaveCheckpoint::new()
        .options(Save::new().metadata("model", "towers").sync(false))
        .table("items", &items)
        .table("bytes", &bytes)
        .table("flags", &flags)
        .tensor("version", [version as u64])
        .run(CPU, world, path)
}

/// Fails unless `path` holds all that [`save`] wrote for this `version`.
pub fn assert_loads(world: &dyn Communicator, path: &Path, version: usize) -> Result<()> {
    let saved = Checkpoint::open(world, path)?.expect("a save has completed");
    assert_eq!(saved.metadata()["model"], "towers");
    assert_eq!(saved.tensor::<Tensor<u64>>(CPU, "version")?, [version as u64]);
    for partition in [Partition::Mod, Partition::Div] {
        assert_holds(world, &saved.table(CPU, "items", partition)?, &items(version));
        assert_holds(world, &saved.table(CPU, "flags", partition)?, &flags());
        let own = Int8Table::quantize(shard_of(world, &items(version), partition))?;
        let bytes = saved.table::<Int8Table>(CPU, "bytes", partition)?;
        assert_eq!(bytes.shard().packed().shards(), own.packed().shards());
    }
    assert_says(
        saved.table::<Tensor<f32>>(CPU, "users", Partition::Mod),
        ErrorKind::Missing,
        &["users"],
    );
    assert_says(
        saved.table::<Tensor<f64>>(CPU, "items", Partition::Mod),
        ErrorKind::Type,
        &["f32"],
    );
    assert_says(
        saved.table::<Tensor<u8>>(CPU, "bytes", Partition::Mod),
        ErrorKind::Type,
        &["Int8Table"],
    );
    Ok(())
}
