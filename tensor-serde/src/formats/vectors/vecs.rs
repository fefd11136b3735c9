//! `.fvecs`, `.ivecs` and `.bvecs`: each row is its length as an `i32`, and then its elements.

use tensor_core::kernel::work::blocks;
use tensor_core::kernel::{ensure, join_shapes};
use tensor_core::{Backend, DType, ErrorKind, Result};

use crate::data::{Array, DEFAULT_NAME, Entry, fill_in_order};
use crate::formats::catalog::Catalog;
use crate::formats::format::Format;
use crate::formats::source::{Source, Span, Tensors};
use crate::io::Input;

const LENGTH: usize = size_of::<i32>();
/// How much a task reads: little enough to be still in the core's cache when it is copied.
const STEP: usize = 256 << 10;

struct Vecs {
    input: Input<'static>,
    catalog: Catalog,
}

pub fn open(input: Input<'static>, format: Format) -> Result<impl Source> {
    let dtype = match format {
        Format::Fvecs => DType::F32,
        Format::Ivecs => DType::I32,
        _ => DType::U8,
    };
    let (width, len) = (i32::from_le_bytes(input.array_at(0)?), input.len());
    let stride = LENGTH as u64 + u64::from(width.unsigned_abs()) * dtype.size() as u64;
    ensure(width > 0 && len.is_multiple_of(stride), ErrorKind::Corrupt, || {
        format!("{len} bytes are not rows of {width} {dtype}: the file is truncated or damaged")
    })?;
    let mut catalog = Catalog::default();
    catalog.add(Entry::new(DEFAULT_NAME, dtype, &[(len / stride) as usize, width as usize], 0));
    Ok(Vecs { input, catalog })
}

impl Tensors for Vecs {
    fn listing(&self) -> &Catalog {
        &self.catalog
    }

    fn rows(&self, backend: &dyn Backend, _: usize, span: &Span) -> Result<Array> {
        let entry = &self.catalog.entries()[0];
        let (size, width) = (entry.item_bytes(), entry.inner[0] as i32);
        let stride = LENGTH + size;
        let steps =
            blocks(span.rows.clone(), STEP.div_ceil(stride)).map(|rows| (rows.len() * size, rows));
        Array::build(entry.dtype, &join_shapes(&[&[span.rows.len()], &entry.inner]), |out| {
            let filled = fill_in_order(backend, out, steps, |rows, out| {
                let stored = self
                    .input
                    .bytes_at(rows.start as u64 * stride as u64, (rows.len() * stride) as u64)?;
                for ((row, stored), out) in
                    rows.zip(stored.as_slice().chunks(stride)).zip(out.chunks_mut(size))
                {
                    ensure(stored[..LENGTH] == width.to_le_bytes(), ErrorKind::Corrupt, || {
                        format!("row {row} does not have the first row's {width} elements")
                    })?;
                    out.copy_from_slice(&stored[LENGTH..]);
                }
                Ok(())
            });
            filled.map(drop)
        })
    }

    fn size(&self, _: usize, span: &Span) -> u64 {
        span.rows.len() as u64 * self.catalog.entries()[0].item_bytes() as u64
    }
}
