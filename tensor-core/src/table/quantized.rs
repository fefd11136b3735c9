//! Tables quantized row by row to 8 or 4 bits, in PyTorch's layouts.

use super::codes::{Int4Codec, Int8Codec};
use super::format::RowCodec;
use super::partition::Partition;
use super::sharded::Sharded;
use crate::base::error::{Error, ErrorKind, Result, ensure, operation};
use crate::dense::argument::AsView;
use crate::dense::tensor::Tensor;
use crate::exec::backend::Backend;
use crate::exec::parallel::Parallel;
use crate::exec::work::{self, Parts};
use crate::memory::rows::{Rows, RowsMut};
use crate::vectorize;

/// Lists the tables, which differ in their docs and their codec.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident: $codec:ty, $label:literal, $packed:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            packed: Sharded<u8>,
            shape: [usize; 2],
        }

        impl $name {
            /// Quantizes a matrix into a table of one shard.
            ///
            /// # Errors
            ///
            /// If `table` is not of rank 2, or the layout cannot hold a row. The error names the row.
            #[expect(clippy::disallowed_methods)]
            pub fn quantize(table: impl AsView<f32>) -> Result<Self> {
                Self::quantize_on(&Parallel::new(), table)
            }

            /// [`quantize`](Self::quantize) on a given backend.
            ///
            /// # Errors
            ///
            /// As for [`quantize`](Self::quantize).
            pub fn quantize_on(backend: &dyn Backend, table: impl AsView<f32>) -> Result<Self> {
                operation("quantize", || {
                    let table = table.as_view();
                    ensure(table.rank() == 2, ErrorKind::Shape, || {
                        format!("the table has shape {:?}, but must be a matrix", table.shape())
                    })?;
                    Self::encode(backend, table.packed(backend, 1)?.rows())
                })
            }

            fn encode(backend: &dyn Backend, rows: Rows<'_, f32>) -> Result<Self> {
                Self::from_packed(encode_rows::<$codec>(backend, rows, &|row| row)?)
            }

            #[doc = concat!("Takes rows that are already quantized, as a matrix of shape `", $packed, "`.")]
            ///
            /// # Errors
            ///
            /// If `packed` is not a matrix, or has no room for a scale and a bias.
            pub fn from_packed(packed: Tensor<u8>) -> Result<Self> {
                operation("from_packed", || {
                    Self::from_packed_shards(Sharded::from_shards([packed], Partition::Mod)?)
                })
            }

            /// [`from_packed`](Self::from_packed) for rows that are spread over shards.
            ///
            /// # Errors
            ///
            /// As for [`from_packed`](Self::from_packed).
            pub fn from_packed_shards(packed: Sharded<u8>) -> Result<Self> {
                let shape = match *packed.shape() {
                    [rows, stored] => <$codec>::FORMAT.width(stored).map(|width| [rows, width]),
                    _ => None,
                };
                let shape = shape.ok_or_else(|| {
                    let (due, given) = ($packed, packed.shape());
                    let message = format!("packed {} rows have shape {due}, not {given:?}", $label);
                    Error::new(ErrorKind::Shape, message).during("from_packed_shards")
                })?;
                Ok(Self { shape, packed })
            }

            /// Copies the table into another number of shards, or another partition.
            ///
            /// # Errors
            ///
            /// If `shards` is 0, or the copy cannot be allocated.
            #[expect(clippy::disallowed_methods)]
            pub fn reshard(&self, shards: usize, partition: Partition) -> Result<Self> {
                self.reshard_on(&Parallel::new(), shards, partition)
            }

            /// [`reshard`](Self::reshard) on a given backend.
            ///
            /// # Errors
            ///
            /// As for [`reshard`](Self::reshard).
            pub fn reshard_on(
                &self,
                backend: &dyn Backend,
                shards: usize,
                partition: Partition,
            ) -> Result<Self> {
                let packed = self.packed.reshard_on(backend, shards, partition)?;
                Ok(Self { packed, shape: self.shape })
            }

            /// The number of rows, and of values in each.
            pub fn shape(&self) -> &[usize] {
                &self.shape
            }

            /// The rows as they are stored.
            pub fn packed(&self) -> &Sharded<u8> {
                &self.packed
            }

            /// Decodes the whole table.
            ///
            /// # Errors
            ///
            /// If the result cannot be allocated.
            #[expect(clippy::disallowed_methods)]
            pub fn dequantize(&self) -> Result<Tensor<f32>> {
                self.dequantize_on(&Parallel::new())
            }

            /// [`dequantize`](Self::dequantize) on a given backend.
            ///
            /// # Errors
            ///
            /// As for [`dequantize`](Self::dequantize).
            pub fn dequantize_on(&self, backend: &dyn Backend) -> Result<Tensor<f32>> {
                operation("dequantize", || decode_rows::<$codec>(backend, &self.packed, self.shape))
            }
        }
    )*};
}

