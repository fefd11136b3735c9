//! Which files of a folder are its parts, and in which order.

use std::fs;
use std::path::{Path, PathBuf};

use tensor_core::kernel::{ensure, lists};
use tensor_core::{Error, ErrorKind, Result};

use super::manifest::{self, INDEX, STATE};
use crate::formats::format::Format;
use crate::formats::hints::{Name, uncompressed};
use crate::formats::open::PICKLE;
use crate::io::{IoResult, unsupported};

/// More levels of `key=value` folders can only be a loop of links.
const MAX_PARTITION_KEYS: usize = 32;

/// Whether `path` is a folder, or the index of the shards beside it.
pub(crate) fn stands_for_parts(path: &Path) -> bool {
    is_index(path) || path.is_dir()
}

fn is_index(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(INDEX.as_bytes())
}

/// The folder that `path` stands for, and its parts in order, relative to it. There is at least one.
pub fn parts(path: &Path) -> Result<(PathBuf, Vec<PathBuf>)> {
    if !path.is_dir() {
        let files = manifest::files(path)?.filter(|files| !files.is_empty());
        let files = files
            .ok_or_else(|| unsupported("it lists no shard, or the `safetensors` feature is off"))?;
        return Ok((path.parent().unwrap_or(path).into(), files));
    }
    let mut found = Found::default();
    found.scan(path, Path::new(""))?;
    found.files.sort_by_cached_key(|file| natural_order(file));
    let manifests = Vec::from_iter(
        found.files.iter().filter(|file| is_index(file) || *file == Path::new(STATE)),
    );
    ensure(
        manifests.iter().filter(|file| is_index(file)).count() < 2,
        ErrorKind::InvalidArgument,
        || format!("the folder has several models, so open one of {manifests:?}"),
    )?;
    for manifest in manifests {
        let listed =
            manifest::files(&path.join(manifest)).map_err(|e| e.context(manifest.display()))?;
        if let Some(files) = listed.filter(|files| !files.is_empty()) {
            return Ok((path.into(), files));
        }
    }
    Ok((path.into(), found.choose(path)?))
}

/// What is in a folder, and in the partitions below it.
#[derive(Default)]
struct Found {
    files: Vec<PathBuf>,
    other_folders: Vec<PathBuf>,
}

/// What a file's name makes it likely to be.
#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Data(Format),
    /// A `.json` or `.txt` file, which is as often a note on the data.
    Note(Option<Format>),
    /// Such as `part-00000` or `day_3.gz`.
    Bare,
}

impl Sort {
    fn of(file: &Path) -> Option<Self> {
        let (name, plain) = (Name::of(file), uncompressed(file));
        let is_about = ["README", "LICENSE", "LICENCE", "NOTICE"]
            .iter()
            .any(|about| plain.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case(about)));
        Some(match name.format {
            _ if is_about => return None,
            Some(Format::Json) => Self::Note(name.format),
            Some(Format::ArrowStream) => Self::Data(Format::Arrow),
            Some(format) => Self::Data(format),
            None if name.is_txt => Self::Note(None),
            None if plain.extension().is_none() => Self::Bare,
            None => return None,
        })
    }

    fn is_data(self) -> bool {
        matches!(self, Self::Data(_))
    }
}

impl Found {
    fn scan(&mut self, root: &Path, inside: &Path) -> Result<()> {
        for item in fs::read_dir(root.join(inside)).cannot("list the folder")? {
            let name = item.cannot("list the folder")?.file_name();
            let (path, bytes) = (inside.join(&name), name.as_encoded_bytes());
            ensure(bytes != b"_delta_log", ErrorKind::Unsupported, || {
                "it is a Delta table, whose files may hold deleted rows: export it as Parquet"
                    .into()
            })?;
            let (is_folder, is_partition) = (root.join(&path).is_dir(), bytes.contains(&b'='));
            if is_folder && is_partition && bytes[0] != b'.' {
                ensure(path.iter().count() <= MAX_PARTITION_KEYS, ErrorKind::Unsupported, || {
                    format!("partitions nest more than {MAX_PARTITION_KEYS} deep")
                })?;
                self.scan(root, &path)?;
            } else if !matches!(bytes[0], b'.' | b'_') && !bytes.starts_with(b"~$") {
                lists::push(
                    if is_folder { &mut self.other_folders } else { &mut self.files },
                    path,
                )?;
            }
        }
        Ok(())
    }

