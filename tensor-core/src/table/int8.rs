//! Tables quantized row by row to 8 bits, in PyTorch's layout.

use super::format::{Int8Codec, RowCodec, RowFormat};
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

/// An `f32` table stored at about a byte per value. Lookup, pooling and search decode it as they go.
///
/// Each row is laid out as by PyTorch's `embedding_bag_byte_prepack`, so its tables load as they are:
///
/// ```text
/// | width codes, u8 | scale, f32 | bias, f32 |     little-endian, no padding
/// ```
///
/// A value is `fma(code, scale, bias)`. It lies within `scale / 2 + 1e-8 + 2^-22 * max|x|` of the
/// original, where the maximum is over its row.
///
/// ```
/// use tensor_core::{Int8Table, tensor};
///
/// let table = Int8Table::quantize(tensor![[-1.0, 0.0, 1.55]])?;
/// assert_eq!(table.packed().row(0)?[..3], [0, 100, 255]);
/// assert!(table.dequantize()?[[0, 1]].abs() < 0.005);
/// # Ok::<(), tensor_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Int8Table {
    packed: Sharded<u8>,
    shape: [usize; 2],
}

impl Int8Table {
    /// Quantizes a matrix into a table of one shard.
    ///
    /// # Errors
    ///
    /// If `table` is not of rank 2, or a row's range is not finite. The error names the row.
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
            Self::from_packed(encode::<Int8Codec>(backend, table.packed(backend, 1)?.rows())?)
        })
    }

    /// Takes rows that are already quantized, as a matrix of shape `[rows, width + 8]`.
    ///
    /// ```
    /// use tensor_core::{Int8Table, Tensor};
    ///
    /// let (codes, scale, bias) = ([0, 4], 0.5f32, -1.0f32);
    /// let row = [&codes[..], &scale.to_le_bytes(), &bias.to_le_bytes()].concat();
    /// let table = Int8Table::from_packed(Tensor::from_vec(row, [1, 10])?)?;
    /// assert_eq!(table.dequantize()?, [[-1.0, 1.0]]);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `packed` is not a matrix of at least 8 columns.
    pub fn from_packed(packed: Tensor<u8>) -> Result<Self> {
        operation("from_packed", || {
            Self::from_packed_shards(Sharded::from_shards([packed], Partition::Mod)?)
        })
    }

    /// [`from_packed`](Self::from_packed) for rows that are spread over shards.
    ///
    /// # Errors
    ///
    /// If `packed` is not a matrix of at least 8 columns.
    pub fn from_packed_shards(packed: Sharded<u8>) -> Result<Self> {
        let shape = match *packed.shape() {
            [rows, stored] => RowFormat::Int8.width(stored).map(|width| [rows, width]),
            _ => None,
        };
        let shape = shape.ok_or_else(|| {
            let given = packed.shape();
            let message = format!("packed int8 rows have shape [rows, width + 8], not {given:?}");
            Error::new(ErrorKind::Shape, message).during("from_packed_shards")
        })?;
        Ok(Self { shape, packed })
    }

    /// Copies the table into another number of shards, or another partition.
    ///
    /// ```
    /// use tensor_core::{Int8Table, Partition, tensor};
    ///
    /// let table = Int8Table::quantize(tensor![[0.0, 1.0], [2.0, 4.0], [-3.0, 3.0]])?;
    /// let halves = table.reshard(2, Partition::Mod)?;
    /// assert_eq!(halves.packed().shards().len(), 2);
    /// assert_eq!(halves.dequantize()?, table.dequantize()?);
    /// # Ok::<(), tensor_core::Error>(())
    /// ```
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
        Ok(Self { packed: self.packed.reshard_on(backend, shards, partition)?, shape: self.shape })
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
        let [count, width] = self.shape;
        let (locator, shards) = (self.packed.locator(), self.packed.shards());
        let decode = |out: &mut [f32]| {
            let parts = Parts::even(backend, count, width.saturating_mul(5));
            work::run(backend, &parts, RowsMut::new(out, count, width), |ids, mut out| {
                vectorize!(simd => for (id, out) in ids.zip(out.iter_mut()) {
                    let at = locator.locate(id);
                    Int8Codec::decode_row(simd, shards[at.shard].as_rows().row(at.row), out);
                });
            });
            Ok(())
        };
        operation("dequantize", || Tensor::build(&self.shape, decode))
    }
}

/// The rows of a matrix as `C` stores them.
fn encode<C: RowCodec>(backend: &dyn Backend, rows: Rows<'_, f32>) -> Result<Tensor<C::Stored>> {
    let (count, width) = (rows.count(), C::FORMAT.stored_width(rows.width()));
    Tensor::build(&[count, width], |out| {
        let parts = Parts::even(backend, count, width.saturating_mul(work::SCALAR_STEP));
        work::try_run(backend, &parts, RowsMut::new(out, count, width), |ids, mut out| {
            vectorize!({
                for (id, out) in ids.zip(out.iter_mut()) {
                    C::encode(id, rows.row(id), out)?;
                }
                Ok(())
            })
        })
    })
}
