//! Writing a new file without `fsync`, and reading one from the page cache into memory.

mod records;

use std::fs;
use std::path::{Path, PathBuf};

use tensor_core::{AnyTensor, Backend};
use tensor_ragged::AnyRagged;
use tensor_serde::{Load, Save, Stored};

use crate::agreement::Agreement;
use crate::contender::{Answer, Call, SharedBackend, same_bits};
use crate::drawn::{Family, cost::Cost, data::Data, dice::Dice};
use crate::error::Result;
use crate::inputs::Inputs;
use crate::settings::Settings;

pub(super) static FAMILY: Family =
    Family { name: "files", draw, inputs, ours, agreement: |_| Agreement::Exact };

fn draw(dice: &mut Dice) -> Option<Cost> {
    const FORMATS: [&str; 9] =
        ["tsr", "parquet", "csv", "npy", "jsonl", "folder", "safetensors", "arrow", "columns"];
    dice.pick("operation", &["load", "save"]);
    let format = dice.in_turn("format", &FORMATS);
    if matches!(format, "csv" | "folder" | "columns") {
        return Some(records::draw(dice, format));
    }
    let size = dice.values(match format {
        "tsr" | "safetensors" => &["f16", "bf16", "f64", "i32", "i64"],
        "npy" | "arrow" => &["f16", "f64", "i32", "i64"],
        _ => &["f64", "i32", "i64"],
    });
    let len = if format == "npy" || dice.kind(0..=1) == 0 {
        dice.width(8..=4096)
    } else {
        dice.spread("lengths");
        dice.size("mean", 2..=500)
    };
    let rows = dice.log_uniform(1_000_000..=200_000_000).div_ceil(len * size);
    let elements = dice.note("rows", rows) * len;
    let nanoseconds = match format {
        "jsonl" => 20.0,
        "parquet" => 5.0,
        _ => size as f64 / 8.0,
    };
    Some(Cost::stream(elements, size) + Cost::work(elements, nanoseconds))
}

fn is_records(settings: &Settings) -> bool {
    settings.word("order").is_ok()
}

fn inputs(data: &mut Data<'_>) -> Result<Inputs> {
    if is_records(data.settings) {
        return records::inputs(data);
    }
    let rows = data.count("rows")?;
    if let Ok(width) = data.count("width") {
        return Ok(data.inputs().with("values", data.values(&[rows, width])?));
    }
    let (splits, count) = data.row_splits(rows)?;
    Ok(data.inputs().with("values", data.values(&[count])?).with("row_splits", splits))
}

fn ours(inputs: &Inputs, backend: SharedBackend) -> Result<Call> {
    if is_records(&inputs.settings) {
        return records::ours(inputs, backend);
    }
    let (values, splits) = (inputs.any("values")?.clone(), inputs.tensor::<i64>("row_splits").ok());
    let (is_ragged, options) = (splits.is_some(), Load::new().dtype(values.dtype()));
    let data = match splits {
        Some(splits) => Stored::Ragged(AnyRagged::from_nested_row_splits(values, [splits])?),
        None => Stored::Dense(values),
    };
    let save =
        move |backend: &dyn Backend, path: &Path| Save::new().sync(false).run(backend, path, &data);
    let load = move |backend: &dyn Backend, path: &Path| -> Result<Answer> {
        if !is_ragged {
            return Ok(vec![options.run::<AnyTensor>(backend, path)?]);
        }
        let rows: AnyRagged = options.run(backend, path)?;
        Ok(vec![rows.flat_values().clone(), rows.nested_row_splits()[0].clone().into()])
    };
    // There is no loop to compare with, but the right answer is known.
    let saved = Vec::from_iter(inputs.iter().map(|(_, tensor)| tensor.clone()));
    let checked = move |answer: Answer| match same_bits(&answer, &saved) {
        true => Ok(answer),
        false => Err("the data changed on its way through the file".into()),
    };

    let settings = &inputs.settings;
    let path =
        settings.get::<PathBuf>("folder")?.join(format!("data.{}", settings.word("format")?));
    if settings.is("operation", "load") {
        // Where there are peers, the format's own library has written it.
        if !path.exists() {
            save(&*backend, &path)?;
        }
        return Ok(Call::new(move || load(&*backend, &path), checked));
    }
    // Replacing a file makes some file systems start writing to the disk, so all sides remove it.
    let (written, reader) = (path.clone(), backend.clone());
    let write = move || {
        if path.exists() {
            fs::remove_file(&path)?;
        }
        Ok(save(&*backend, &path)?)
    };
    Ok(Call::new(write, move |()| checked(load(&*reader, &written)?)))
}