tables! {
    /// An `f32` table stored at about a byte per value. Lookup, pooling and search decode it as they go.
    ///
    /// Each row is laid out as by PyTorch's `embedding_bag_byte_prepack`, so its tables load as they are:
    ///
    /// ```text
    /// | width codes, u8 | scale, f32 | bias, f32 |     little-endian, no padding
    /// ```
    ///
    /// A value is `fma(code, scale, bias)`. It lies within `scale / 2 + 1e-8 + 2^-22 * max|x|` of the
    /// original, where the maximum is over its row. A row's range must be finite.
    ///
    /// ```
    /// use tensor_core::{Int8Table, Partition, Tensor, tensor};
    ///
    /// let table = Int8Table::quantize(tensor![[-1.0, 0.0, 1.55]])?;
    /// assert_eq!(table.packed().row(0)?[..3], [0, 100, 255]);
    /// assert!(table.dequantize()?[[0, 1]].abs() < 0.005);
    /// assert_eq!(table.reshard(2, Partition::Mod)?.dequantize()?, table.dequantize()?);
    ///
    /// let (codes, scale, bias) = ([0, 4], 0.5f32, -1.0f32);
    /// let row = [&codes[..], &scale.to_le_bytes(), &bias.to_le_bytes()].concat();
    /// let table = Int8Table::from_packed(Tensor::from_vec(row, [1, 10])?)?;
    /// assert_eq!(table.dequantize()?, [[-1.0, 1.0]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    Int8Table: Int8Codec, "int8", "[rows, width + 8]";

    /// An `f32` table stored at about half a byte per value. Lookup, pooling and search decode it as
    /// they go.
    ///
    /// Each row is laid out as by PyTorch's `embedding_bag_4bit_prepack`, so its tables load as they are:
    ///
    /// ```text
    /// | width / 2 bytes, even columns in the low nibble | scale, f16 | bias, f16 |     little-endian
    /// ```
    ///
    /// A value is `code * scale + bias`. The bias is the row's least value, and the scale a fifteenth
    /// of what the greatest is above the bias, both rounded to `f16`. So the width must be even, and
    /// those two within ±65,504.
    ///
    /// ```
    /// use tensor_core::{Int4Table, tensor};
    ///
    /// let table = Int4Table::quantize(tensor![[-1.0, 0.0, 1.55, 2.0]])?;
    /// assert_eq!(table.packed().row(0)?, [0x50, 0xfd, 0x66, 0x32, 0x00, 0xbc]);
    /// assert!((table.dequantize()?[[0, 2]] - 1.55).abs() < 0.1);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    Int4Table: Int4Codec, "int4", "[rows, width / 2 + 4]";
}

/// The rows of a matrix as `C` stores them. An error names a row by its `id`.
#[doc(hidden)]
pub fn encode_rows<C: RowCodec>(
    backend: &dyn Backend,
    rows: Rows<'_, C::Value>,
    id: &(dyn Fn(usize) -> usize + Sync),
) -> Result<Tensor<C::Stored>> {
    ensure(rows.width().is_multiple_of(C::FORMAT.packing()), ErrorKind::Shape, || {
        format!("the rows have {} values, but int4 needs an even width", rows.width())
    })?;
    let (count, width) = (rows.count(), C::FORMAT.stored_width(rows.width()));
    Tensor::build(&[count, width], |out| {
        let parts =
            Parts::even(backend, count, rows.width().saturating_add(width).saturating_mul(8));
        work::try_run(backend, &parts, RowsMut::new(out, count, width), |own, mut out| {
            vectorize!(@256 _simd => {
                for (row, out) in own.clone().zip(out.iter_mut()) {
                    C::encode(id(row), rows.row(row), out)?;
                }
                Ok(())
            })
        })
    })
}

fn decode_rows<C: RowCodec>(
    backend: &dyn Backend,
    table: &Sharded<C::Stored>,
    [count, width]: [usize; 2],
) -> Result<Tensor<f32>> {
    let (locator, shards) = (table.locator(), table.shards());
    Tensor::build(&[count, width], |out| {
        let parts = Parts::even(backend, count, width.saturating_mul(5));
        work::run(backend, &parts, RowsMut::new(out, count, width), |ids, mut out| {
            vectorize!(simd => for (id, out) in ids.zip(out.iter_mut()) {
                let at = locator.locate(id);
                C::decode_row(simd, shards[at.shard].as_rows().row(at.row), out);
            });
        });
        Ok(())
    })
}
