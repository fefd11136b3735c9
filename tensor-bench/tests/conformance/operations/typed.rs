//! From the element types that a case names to a generic function's instance for them.

use crate::array::Array;
use crate::fault::Result;

pub type Outputs = Result<Vec<Array>>;

pub fn one(output: impl Into<Array>) -> Outputs {
    Ok(vec![output.into()])
}

pub fn two(first: impl Into<Array>, second: impl Into<Array>) -> Outputs {
    Ok(vec![first.into(), second.into()])
}

/// Evaluates `$body` with `$T` standing for `$dtype`, which must be one of the named family.
macro_rules! with_type {
    ($dtype:expr, $T:ident: elements => $body:expr) => {
        $crate::operations::typed::with_type!(
            $dtype, $T: [bool, u8, i32, i64, tensor_ops::f16, tensor_ops::bf16, f32, f64] => $body
        )
    };
    ($dtype:expr, $T:ident: numbers => $body:expr) => {
        $crate::operations::typed::with_type!(
            $dtype, $T: [u8, i32, i64, tensor_ops::f16, tensor_ops::bf16, f32, f64] => $body
        )
    };
    ($dtype:expr, $T:ident: floats => $body:expr) => {
        $crate::operations::typed::with_type!($dtype, $T: [tensor_ops::f16, tensor_ops::bf16, f32, f64] => $body)
    };
    ($dtype:expr, $T:ident: indices => $body:expr) => {
        $crate::operations::typed::with_type!($dtype, $T: [i32, i64] => $body)
    };
    ($dtype:expr, $T:ident: [$($type:ty),*] => $body:expr) => {
        match $dtype {
            $(dtype if dtype == <$type as tensor_ops::Element>::DTYPE => {
                type $T = $type;
                $body
            })*
            other => $crate::fault::unreadable(format!("the operation does not take {other}")),
        }
    };
}

/// A generic function as an `Operation`. Each type parameter is that of the named argument.
macro_rules! typed {
    ($module:ident::$function:ident, $name:literal: $family:ident) => {
        |backend, args| {
            typed::with_type!(args.dtype($name)?, T: $family => {
                $module::$function::<T>(backend, args)
            })
        }
    };
    ($module:ident::$function:ident, $name:literal: $family:ident, $index:literal: indices) => {
        |backend, args| {
            typed::with_type!(args.dtype($name)?, T: $family => {
                typed::with_type!(args.dtype($index)?, I: indices => {
                    $module::$function::<T, I>(backend, args)
                })
            })
        }
    };
}

pub(super) use {typed, with_type};
