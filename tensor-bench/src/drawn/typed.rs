//! From the types of a workload's tensors to our generic call for them.

/// Evaluates `$body` with `$T` standing for `$dtype`. Each listed type compiles the kernel again.
macro_rules! with_type {
    ($dtype:expr, $T:ident: floats => $body:expr) => {
        with_type!($dtype, $T: [f32, tensor_core::f16, tensor_core::bf16, f64] => $body)
    };
    ($dtype:expr, $T:ident: numbers => $body:expr) => {
        with_type!($dtype, $T: [f32, tensor_core::f16, tensor_core::bf16, f64, i32, i64] => $body)
    };
    ($dtype:expr, $T:ident: indices => $body:expr) => {
        with_type!($dtype, $T: [i32, i64] => $body)
    };
    ($dtype:expr, $T:ident: [$($type:ty),*] => $body:expr) => {
        match $dtype {
            $(dtype if dtype == <$type as tensor_core::Element>::DTYPE => {
                type $T = $type;
                $body
            })*
            other => Err(format!("this operation is not drawn for {other}").into()),
        }
    };
}

/// Evaluates `$body` with `$table` bound to the input `table`: plain, sharded or quantized.
macro_rules! with_table {
    ($inputs:expr, $table:ident: $types:tt => $body:expr) => {{
        use tensor_core::{DType, Int8Table, Partition, Sharded};
        let shards = $inputs.count("shards")?;
        match $inputs.any("table")?.dtype() {
            DType::U8 => {
                let whole = Int8Table::from_packed($inputs.tensor("table")?)?;
                let $table = if shards == 1 { whole } else { whole.reshard(shards, Partition::Mod)? };
                $body
            }
            dtype => with_type!(dtype, T: $types => if shards == 1 {
                let $table = $inputs.tensor::<T>("table")?;
                $body
            } else {
                let $table = Sharded::split($inputs.tensor::<T>("table")?, shards, Partition::Mod)?;
                $body
            }),
        }
    }};
}

pub(super) use {with_table, with_type};
