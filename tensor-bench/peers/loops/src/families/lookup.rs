//! Rows of one unsharded table.

use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_rows, row};
use crate::value::{INT8_TRAILER, Id, decode, with_type};

pub fn form(job: &Job) -> Form<'_> {
    with_type!(job["ids"], I: ids => lookup::<I>(&job["table"], job["ids"].get()))
}

fn lookup<'a, I: Id>(table: &'a Array, ids: &'a [I]) -> Form<'a> {
    let (stride, bytes) = (table.shape[1] * table.element_size(), table.bytes());
    if table.dtype == "u8" {
        let width = stride - INT8_TRAILER;
        return Form::new("decode", [Array::zeros("f32", &[ids.len(), width])], move |[out]| {
            for_rows(out.get_mut::<f32>(), width, &|rows, out| {
                for (out, id) in out.chunks_exact_mut(width).zip(&ids[rows]) {
                    out.iter_mut()
                        .zip(decode(row(bytes, id.at(), stride)))
                        .for_each(|(o, x)| *o = x);
                }
            });
        });
    }
    Form::new("copy", [Array::zeros(&table.dtype, &[ids.len(), table.shape[1]])], move |[out]| {
        for_rows(out.bytes_mut(), stride, &|rows, out| {
            for (out, id) in out.chunks_exact_mut(stride).zip(&ids[rows]) {
                out.copy_from_slice(row(bytes, id.at(), stride));
            }
        });
    })
}
