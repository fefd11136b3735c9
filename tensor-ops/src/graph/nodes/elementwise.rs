//! Arithmetic, comparisons, casts and maps, dense or ragged.

use tensor_core::kernel::ensure;
use tensor_core::{Element, ErrorKind, Float, Number, Result};

use crate::batch::AsBatch;
use crate::graph::dims::Dims;
use crate::graph::kind::TensorKind;
use crate::graph::node::Node;
use crate::graph::operand::Operand;
use crate::graph::value::Value;
use crate::{Activation, Binary, Cast, Comparison, Map, Select, ZipMap};

/// Each entry ends with the result of its example.
macro_rules! pairwise {
    ($options:ident: $bound:ident => $result:ty; $($(#[$doc:meta])* $name:ident $variant:ident $example:literal,)*) => {
        impl<T: $bound, K: TensorKind> Node<T, K> {$(
            $(#[$doc])*
            ///
            #[doc = concat!(" See [`", stringify!($options), "`]. The result is ragged if either side is.")]
            ///
            /// ```
            /// # use tensor_ops::{graph::*, *};
            /// # let graph = Graph::new();
            #[doc = concat!(" let y = graph.constant([-1, 4, 9]).", stringify!($name), "(4);")]
            /// let session = Session::new(graph, Sequential)?;
            #[doc = concat!(" assert_eq!(session.run(&y, Feed::new())?, ", $example, ");")]
            /// # Ok::<(), Error>(())
            /// ```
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
    add Add "[3, 8, 13]",
    /// `self - other`.
    subtract Subtract "[-5, 0, 5]",
    /// `self * other`.
    multiply Multiply "[-4, 16, 36]",
    /// `self / other`. Integers round down.
    divide Divide "[-1, 1, 2]",
    /// The lesser of each pair.
    minimum Minimum "[-1, 4, 4]",
    /// The greater of each pair.
    maximum Maximum "[4, 4, 9]",
}

pairwise! { Comparison: Element => bool;
    /// Where `self == other`.
    equal Equal "[false, true, false]",
    /// Where `self != other`.
    not_equal NotEqual "[true, false, true]",
    /// Where `self < other`.
    less Less "[true, false, false]",
    /// Where `self <= other`.
    less_equal LessEqual "[true, true, false]",
    /// Where `self > other`.
    greater Greater "[false, false, true]",
    /// Where `self >= other`.
    greater_equal GreaterEqual "[false, true, true]",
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
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let bytes = graph.constant([-1.5, 2.9, 300.0]).cast::<u8>();
    /// assert_eq!(Session::new(graph, Sequential)?.run(&bytes, Feed::new())?, [0, 2, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cast<U: Element>(&self) -> Node<U, K> {
        self.then("cast").dims(Ok(self.dims().clone())).value(|call| {
            let x = K::view::<T>(call.value(0));
            x.like(Cast::<U>::new().run(call.backend, x.as_batch().flat)?).map(Value::owned)
        })
    }

    /// Applies `function` to each element. See [`Map`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let odd = graph.constant(ragged![[1, 2], [3]]).map(|x: i32| x % 2 == 1);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&odd, Feed::new())?, ragged![[true, false], [true]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn map<U: Element>(&self, function: impl Fn(T) -> U + Send + Sync + 'static) -> Node<U, K> {
        let map = Map::new(function);
        self.then("map").dims(Ok(self.dims().clone())).value(move |call| {
            let x = K::view::<T>(call.value(0));
            x.like(map.run(call.backend, x.as_batch().flat)?).map(Value::owned)
        })
    }

    /// Applies `function` to each pair of elements. See [`ZipMap`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let rests = graph.constant([7, -7]).zip_map(3, i32::rem_euclid);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&rests, Feed::new())?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn zip_map<U: Element, B: Operand<T, Kind: TensorKind>>(
        &self,
        other: B,
        function: impl Fn(T, T) -> U + Send + Sync + 'static,
    ) -> Node<U, K::With<B::Kind>> {
        let (map, other) = (ZipMap::new(function), other.into_node(self.graph()));
        self.then("zip_map").input(&other).dims(paired(self.dims(), other.dims())).value(
            move |call| {
                let (a, b) = (call.value(0), call.value(1));
                if const { K::IS_RAGGED || <B::Kind>::IS_RAGGED } {
                    map.run_ragged(call.backend, K::view::<T>(a), <B::Kind>::view::<T>(b))
                        .map(Value::owned)
                } else {
                    map.run(call.backend, a.dense::<T>(), b.dense::<T>()).map(Value::owned)
                }
            },
        )
    }
}

impl<T: Float, K: TensorKind> Node<T, K> {
    /// `max(self, 0)`. See [`Activation`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let y = graph.constant([-1.0, 2.0]).relu();
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&y, Feed::new())?, [0.0, 2.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn relu(&self) -> Self {
        self.activate(Activation::Relu)
    }

    /// `1 / (1 + exp(-self))`. See [`Activation`].
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let y = graph.constant(ragged![[0.0], []]).sigmoid();
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&y, Feed::new())?, ragged![[0.5], []]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sigmoid(&self) -> Self {
        self.activate(Activation::Sigmoid)
    }

    fn activate(&self, function: Activation) -> Self {
        self.then(function.name()).dims(Ok(self.dims().clone())).value(move |call| {
            let x = K::view::<T>(call.value(0));
            x.like(function.run(call.backend, x.as_batch().flat)?).map(Value::owned)
        })
    }
}

impl<K: TensorKind> Node<bool, K> {
    /// `a` where this holds, and `b` elsewhere. See [`Select`]. The result is ragged if any of the three is.
    ///
    /// ```
    /// # use tensor_ops::{graph::*, *};
    /// # let graph = Graph::new();
    /// let x = graph.constant(ragged![[1, 8], [5]]);
    /// let small = x.less(6).select(&x, 0);
    /// let session = Session::new(graph, Sequential)?;
    /// assert_eq!(session.run(&small, Feed::new())?, ragged![[1, 0], [5]]);
    /// # Ok::<(), Error>(())
    /// ```
    #[doc(alias = "where")]
    #[expect(clippy::type_complexity, reason = "an alias would hide the kind from the docs")]
    pub fn select<T: Element, A: Operand<T, Kind: TensorKind>, B: Operand<T, Kind: TensorKind>>(
        &self,
        a: A,
        b: B,
    ) -> Node<T, <K::With<A::Kind> as TensorKind>::With<B::Kind>> {
        let (a, b) = (a.into_node(self.graph()), b.into_node(self.graph()));
        let dims = paired(self.dims(), a.dims()).and_then(|dims| paired(&dims, b.dims()));
        self.then("select").input(&a).input(&b).dims(dims).value(|call| {
            let (flags, a, b) = (call.value(0), call.value(1), call.value(2));
            if const { K::IS_RAGGED || <A::Kind>::IS_RAGGED || <B::Kind>::IS_RAGGED } {
                let (a, b) = (<A::Kind>::view::<T>(a), <B::Kind>::view::<T>(b));
                Select::new()
                    .run_ragged(call.backend, K::view::<bool>(flags), a, b)
                    .map(Value::owned)
            } else {
                Select::new()
                    .run::<T>(call.backend, flags.dense(), a.dense(), b.dense())
                    .map(Value::owned)
            }
        })
    }
}
