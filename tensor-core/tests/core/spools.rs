//! An output comes out the same whether it is written in place or past the cache.

use tensor_core::kernel::{RunWriter, cast, spool};
use tensor_core::*;

fn check<T: Element>() {
    let source = Vec::from_iter((0..40_000).map(|n| cast::<_, T>(n % 251)));
    let lengths = [0, 1, 7, 3, 64, 0, 65, 130, 700, 2, 2500, 9, 20_000, 5, 31];
    for (streams, usual, offset) in [false, true]
        .into_iter()
        .flat_map(|streams| [(streams, 0, 3), (streams, 2, 0), (streams, 20, 1), (streams, 900, 5)])
    {
        let (mut expected, blank) = (Vec::new(), cast::<_, T>(255));
        let total = 3 * lengths.iter().sum::<usize>();
        let mut cells = vec![blank; offset + total + 80];
        spool(&mut cells[offset..][..total], streams, |spool| {
            let writer = RunWriter::new(usual);
            for len in lengths {
                let last = &source[source.len() - len..];
                writer.copy(spool.next_and_more(len), &source[len..], len);
                writer.fill(spool.next_and_more(len), source[len], len);
                spool.next(len).copy_from_slice(last);
                expected.extend([&source[len..][..len], &vec![source[len]; len], last].concat());
            }
        });
        assert!(cells == [vec![blank; offset], expected, vec![blank; 80]].concat());
    }
}

#[test]
fn pieces_of_any_length_arrive_in_order_and_stay_inside() {
    check::<u8>();
    check::<f32>();
    check::<i64>();
}
