//! A tensor as it crosses the pipe.

use bytemuck::Pod;
use serde_json::{Value, json};

const CACHE_LINE: usize = 64;

/// Elements that start on a cache line, as the library's do.
pub struct Array {
    pub dtype: String,
    pub shape: Vec<usize>,
    block: Vec<u8>,
}

impl Array {
    pub fn zeros(dtype: &str, shape: &[usize]) -> Self {
        let mut array = Self { dtype: dtype.into(), shape: Vec::new(), block: Vec::new() };
        array.resize(shape);
        array
    }

    pub fn copy(&self) -> Self {
        let mut copy = Self::zeros(&self.dtype, &self.shape);
        copy.bytes_mut().copy_from_slice(self.bytes());
        copy
    }

    /// Takes a new shape, with elements that are left over from the last if they fit.
    pub fn resize(&mut self, shape: &[usize]) {
        shape.clone_into(&mut self.shape);
        let needed = self.len() * self.element_size() + CACHE_LINE;
        if self.block.len() < needed {
            self.block = vec![0; needed];
        }
    }

    /// Takes another length on the first axis.
    pub fn resize_rows(&mut self, rows: usize) {
        self.resize(&[&[rows], &self.shape[1..]].concat());
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements that the axes from `axis` on hold together.
    pub fn len_from(&self, axis: usize) -> usize {
        self.shape[axis..].iter().product()
    }

    pub fn element_size(&self) -> usize {
        match &*self.dtype {
            "bool" | "u8" => 1,
            "f16" | "bf16" => 2,
            "f32" | "i32" => 4,
            _ => 8,
        }
    }

    pub fn layout(&self) -> Value {
        json!({"dtype": self.dtype, "shape": self.shape})
    }

    fn place(&self) -> std::ops::Range<usize> {
        let start = self.block.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        start..start + self.len() * self.element_size()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.block[self.place()]
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let place = self.place();
        &mut self.block[place]
    }

    pub fn get<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }

    pub fn get_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}
