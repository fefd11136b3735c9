//! Finding a file's format, and opening it.

use std::path::Path;
use std::sync::Arc;

use tensor_core::{Backend, Error, Result};

use super::format::Format;
use super::hints::{Hints, Name};
use super::not_built;
use super::source::Source;
use crate::io::{Input, corrupt, decompressed, unsupported};

pub(crate) type Opened = (Format, Arc<dyn Source>);

/// Reads or maps the file at a path.
pub(crate) type Opener = Arc<dyn Fn(&Path) -> Result<Input<'static>> + Send + Sync>;

pub(super) const PICKLE: &str = "it is a pickle, as PyTorch and Python save, and is never run; if you \
    trust it, save its tensors as safetensors: \
    `safetensors.torch.save_file(torch.load(path, weights_only=True), 'model.safetensors')`";
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";

/// Opens `input` by its content. Its `name` and the `hints` settle only what that cannot.
pub(crate) fn open(
    backend: &dyn Backend,
    input: Input<'static>,
    name: Name,
    hints: &Hints,
) -> Result<Opened> {
    let input = decompressed(input)?;
    let (head, named) = (input.head(0, 64)?, hints.format.or(name.format));
    if head.as_slice().starts_with(LFS_POINTER) {
        return Err(unsupported("it is a Git LFS pointer, and not the data: run `git lfs pull`"));
    }
    let format = match (Format::signed(head.as_slice()), named) {
        // These have no signature, and their numbers can spell another's.
        (signed, Some(named)) if named.is_vecs() && signed != Some(Format::Tsr) => named,
        (Some(signed), _) => signed,
        (None, _) if input.len() == 0 && named != Some(Format::JsonLines) => {
            return Err(corrupt("the file is empty"));
        }
        (None, _) if matches!(head.as_slice(), [0x80, 2..=5, ..]) => {
            return Err(unsupported(PICKLE));
        }
        (None, _) => {
            let text = open_text(backend, input, Name { format: named, ..name }, hints)?;
            return text.ok_or_else(|| unknown(head.as_slice(), named));
        }
    };
    let source: Arc<dyn Source> = match format {
        Format::Tsr => Arc::new(super::tsr::TsrSource::open(input)?),
        #[cfg(feature = "numpy")]
        Format::Npy => Arc::new(super::numpy::npy::open(input)?),
        #[cfg(feature = "numpy")]
        Format::Npz => Arc::new(super::numpy::npz::open(input)?),
        #[cfg(feature = "safetensors")]
        Format::Safetensors => Arc::new(super::safetensors::open(input)?),
        #[cfg(feature = "arrow")]
        Format::Arrow | Format::ArrowStream => {
            Arc::new(super::arrow::ipc::open(input, format == Format::ArrowStream)?)
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => Arc::new(super::arrow::parquet::open(input)?),
        #[cfg(feature = "vectors")]
        vecs if vecs.is_vecs() => Arc::new(super::vectors::vecs::open(input, vecs)?),
        _ => return Err(not_built(format)),
    };
    Ok((format, source))
}

#[cfg(any(feature = "json", feature = "csv", feature = "vectors"))]
use super::text::open as open_text;

#[cfg(not(any(feature = "json", feature = "csv", feature = "vectors")))]
fn open_text(_: &dyn Backend, _: Input<'_>, _: Name, _: &Hints) -> Result<Option<Opened>> {
    Ok(None)
}

fn unknown(head: &[u8], named: Option<Format>) -> Error {
    let off = [
        (Format::Json, cfg!(feature = "json")),
        (Format::Csv, cfg!(feature = "csv")),
        (Format::WordVectors, cfg!(feature = "vectors")),
    ];
    let mut off = off.into_iter().filter(|(_, is_built)| !is_built).map(|(format, _)| format);
    let likely = named.or(matches!(head, [b'[' | b'{', ..]).then_some(Format::Json));
    if let Some(likely) =
        likely.filter(|likely| off.clone().any(|off| off.feature() == likely.feature()))
    {
        return not_built(likely);
    }
    let features = off.next().map_or("", |_| "; text needs the `json`, `csv` or `vectors` feature");
    corrupt(format_args!(
        "the file starts with `{}`, unlike .tsr, NumPy, safetensors, Arrow, Parquet, JSON, a table \
         or word vectors: it is damaged, or in another format{features}",
        head[..head.len().min(16)].escape_ascii()
    ))
}
