//! The values that one run gives its placeholders.

use std::fmt;

use smallvec::SmallVec;
use tensor_core::{AsView, Element};
use tensor_ragged::AsRagged;

use super::definition::Signature;
use super::kind::{Dense, Ragged};
use super::lent::{AnyLent, Lent};
use super::node::Node;

/// Values for placeholders, given by handle or by name. They are read where they lie, whatever
/// their layout, and never cast.
///
/// ```
/// use tensor_ops::graph::{Feed, Graph, Session};
/// use tensor_ops::{Sequential, tensor};
///
/// let graph = Graph::new();
/// let a = graph.placeholder::<f32>("a", [2]);
/// let product = &a * graph.placeholder::<f32>("b", [2]);
/// let session = Session::new(graph, Sequential)?;
///
/// let mine = vec![1.0f32, 2.0];
/// let feed = Feed::new().with(&a, [2.0, 1.0]).with("b", &mine);
/// assert_eq!(session.run(&product, feed)?, tensor![2.0, 2.0]);
/// # Ok::<(), tensor_ops::Error>(())
/// ```
#[doc(alias = "feed_dict")]
#[derive(Default)]
#[must_use]
pub struct Feed<'a> {
    pub(super) entries: SmallVec<[(Target<'a>, Box<dyn Lend + 'a>); 4]>,
}

impl<'a> Feed<'a> {
    /// No values.
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the value of a placeholder, which is given as `&node` or by its name.
    ///
    /// A handle fixes the value's type when the program is compiled. With a name, the run checks
    /// it, and a bare literal is an `i32` or an `f64`.
    #[inline]
    pub fn with<T: Element, K>(
        mut self,
        placeholder: impl FeedKey<'a, T, K>,
        value: impl FeedValue<T, K> + 'a,
    ) -> Self {
        let held = Held { value, lend: FeedValue::lend };
        self.entries.push((placeholder.target(), Box::new(held)));
        self
    }
}

impl<'a> AsRef<Feed<'a>> for Feed<'a> {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl fmt::Debug for Feed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries.iter().map(|(target, value)| match target {
            Target::Node(node) => (node.name.as_str(), value.lend().dims()),
            Target::Name(name) => (*name, value.lend().dims()),
        });
        f.debug_map().entries(entries).finish()
    }
}

pub enum Target<'a> {
    Node(&'a Signature),
    Name(&'a str),
}

/// What picks a placeholder: a reference to its node, or its name. Sealed.
pub trait FeedKey<'a, T, K>: sealed::Key {
    #[doc(hidden)]
    fn target(self) -> Target<'a>;
}

/// What a placeholder can be fed: any [`AsView`] if it is dense, and any [`AsRagged`] if it is
/// ragged. Sealed.
pub trait FeedValue<T, K>: sealed::Value<T, K> + Send + Sync {
    #[doc(hidden)]
    fn lend(&self) -> AnyLent<'_>;
}

mod sealed {
    pub trait Key {}
    pub trait Value<T, K> {}
}

impl<T, K> sealed::Key for &Node<T, K> {}
impl sealed::Key for &str {}
impl sealed::Key for &String {}

impl<'a, T, K> FeedKey<'a, T, K> for &'a Node<T, K> {
    fn target(self) -> Target<'a> {
        Target::Node(&self.signature)
    }
}

impl<'a, T, K> FeedKey<'a, T, K> for &'a str {
    fn target(self) -> Target<'a> {
        Target::Name(self)
    }
}

impl<'a, T, K> FeedKey<'a, T, K> for &'a String {
    fn target(self) -> Target<'a> {
        Target::Name(self)
    }
}

impl<T: Element, A: AsView<T>> sealed::Value<T, Dense> for A {}
impl<T: Element, A: AsRagged<T>> sealed::Value<T, Ragged> for A {}

impl<T: Element, A: AsView<T> + Send + Sync> FeedValue<T, Dense> for A {
    fn lend(&self) -> AnyLent<'_> {
        AnyLent::new(Lent::Dense(self.as_view()))
    }
}

impl<T: Element, A: AsRagged<T> + Send + Sync> FeedValue<T, Ragged> for A {
    fn lend(&self) -> AnyLent<'_> {
        AnyLent::new(Lent::Ragged(self.as_ragged()))
    }
}

/// A [`FeedValue`] of any type and kind.
pub(super) trait Lend: Send + Sync {
    fn lend(&self) -> AnyLent<'_>;
}

struct Held<V> {
    value: V,
    lend: fn(&V) -> AnyLent<'_>,
}

impl<V: Send + Sync> Lend for Held<V> {
    fn lend(&self) -> AnyLent<'_> {
        (self.lend)(&self.value)
    }
}
