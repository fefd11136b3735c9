//! `tensorfile convert`.

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tensor_serde::{AnyTensor, DType, Format, Kind, Parallel, Reader, Result, Save, Stored};

use crate::Outcome;
use crate::selection::Selection;

const EXTENSIONS: &str =
    ".tsr, .npy, .npz, .safetensors, .arrow, .arrows, .parquet, .json or .jsonl";

/// Metadata in which other tools describe a file's columns, and which they trust over the columns.
const OF_THE_OLD_COLUMNS: [&str; 3] =
    ["pandas", "huggingface", "org.apache.spark.sql.parquet.row.metadata"];

#[derive(clap::Args)]
pub struct Convert {
    /// The file to read
    #[arg(value_name = "IN")]
    input: PathBuf,
    #[arg(value_name = "OUT", help = format!("The file to write: {EXTENSIONS}"))]
    output: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Convert the elements to bool, i8 to i64, u8 to u64, f16, bf16, f32 or f64; a value that does not fit is an error
    #[arg(long)]
    dtype: Option<DType>,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Convert {
    pub fn run(&self) -> Outcome {
        let format = Format::from_path(&self.output).ok_or_else(|| {
            format!("{}: the name must end in {EXTENSIONS}", self.output.display())
        })?;
        let backend = Parallel::new();
        let reader = Reader::open_on(&backend, &self.input)?;
        let entry = self.selection.entry(&reader)?;
        let dequantize = entry.kind().is_quantized()
            && (format != Format::Tsr || self.dtype == Some(DType::F32));
        let mut load = self.selection.load(&reader)?;
        match (entry.kind().is_quantized(), self.dtype) {
            (_, None) | (true, Some(DType::F32)) => {}
            (true, Some(_)) => {
                return Err(
                    format!("an {} table converts only to --dtype f32", entry.kind()).into()
                );
            }
            (_, Some(dtype)) => load = load.dtype(dtype),
        }

        let options = Save::new().overwrite(self.force);
        let options = reader
            .metadata()
            .iter()
            .filter(|(key, _)| !OF_THE_OLD_COLUMNS.contains(&key.as_str()))
            .fold(options, |options, (key, value)| options.metadata(key, value));
        let mut writer = options.create(&backend, &self.output)?;
        // A lone ragged tensor is the plain members `values` and `row_splits`.
        let in_members = matches!(format, Format::Npz | Format::Safetensors);
        let name = if in_members && entry.kind() == Kind::Ragged { "values" } else { entry.name() };
        let progress = progress_bar(self.selection.range(&reader)?.len())?;

        let keeps_shards = entry.shard_count().is_some() && format == Format::Tsr && !dequantize;
        if keeps_shards || entry.shape().is_empty() {
            writer.add(name, load.read::<Stored>(&backend, &reader)?)?;
        } else {
            // Lists of equal lengths, as embeddings often are, can go in a .npy file.
            let has_lists =
                !matches!(reader.format(), Format::Tsr | Format::Npz | Format::Safetensors);
            let chunks: Box<dyn Iterator<Item = Result<Stored>>> = match format {
                Format::Npy if has_lists => Box::new(
                    load.chunks::<AnyTensor>(&backend, &reader)?
                        .map(|rows| rows.map(Stored::Dense)),
                ),
                _ => Box::new(load.chunks(&backend, &reader)?),
            };
            for rows in chunks {
                let rows = rows?.decode(&backend)?;
                writer.append(name, &rows)?;
                progress.inc(rows.nrows() as u64);
            }
        }
        Ok(writer.finish()?)
    }
}

/// It is drawn only on a terminal.
fn progress_bar(rows: usize) -> Outcome<ProgressBar> {
    let style =
        ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left")?;
    Ok(ProgressBar::new(rows as u64).with_style(style).with_finish(ProgressFinish::AndClear))
}
