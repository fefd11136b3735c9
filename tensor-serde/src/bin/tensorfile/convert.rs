//! `tensorfile convert`.

use std::path::PathBuf;

use indicatif::ProgressBar;
use tensor_serde::{
    AnyTensor, Entry, Format, Kind, Parallel, Reader, Result, Save, Stored, Writer,
};

use crate::Outcome;
use crate::input::{Input, progress_bar};
use crate::selection::Selection;

const EXTENSIONS: &str =
    ".tsr, .npy, .npz, .safetensors, .arrow, .arrows, .parquet, .json or .jsonl";

/// Metadata in which other tools describe a file's columns, and which they trust over the columns.
const OF_THE_OLD_COLUMNS: [&str; 3] =
    ["pandas", "huggingface", "org.apache.spark.sql.parquet.row.metadata"];

#[derive(clap::Args)]
pub struct Convert {
    #[command(flatten)]
    input: Input,
    #[arg(value_name = "OUT", help = format!("The file to write: {EXTENSIONS}"))]
    output: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// Replace OUT if it exists
    #[arg(long)]
    force: bool,
}

impl Convert {
    pub fn run(&self) -> Outcome {
        let format = Format::from_path(&self.output).ok_or_else(|| {
            format!("{}: the name must end in {EXTENSIONS}", self.output.display())
        })?;
        let (backend, reader) = (Parallel::new(), self.input.open()?);
        let entries = self.selection.entries(&reader)?;
        let options = reader
            .metadata()
            .iter()
            .filter(|(key, _)| !OF_THE_OLD_COLUMNS.contains(&key.as_str()))
            .fold(Save::new().overwrite(self.force), |options, (key, value)| {
                options.metadata(key, value)
            });
        let mut writer = options.create(&backend, &self.output)?;
        let progress = progress_bar(self.selection.count(&entries), "rows")?;
        if self.selection.needs_records() {
            let load = self.selection.records(&reader, &entries).read_ahead(1);
            for records in load.chunks(Parallel::new(), &reader)? {
                let records = records?;
                writer.append_records(&records)?;
                progress.inc(records.nrows() as u64);
            }
        } else {
            self.copy(&reader, entries[0], (&mut writer, format), &progress)?;
        }
        Ok(writer.finish()?)
    }

    /// Writes one tensor of any kind.
    fn copy(
        &self,
        reader: &Reader,
        entry: &Entry,
        (writer, format): (&mut Writer<'_>, Format),
        progress: &ProgressBar,
    ) -> Outcome {
        let (backend, load, dtype) =
            (Parallel::new(), self.selection.load(entry)?, self.selection.dtype);
        let dequantize = entry.kind().is_quantized() && (format != Format::Tsr || dtype.is_some());
        // A lone ragged tensor is the plain members `values` and `row_splits`.
        let in_members = matches!(format, Format::Npz | Format::Safetensors);
        let name = if in_members && entry.kind() == Kind::Ragged { "values" } else { entry.name() };
        let keeps_shards = entry.shard_count().is_some() && format == Format::Tsr && !dequantize;
        if keeps_shards || entry.shape().is_empty() {
            return Ok(writer.add(name, load.read::<Stored>(&backend, reader)?)?);
        }
        // Lists of equal lengths, as embeddings often are, can go in a .npy file.
        let has_lists = entry.kind() == Kind::Ragged
            && !matches!(reader.format(), Format::Tsr | Format::Npz | Format::Safetensors);
        let chunks: Box<dyn Iterator<Item = Result<Stored>>> = match format {
            Format::Npy if has_lists => Box::new(
                load.chunks::<AnyTensor>(&backend, reader)?.map(|rows| rows.map(Stored::Dense)),
            ),
            _ => Box::new(load.chunks(&backend, reader)?),
        };
        for rows in chunks {
            let rows = rows?.decode(&backend)?;
            writer.append(name, &rows)?;
            progress.inc(rows.nrows() as u64);
        }
        Ok(())
    }
}
