//! A text file as its lines.

use std::path::Path;

use tensor_ops::{Backend, Result, StringTensor};
use tensor_serde::{Format, Open};

/// Those that are not empty. They may end in LF, CRLF or CR.
pub fn read(backend: &dyn Backend, path: &Path) -> Result<StringTensor> {
    let whole = Open::new().format(Format::Csv).separator(b'\n').quotes(false).skip_lines(0);
    whole.column_names(["line"]).run(backend, path)?.get("line")
}
