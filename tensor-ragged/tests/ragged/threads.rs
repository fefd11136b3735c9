//! No call uses a thread that its backend did not give.

use tensor_core::testing::in_own_process;
use tensor_ragged::*;

#[test]
fn sequential_calls_on_borrowed_rows_leave_the_global_pool_unstarted() {
    in_own_process(|| {
        let (values, splits) = (vec![1u64; 1 << 20], [0, 1, 1 << 20]);
        let (rows, on) = (RaggedView::from_row_splits(&values, &splits).unwrap(), &Sequential);
        for selectors in [&s![1..][..], &s![1], &s![1, 2..], &s![.., 1..]] {
            RaggedSlice::new(selectors).run(on, &rows).unwrap();
        }
        RaggedTile::new([1, 1]).run(on, &rows).unwrap();
        RaggedConcat::along(0).run(on, &[&rows]).unwrap();
        RaggedGather::new().run_rows(on, &rows, [1]).unwrap();
        RaggedMask::new().run_rows(on, &rows, [false, true]).unwrap();
        Pad::new(0).run(on, &rows).unwrap();
        assert!(rayon::ThreadPoolBuilder::new().build_global().is_ok());
    });
}
