//! Checkpoints, across rank counts and failures.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tensor_ops::cluster::{Checkpoint, Distributed, Save, SaveCheckpoint, Threads};
use tensor_ops::*;
use tensor_serde::Reader;

use super::jobs::checkpoints::{assert_loads, save};
use super::jobs::data::*;
use super::jobs::refusals::assert_says;
use super::jobs::traffic::Watched;
use super::jobs::training::optimizer;

#[test]
fn a_checkpoint_loads_on_any_number_of_ranks() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = &folder.path().join("checkpoint");
    assert_eq!(
        Threads::new(2).run(|world| Ok(Checkpoint::open(world, path)?.is_none()))?,
        [true; 2]
    );
    for savers in [3, 1, 4] {
        Threads::new(savers).run(|world| save(world, path, savers))?;
        for loaders in 1..=4 {
            Threads::new(loaders).run(|world| assert_loads(world, path, savers))?;
        }
        assert_eq!(Reader::open(path)?.get::<Sharded<f32>>("items")?.shards().len(), savers);
    }
    Ok(())
}

#[test]
fn training_resumes_on_other_ranks_with_the_optimizers_state() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for (kind, shape) in [(0, [101, 3]), (1, [101, 3]), (2, [2, 3]), (3, [101, 3])] {
        let first = Tensor::from_fn(shape, |n| f16::from_bits(0x3000 + n as u16 % 1000))?;
        // The whole table and its optimizer as the job before left them.
        let mut before: Option<(Tensor<f16>, Tensor<f32>)> = None;
        for (turn, (ranks, partition)) in
            [(2, Partition::Mod), (3, Partition::Div), (1, Partition::Mod)].into_iter().enumerate()
        {
            let ends = Threads::new(ranks).run(|world| {
                let saved = Checkpoint::open(world, folder.path())?.filter(|_| turn > 0);
                let mut table = match &saved {
                    Some(saved) => saved.table(CPU, "items", partition)?,
                    None => spread(world, &first, partition)?,
                };
                let mut own = optimizer(kind, table.shard())?;
                if let (Some(saved), Some((whole, state))) = (&saved, &before) {
                    let mut other = optimizer((kind + 1) % 4, table.shard())?;
                    assert_says(
                        saved.restore(CPU, "state", &table, &mut other),
                        ErrorKind::Shape,
                        &["state"],
                    );
                    saved.restore(CPU, "state", &table, &mut own)?;
                    assert_holds(world, &table, whole);
                    assert_same(&own.state().to_tensor()?, &shard_of(world, state, partition));
                    assert_eq!(own.steps(), turn as u64);
                }
                let gradient =
                    SparseRows::new(ids(turn, 40, shape[0]), floats(turn, &[40, shape[1]]))?;
                own.step_distributed(CPU, &mut table, &gradient)?;
                let checkpoint = SaveCheckpoint::new().options(Save::new().sync(false));
                checkpoint.table("items", &table).optimizer("state", &table, &own).run(
                    CPU,
                    world,
                    folder.path(),
                )?;
                Ok((table.into_shard(), own.state().to_tensor()?))
            })?;
            let (shards, states): (Vec<_>, Vec<_>) = ends.into_iter().unzip();
            before = Some((
                Sharded::from_shards(shards, partition)?.join()?,
                Sharded::from_shards(states, partition)?.join()?,
            ));
        }
    }
    Ok(())
}

#[test]
fn an_optimizers_state_of_several_pages_is_saved_whole() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    Threads::new(2).run(|world| {
        let mut table =
            Distributed::from_shard(world, Tensor::<f32>::zeros([1100, 1024])?, Partition::Div)?;
        let [mut saved, mut restored] = [3; 2].map(|kind| optimizer(kind, table.shard()).unwrap());
        saved.step_distributed(
            CPU,
            &mut table,
            &SparseRows::new(tensor![0, 1099, 2199], floats(1, &[3, 1024]))?,
        )?;
        let checkpoint = SaveCheckpoint::new().options(Save::new().sync(false));
        checkpoint.optimizer("adam", &table, &saved).run(CPU, world, folder.path())?;
        Checkpoint::open(world, folder.path())?.unwrap().restore(
            CPU,
            "adam",
            &table,
            &mut restored,
        )?;
        assert_same(&restored.state().to_tensor()?, &saved.state().to_tensor()?);
        Ok(())
    })?;
    Ok(())
}

#[test]
fn a_large_table_in_one_file_is_dealt_out_a_few_megabytes_at_a_time() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, whole) =
        (&folder.path().join("table.tsr"), Tensor::from_fn([2500, 1024], |n| n as u64)?);
    Save::new().name("items").sync(false).run(CPU, path, &whole)?;
    let (most, total) = (AtomicUsize::new(0), AtomicUsize::new(0));
    Threads::new(2).run(|world| {
        let watch = |bytes| _ = (most.fetch_max(bytes, Relaxed), total.fetch_add(bytes, Relaxed));
        let world = &Watched { world, watch };
        let saved = Checkpoint::open(world, path)?.unwrap();
        assert_holds(world, &saved.table(CPU, "items", Partition::Mod)?, &whole);
        Ok(())
    })?;
    // Each row is read by one rank, and half of them belong to the other.
    assert!((10_200_000..10_300_000).contains(&total.into_inner()));
    assert!(most.into_inner() < 4_300_000);
    Ok(())
}

#[test]
fn a_rank_that_cannot_write_fails_the_save_and_the_previous_one_stays() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, elsewhere) = (&folder.path().join("checkpoint"), &folder.path().join("missing"));
    Threads::new(3).run(|world| {
        save(world, path, 1)?;
        let own_path = if world.rank() == 2 { elsewhere } else { path };
        assert_says(save(world, own_path, 2), ErrorKind::Io, &["rank 2: ", "missing"]);
        assert_says(Checkpoint::open(world, own_path), ErrorKind::Io, &["rank 2: ", "shared"]);

        let table = spread(world, &floats(0, &[5]), Partition::Mod)?;
        let twice = SaveCheckpoint::new().table("a", &table).tensor("a", [1]);
        assert_says(twice.run(CPU, world, path), ErrorKind::InvalidArgument, &["named `a`"]);
        let own = SaveCheckpoint::new().table(["a", "a", "b"][world.rank()], &table);
        assert_says(own.run(CPU, world, path), ErrorKind::InvalidArgument, &["different calls"]);
        assert_loads(world, path, 1)
    })?;
    assert_eq!(std::fs::read_dir(path).unwrap().count(), 4);
    Ok(())
}

#[test]
fn a_damaged_shard_fails_the_load_on_all_ranks() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    Threads::new(3).run(|world| save(world, folder.path(), 1))?;
    let file = folder.path().join("save-1.shard-2");
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[200] ^= 1;
    std::fs::write(file, bytes).unwrap();
    for ranks in [2, 3] {
        Threads::new(ranks).run(|world| {
            let saved = Checkpoint::open(world, folder.path())?.unwrap();
            let result = saved.table::<Tensor<f32>>(CPU, "items", Partition::Mod);
            assert_says(result, ErrorKind::Corrupt, &[&format!("rank {}: ", ranks - 1)]);
            Ok(())
        })?;
    }
    Ok(())
}
