use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tensor_core::kernel::work;
use tensor_core::*;

#[test]
fn a_pool_can_be_reentered_and_survives_a_panic() {
    for threads in [1, 3] {
        let (pool, sum) = (Parallel::with_threads(threads).unwrap(), AtomicUsize::new(0));
        assert!(catch_unwind(AssertUnwindSafe(|| pool.run(9, &|n| assert_ne!(n, 5)))).is_err());
        pool.run(10, &|tens| pool.run(10, &|ones| _ = sum.fetch_add(10 * tens + ones, Relaxed)));
        assert_eq!(sum.into_inner(), 4950);
    }
    assert_eq!(Parallel::with_threads(0).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
#[should_panic = "the backend hid the panic"]
fn a_hidden_panic_is_noticed() {
    struct Hiding;
    impl Backend for Hiding {
        fn threads(&self) -> NonZeroUsize {
            NonZeroUsize::MAX
        }

        fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
            (0..tasks).for_each(|n| _ = catch_unwind(AssertUnwindSafe(|| task(n))));
        }
    }
    work::for_each(&Hiding, 0..4, |n| assert_ne!(n, 2));
}

#[test]
fn public_types_cross_threads() {
    fn check<T: Send + Sync>() {}
    check::<(Tensor<u8>, TensorView<u8>, TensorViewMut<u8>, ViewIter<u8>, AnyTensor, AnySharded)>();
    check::<(Sharded<u8>, Int8Table, Error, Parallel, Sequential)>();
    check::<(DType, ErrorKind, Location, Partition, Selector)>();
}
