//! What a run can be asked for.

use smallvec::SmallVec;
use tensor_core::{Element, Result};

use super::definition::Signature;
use super::kind::Kind;
use super::node::Node;
use super::plan::Results;

pub(super) type Wanted<'f> = SmallVec<[&'f Signature; 4]>;

/// What [`Session::run`](super::Session::run) computes: a node, a variable, an update, or a
/// reference to, tuple of (up to 8), array of, slice of or `Vec` of any of these. Sealed.
pub trait Fetch: Sealed {
    /// The same structure with a tensor for each node, and `()` for each update.
    type Output;

    #[doc(hidden)]
    fn list<'f>(&'f self, wanted: &mut Wanted<'f>);

    #[doc(hidden)]
    fn collect(&self, results: &Results<'_, '_>) -> Result<Self::Output>;
}

pub trait Sealed {}

impl<T, K> Sealed for Node<T, K> {}

impl<T: Element, K: Kind<T>> Fetch for Node<T, K> {
    type Output = K::Output;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        wanted.push(&self.signature);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<K::Output> {
        K::fetch(results.value(self.signature.index), results.backend)
            .map_err(|error| self.signature.blame(error))
    }
}

impl<F: Sealed + ?Sized> Sealed for &F {}

impl<F: Fetch + ?Sized> Fetch for &F {
    type Output = F::Output;

    fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
        F::list(self, wanted);
    }

    fn collect(&self, results: &Results<'_, '_>) -> Result<F::Output> {
        F::collect(self, results)
    }
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty => $output:ty),*) => {$(
        impl<F: Sealed, $($generics)*> Sealed for $list {}

        impl<F: Fetch, $($generics)*> Fetch for $list {
            type Output = $output;

            fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
                self.iter().for_each(|fetch| fetch.list(wanted));
            }

            fn collect(&self, results: &Results<'_, '_>) -> Result<$output> {
                let outputs: Result<Vec<_>> = self.iter().map(|fetch| fetch.collect(results)).collect();
                Ok(outputs?.try_into().ok().expect("there is an output for each fetch"))
            }
        }
    )*};
}

lists!([] [F] => Vec<F::Output>, [] Vec<F> => Vec<F::Output>, [const N: usize] [F; N] => [F::Output; N]);

macro_rules! tuples {
    ($(($($F:ident $at:tt),*))*) => {$(
        impl<$($F: Sealed),*> Sealed for ($($F,)*) {}

        impl<$($F: Fetch),*> Fetch for ($($F,)*) {
            type Output = ($($F::Output,)*);

            fn list<'f>(&'f self, wanted: &mut Wanted<'f>) {
                $(self.$at.list(wanted);)*
            }

            fn collect(&self, results: &Results<'_, '_>) -> Result<Self::Output> {
                Ok(($(self.$at.collect(results)?,)*))
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