    /// The files of the one sort that is data.
    fn choose(mut self, root: &Path) -> Result<Vec<PathBuf>> {
        let sorted =
            lists::collect(self.files.iter().filter_map(|file| Some((Sort::of(file)?, file))))?;
        let tiers: [&dyn Fn(Sort) -> bool; 3] =
            [&Sort::is_data, &|sort| sort == Sort::Bare, &|_| true];
        let best = tiers
            .into_iter()
            .find_map(|is_in| Some((is_in, *sorted.iter().find(|(sort, _)| is_in(*sort))?)));
        self.other_folders.sort();
        let is_splits = self.files.iter().any(|file| file == Path::new("dataset_dict.json"));
        let is_pickle = |file: &PathBuf| {
            file.extension().is_some_and(|end| {
                ["pt", "pth", "bin", "ckpt", "pkl"].iter().any(|own| end == *own)
            })
        };
        if let Some(pickle) = self.files.iter().find(|file| is_pickle(file))
            && !sorted.iter().any(|(sort, _)| sort.is_data())
        {
            return Err(unsupported(PICKLE).context(pickle.display()));
        }
        let Some((is_in_tier, (sort, first))) = best.filter(|_| !is_splits) else {
            return Err(Error::new(
                ErrorKind::Missing,
                match self.other_folders.as_slice() {
                    [] => "the folder holds no data file".into(),
                    folders => format!(
                        "the folder holds no data file of its own, so open one of {folders:?}"
                    ),
                },
            ));
        };
        if let Some((_, other)) = sorted.iter().find(|(own, _)| is_in_tier(*own) && *own != sort) {
            let message =
                format!("the folder has files of several formats, such as {first:?} and {other:?}");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        // A model's folder has others, with the weights of other modules.
        for folder in self.other_folders.iter().filter(|_| sort != Sort::Data(Format::Safetensors))
        {
            let mut files = fs::read_dir(root.join(folder)).into_iter().flatten().flatten();
            ensure(
                !files.any(|file| Sort::of(&file.path()) == Some(sort)),
                ErrorKind::InvalidArgument,
                || {
                    format!(
                        "the folder has such files as {first:?} in {folder:?} too, and those would be left out"
                    )
                },
            )?;
        }
        lists::collect(
            sorted.iter().filter(|(own, _)| *own == sort).map(|(_, file)| file.to_path_buf()),
        )
    }
}

/// A key by which `part-2` precedes `part-10`: runs of digits count as numbers.
fn natural_order(path: &Path) -> (Vec<(u8, usize, Vec<u8>)>, PathBuf) {
    let runs = path
        .as_os_str()
        .as_encoded_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    let key = |run: &[u8]| match run[0] {
        b'0'..=b'9' => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (b'0', digits.len(), digits.to_vec())
        }
        other => (other, 0, Vec::new()),
    };
    (runs.map(key).collect(), path.into())
}

/// The keys and values of the `key=value` folders that a part is in, as Hive names them.
pub fn partitions(part: &Path) -> impl Iterator<Item = (String, Option<String>)> {
    let folders = part.parent().into_iter().flat_map(Path::iter);
    folders.filter_map(|folder| {
        let (key, value) = folder.to_str()?.split_once('=')?;
        Some((unescaped(key), (value != "__HIVE_DEFAULT_PARTITION__").then(|| unescaped(value))))
    })
}

/// `text` with each `%2F` and the like as its byte.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.into())
}
