//! Arithmetic, comparisons, casts and maps, dense or ragged.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Number, Result};

use crate::batch::AsBatch;
use crate::graph::dims::Dims;
use crate::graph::kind::TensorKind;
use crate::graph::node::Node;
use crate::graph::operand::Operand;
use crate::graph::value::Value;
use crate::{Binary, Cast, Comparison, Map};

macro_rules! pairwise {
    ($options:ident: $bound:ident => $result:ty; $($(#[$doc:meta])* $name:ident $variant:ident,)*) => {
        impl<T: $bound, K: TensorKind> Node<T, K> {$(
            $(#[$doc])*
            #[doc = concat!("\n\nSee [`", stringify!($options), "`]. The result is ragged if either side is.")]
            pub fn $name<B: Operand<T, Kind: TensorKind>>(&self, other: B) -> Node<$result, K::With<B::Kind>> {
                fn build<T: $bound, A: TensorKind, B: TensorKind>(
                    a: &Node<T, A>,
                    b: &Node<T, B>,
                ) -> Node<$result, A::With<B>> {
                    a.then(stringify!($name)).input(b).dims(paired(a.dims(), b.dims())).value(|call| {
                        let (op, a, b) = ($options::$variant, call.value(0), call.value(1));
                        if const { A::IS_RAGGED || B::IS_RAGGED } {
                            op.run_ragged::<T>(call.backend, A::view(a), B::view(b)).map(Value::owned)
                        } else {
                            op.run::<T>(call.backend, a.dense(), b.dense()).map(Value::owned)
                        }
                    })
                }
                build(self, &other.into_node(self.graph()))
            }
        )*}
    };
}

pairwise! { Binary: Number => T;
    /// `self + other`.
    add Add,
    /// `self - other`.
    subtract Subtract,
    /// `self * other`.
    multiply Multiply,
    /// `self / other`. Integers round down.
    divide Divide,
    /// The lesser of each pair.
    minimum Minimum,
    /// The greater of each pair.
    maximum Maximum,
}

pairwise! { Comparison: Element => bool;
    /// Where `self == other`.
    equal Equal,
    /// Where `self != other`.
    not_equal NotEqual,
    /// Where `self < other`.
    less Less,
    /// Where `self <= other`.
    less_equal LessEqual,
    /// Where `self > other`.
    greater Greater,
    /// Where `self >= other`.
    greater_equal GreaterEqual,
}

/// The shape of an elementwise result. The side with more ragged axes gives it its rows.
fn paired(a: &Dims, b: &Dims) -> Result<Dims> {
    let (frame, other) = if a.ragged_rank() >= b.ragged_rank() { (a, b) } else { (b, a) };
    let ragged_rank = frame.ragged_rank();
    let mut dims = a.broadcast(b)?.ragged(ragged_rank);
    if ragged_rank > 0 && dims.rank().is_some() {
        let fits = dims.rank() == frame.rank()
            && (other.ragged_rank() == 0 || other.rank() == frame.rank())
            && dims.check().is_ok();
        ensure(fits, ErrorKind::Shape, || format!("shapes {a} and {b} do not broadcast"))?;
        dims = dims.edit(|axes| {
            axes[0] = frame.dim(0).or(axes[0]);
            Ok(())
        })?;
    }
    Ok(dims)
}

impl<T: Element, K: TensorKind> Node<T, K> {
    /// Converts each element as Rust's `as` does. See [`Cast`].
    pub fn cast<U: Element>(&self) -> Node<U, K> {
        self.then("cast").dims(Ok(self.dims().clone())).value(|call| {
            let x = K::view::<T>(call.value(0));
            x.like(Cast::<U>::new().run(call.backend, x.as_batch().flat)?).map(Value::owned)
        })
    }

    /// Applies `function` to each element. See [`Map`].
    pub fn map<U: Element>(&self, function: impl Fn(T) -> U + Send + Sync + 'static) -> Node<U, K> {
        let map = Map::new(function);
        self.then("map").dims(Ok(self.dims().clone())).value(move |call| {
            let x = K::view::<T>(call.value(0));
            x.like(map.run(call.backend, x.as_batch().flat)?).map(Value::owned)
        })
    }
}
