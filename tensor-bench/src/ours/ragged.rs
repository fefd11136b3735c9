//! Ragged rows in memory and on disk.

use std::fs;

use tensor_ops::ReduceSum;
use tensor_ragged::{Pad, RaggedGather};
use tensor_serde::{Load, Save};

use crate::contender::{Call, SharedBackend, components};
use crate::error::Result;
use crate::folders;
use crate::inputs::Inputs;

const FILE: &str = "rows.tsr";

pub(crate) fn ragged_sum(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let rows = inputs.ragged::<f32>("values")?;
    Ok(Call::fresh(move || Ok(ReduceSum::along(1).run_ragged(&*backend, &rows)?.into_dense()?)))
}

pub(crate) fn ragged_pad(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (rows, pad) =
        (inputs.ragged::<f32>("values")?, Pad::new(0.0).length(inputs.count("length")?));
    Ok(Call::fresh(move || Ok(pad.run(&*backend, &rows)?)))
}

pub(crate) fn ragged_gather(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (rows, picks) = (inputs.ragged::<f32>("values")?, inputs.tensor::<i64>("rows")?);
    Ok(Call::new(
        move || Ok(RaggedGather::new().run_rows(&*backend, &rows, &picks)?),
        |picked| Ok(components(&picked)),
    ))
}

/// Each call removes the last one's file and writes a new one, as the peers' calls do. Replacing a
/// file makes some file systems start writing to the disk, and then that is what is timed.
pub(crate) fn ragged_save(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (rows, folder) = (inputs.ragged::<f32>("values")?, folders::scratch()?);
    let save = move || {
        let path = folder.path().join(FILE);
        if path.exists() {
            fs::remove_file(&path)?;
        }
        Save::new().sync(false).run(&*backend, &path, &rows)?;
        Ok(path)
    };
    Ok(Call::new(save, |path| Ok(components::<f32>(&tensor_serde::load(path)?))))
}

pub(crate) fn ragged_load(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    let (rows, folder) = (inputs.ragged::<f32>("values")?, folders::scratch()?);
    Save::new().sync(false).run(&*backend, folder.path().join(FILE), &rows)?;
    Ok(Call::new(
        move || Ok(Load::new().run(&*backend, folder.path().join(FILE))?),
        |loaded| Ok(components::<f32>(&loaded)),
    ))
}
