//! Grouping by key, and routing ids to shards.

use std::collections::BTreeMap;

use tensor_core::kernel::{Groups, Indices};
use tensor_core::testing::on_every_backend;
use tensor_core::*;

fn ids(count: usize, bound: usize) -> Vec<usize> {
    let scrambled = (0..count as u64).map(|n| (n % 700).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1);
    scrambled.map(|id| id as usize % bound).collect()
}

#[test]
fn groups_are_those_of_a_map_however_large_the_keys() {
    let huge = isize::MAX as usize;
    let small = [
        (0, 1),
        (1, 1),
        (50, 7),
        (50, huge),
        (3000, 1),
        (3000, 900),
        (3000, 1 << 30),
        (3000, huge),
    ];
    let cases = small.into_iter().chain([(17_000, 5), (17_000, 70_000)]);
    for ((count, bound), sorted) in cases.flat_map(|case| [(case, false), (case, true)]) {
        let (mut ids, mut expected) = (ids(count, bound), BTreeMap::<_, Vec<_>>::new());
        if sorted {
            ids.sort_unstable();
        }
        ids.iter()
            .enumerate()
            .for_each(|(position, &id)| expected.entry(id).or_default().push(position));
        on_every_backend(|backend| {
            let groups = Groups::new(backend, Indices::from(&ids[..]), bound).unwrap();
            let positions =
                groups.splits.windows(2).map(|ends| groups.positions[ends[0]..ends[1]].to_vec());
            assert_eq!(
                Vec::from_iter(groups.keys.iter().copied().zip(positions)),
                Vec::from_iter(expected.clone())
            );
            assert!(
                groups
                    .inverse()
                    .unwrap()
                    .iter()
                    .map(|&group| groups.keys[group])
                    .eq(ids.iter().copied())
            );
        });
    }
}

#[test]
fn routes_send_each_id_where_it_lives_in_input_order() {
    for (shards, partition) in
        [(1, Partition::Mod), (7, Partition::Mod), (7, Partition::Div), (900, Partition::Div)]
    {
        let (layout, ids) = (ShardLayout::new(500, shards, partition).unwrap(), ids(300, 500));
        let mut expected = Vec::from_iter(ids.iter().enumerate().map(|(position, &id)| {
            let at = layout.locate(id).unwrap();
            assert_eq!(layout.id(at.shard, at.row).unwrap(), id);
            (at.shard, position as i64, at.row as i64)
        }));
        expected.sort();
        on_every_backend(|backend| {
            let ShardRoutes { splits, rows, positions, .. } =
                layout.route_on(backend, &ids).unwrap();
            let entries = |shard| {
                (splits[[shard]] as usize..splits[[shard + 1]] as usize).map(move |n| (shard, n))
            };
            let routed =
                (0..shards).flat_map(entries).map(|(shard, n)| (shard, positions[[n]], rows[[n]]));
            assert_eq!(Vec::from_iter(routed), expected);
        });
    }
}

#[test]
fn a_layout_checks_what_it_is_given() {
    assert_eq!(
        ShardLayout::new(5, 0, Partition::Mod).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
    assert!(ShardLayout::new(usize::MAX, 1, Partition::Div).is_err());
    let layout = ShardLayout::new(5, 2, Partition::Div).unwrap();
    let messages = [
        layout.locate(5).unwrap_err(),
        layout.id(1, 2).unwrap_err(),
        layout.shard_rows(2).unwrap_err(),
        layout.route_on(&Sequential, [[0, -1]]).unwrap_err(),
    ];
    let expected = [
        "locate: id 5 is outside the table's 5 rows",
        "id: row 2 is outside the 2 rows of shard 1",
        "shard_rows: shard 2 is outside the table's 2 shards",
        "route: index -1 (at [0, 1]) is outside the table's 5 rows",
    ];
    assert_eq!(messages.map(|error| error.to_string()), expected);
}

#[test]
fn a_divisor_is_exact_on_both_sides_of_its_narrow_form() {
    let edges = (0..34).flat_map(|power| [(1usize << power) - 1, 1 << power, (1 << power) + 1]);
    for value in edges.clone().chain([3, 7, 641, 1_000_003]).filter(|&value| value > 0) {
        for bound in [(1 << 31) - 1, 1 << 40] {
            let (divisor, top) = (kernel::Divisor::new(value, bound), bound / value * value);
            for dividend in edges.clone().chain([top.saturating_sub(1), top, bound - 1]) {
                if dividend < bound {
                    assert_eq!(divisor.divide(dividend), dividend / value, "{dividend} / {value}");
                }
            }
        }
    }
}
