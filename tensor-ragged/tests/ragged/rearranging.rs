use tensor_core::testing::{assert_uses_threads, most_tasks, on_every_backend};
use tensor_ragged::*;

use crate::lists::List::{self, Items, Value};
use crate::lists::{assert_holds, for_all};

#[test]
fn reverse_and_tile_act_on_each_list_of_their_axis() {
    for_all(|backend, rt, list, below| {
        let axis = below(rt.rank());
        let reversed = list.on_axis(axis, &|items| items.iter().rev().cloned().collect());
        assert_holds(RaggedReverse::along(axis as isize).run(backend, rt), &reversed);
        let multiples = Vec::from_iter((0..rt.rank()).map(|_| [0, 1, 1, 1, 1, 2, 2, 2][below(8)]));
        let tiled = (0..rt.rank()).fold(list.clone(), |list, axis| {
            list.on_axis(axis, &|items| vec![items; multiples[axis]].concat())
        });
        assert_holds(RaggedTile::new(&multiples).run(backend, rt), &tiled);
    });
}

#[test]
fn gathers_and_masks_pick_from_the_lists() {
    for_all(|backend, rt, list, below| {
        let rows = list.items();
        let ids = Vec::from_iter((0..2 * rows.len()).map(|_| below(rows.len())));
        let expected = Items(ids.iter().map(|&id| rows[id].clone()).collect());
        assert_holds(RaggedGather::new().run_rows(backend, rt, &ids), &expected);

        let mask = Vec::from_iter(rows.iter().map(|_| below(2) == 0));
        let kept = |items: &[List], mask: &[bool]| {
            Items(
                items.iter().zip(mask).filter(|pair| *pair.1).map(|pair| pair.0.clone()).collect(),
            )
        };
        assert_holds(RaggedMask::new().run_rows(backend, rt, &mask), &kept(rows, &mask));

        let lengths = Vec::from_iter(rows.iter().map(|row| row.items().len()));
        let mask = RaggedTensor::from_iter(
            lengths.iter().map(|&len| Vec::from_iter((0..len).map(|_| below(2) == 0))),
        );
        let expected =
            Items(rows.iter().zip(&mask).map(|(row, mask)| kept(row.items(), mask)).collect());
        assert_holds(RaggedMask::new().run(backend, rt, &mask), &expected);

        let picks = RaggedTensor::from_iter(
            lengths.iter().map(|&len| Vec::from_iter((0..2 * len).map(|_| below(len)))),
        );
        let picked = |(row, picks): (&List, &[usize])| {
            Items(picks.iter().map(|&n| row.items()[n].clone()).collect())
        };
        assert_holds(
            RaggedGather::new().run_within(backend, rt, &picks),
            &Items(rows.iter().zip(&picks).map(picked).collect()),
        );
    });
}

#[test]
fn concat_and_stack_join_the_lists_of_their_axis() {
    fn join(a: &List, b: &List, axis: usize, stack: bool) -> List {
        Items(match (axis, stack) {
            (0, true) => vec![a.clone(), b.clone()],
            (0, false) => [a.items(), b.items()].concat(),
            _ => {
                a.items().iter().zip(b.items()).map(|(a, b)| join(a, b, axis - 1, stack)).collect()
            }
        })
    }
    for_all(|backend, rt, list, below| {
        let (axis, mut multiples) = (below(rt.rank()), vec![1; rt.rank()]);
        multiples[axis] = 2;
        let other = rt.map_values(|x| -x).unwrap();
        let longer = other.tile(multiples).unwrap();
        let joined = RaggedConcat::along(axis as isize).run(backend, &[rt.clone(), longer.view()]);
        assert_holds(joined, &join(list, &List::of(&longer), axis, false));
        let axis = below(rt.rank() + 1);
        let stacked = RaggedStack::along(axis as isize).run(backend, &[rt.clone(), other.view()]);
        assert_holds(stacked, &join(list, &List::of(&other), axis, true));
    });
}

#[test]
fn slicing_follows_nested_lists() {
    fn index(list: &List, key: &[Selector]) -> Option<List> {
        let Some(&selector) = key.first() else { return Some(list.clone()) };
        let all = Tensor::from_iter(0..list.items().len());
        let picked = all.slice([selector]).ok()?;
        let mut items = picked.iter().map(|&n| index(&list.items()[n], &key[1..]));
        if picked.rank() == 0 { items.next()? } else { items.collect::<Option<_>>().map(Items) }
    }
    for_all(|backend, rt, list, below| {
        let len = below(rt.rank() + 1);
        let mut key =
            Vec::from_iter((0..below(len + 1)).map(|_| Selector::At(below(4) as isize - 2)));
        key.resize_with(len, || {
            let [start, stop] = [(); 2].map(|()| (below(3) == 0).then(|| below(9) as isize - 4));
            Selector::Range { start, stop, step: [1, 1, 2, -1, -2][below(5)] }
        });
        let sliced = RaggedSlice::new(&key).run(backend, rt).ok();
        let actual =
            sliced.map(|out| List::of_parts(out.flat_values(), out.nested_row_splits()).text());
        assert_eq!(actual, index(list, &key).map(|list| list.text()), "{rt:?} at {key:?}");
    });
}

#[test]
fn merge_dims_flattens_and_display_prints_the_lists() {
    for_all(|_, rt, list, below| {
        assert_eq!(format!("{rt:#}"), list.text());
        let inner = below(rt.rank());
        let outer = below(inner + 1);
        let flatten = |items: &[List]| items.iter().flat_map(List::items).cloned().collect();
        let expected = (outer..inner).fold(list.clone(), |list, _| list.on_axis(outer, &flatten));
        let merged = rt.merge_dims(outer as isize, inner as isize).unwrap();
        assert_eq!(
            List::of_parts(merged.flat_values(), merged.nested_row_splits()).text(),
            expected.text()
        );
    });
}

#[test]
fn padding_cuts_and_fills_on_the_chosen_sides() {
    fn pad(list: Option<&List>, shape: &[usize], left: &[[bool; 2]]) -> List {
        let Some(&dim) = shape.first() else { return list.cloned().unwrap_or(Value(-1)) };
        let mut items = Vec::from_iter(list.map_or(&[][..], List::items).iter().map(Some));
        while items.len() > dim {
            items.remove(if left[0][1] { 0 } else { dim });
        }
        while items.len() < dim {
            items.insert(if left[0][0] { 0 } else { items.len() }, None);
        }
        Items(items.into_iter().map(|item| pad(item, &shape[1..], &left[1..])).collect())
    }
    for_all(|backend, rt, list, below| {
        let wanted = Vec::from_iter((0..rt.rank()).map(|_| (below(2) == 0).then(|| below(5))));
        let shape = Vec::from_iter(
            wanted.iter().zip(rt.bounding_shape()).map(|(dim, bound)| dim.unwrap_or(bound)),
        );
        let mut left = vec![[false; 2]; rt.rank()];
        left[1..=rt.ragged_rank()].fill([below(2) == 0, below(2) == 0]);
        let [side, truncate] = left[1].map(|left| if left { Side::Left } else { Side::Right });
        let options = Pad::new(-1).shape(wanted).side(side).truncate(truncate);
        let padded = options.run(backend, rt).unwrap();
        assert_eq!(List::of_parts(&padded, &[]).text(), pad(Some(list), &shape, &left).text());
        let mut out = Tensor::zeros(&shape).unwrap();
        options.run_into(backend, rt, out.slice_mut(s![..;-1, ..;-1]).unwrap()).unwrap();
        assert_eq!(out.slice(s![..;-1, ..;-1]).unwrap(), padded);
        if rt.inner_shape().is_empty() {
            let mask = options.run_mask(backend, rt).unwrap();
            assert!(
                mask.as_slice().iter().zip(padded.as_slice()).all(|(&real, &x)| real == (x >= 0))
            );
        }
    });
}

#[test]
fn long_rows_survive_padding_masking_grouping_and_sparse_form() {
    let rt = RaggedTensor::range(1, [300, 0, 2, 130, 0], 1).unwrap();
    assert_eq!(rt, RaggedTensor::from_iter([1..300, 1..1, 1..2, 1..130, 1..1]));
    on_every_backend(|backend| {
        for side in [Side::Left, Side::Right] {
            let (padded, unpad) =
                (Pad::new(0).side(side).run(backend, &rt).unwrap(), Unpad::new().side(side));
            assert_eq!(unpad.run(backend, &padded, rt.row_lengths()).unwrap(), rt);
            assert_eq!(unpad.run_by_value(backend, &padded, 0).unwrap(), rt);
        }
        let thirds = RaggedMask::new().run(backend, &rt, rt.map_values(|x| x % 3 == 0).unwrap());
        assert_eq!(thirds.unwrap(), RaggedTensor::range(3, [300, 0, 2, 130, 0], 3).unwrap());
        let ids = Vec::from_iter((0..900).map(|n| n * n % 701));
        let grouped = GroupByRowids::new(703).run(backend, Vec::from_iter(0..900), &ids).unwrap();
        let members = |row| Vec::from_iter((0..900).filter(|&n| ids[n] == row));
        assert_eq!(grouped, RaggedTensor::from_iter((0..703).map(members)));
    });
    let nested = ragged![[[], [1, 2]], [], [[3], [], [4]], []];
    let sparse = nested.to_sparse().unwrap();
    assert_eq!(RaggedTensor::from_sparse(sparse.indices, sparse.values, 4).unwrap(), nested);
    assert_eq!(
        RaggedTensor::from_padded_by_value([[1.0, f32::NAN]], f32::NAN).unwrap(),
        ragged![[1.0]]
    );
}

#[test]
fn one_long_row_uses_threads_and_a_small_call_does_not() {
    let rt = RaggedTensor::from_row_lengths(vec![0u64; 400_000], [400_000]).unwrap();
    assert_uses_threads(|backend| drop(Pad::new(0).run(backend, &rt)));
    assert_uses_threads(|backend| drop(RaggedGather::new().run_rows(backend, &rt, [0])));
    assert_uses_threads(|backend| drop(RaggedReverse::along(1).run(backend, &rt)));
    assert_eq!(most_tasks(|backend| drop(GroupByRowids::new(9).run(backend, [1], [3]))), 0);
}

#[test]
fn padding_sparse_form_and_grouping_are_undone_by_their_inverses() {
    for_all(|backend, rt, list, below| {
        let rows = list.items();
        let (ids, values) = (rt.value_rowids().unwrap(), rt.values().unwrap());
        let flat = values.flat_values();
        if rt.ragged_rank() == 1 {
            let side = [Side::Left, Side::Right][below(2)];
            let padded = Pad::new(-1).side(side).run(backend, rt).unwrap();
            assert_holds(Unpad::new().side(side).run(backend, &padded, rt.row_lengths()), list);

            let backwards = flat.slice(s![..;-1]).unwrap();
            let grouped = GroupByRowids::new(rows.len()).run(
                backend,
                backwards,
                ids.slice(s![..;-1]).unwrap(),
            );
            assert_holds(grouped, &list.on_axis(1, &|items| items.iter().rev().cloned().collect()));
        }
        if rt.rank() == 2 {
            let sparse = rt.to_sparse().unwrap();
            let places = rows.iter().enumerate().flat_map(|(row, items)| {
                (0..items.items().len()).flat_map(move |column| [row as i64, column as i64])
            });
            assert_eq!(sparse.indices.as_slice(), Vec::from_iter(places));
            assert_holds(
                RaggedTensor::from_sparse(sparse.indices, sparse.values, rows.len()),
                list,
            );
        }
        let stops = Vec::from_iter(rows.iter().map(|_| below(9) as i32 - 2));
        let ranges = stops.iter().map(|&stop| Items((1..stop).step_by(2).map(Value).collect()));
        assert_holds(RaggedRange::new().run(backend, 1, &stops, 2), &Items(ranges.collect()));
    });
}

#[test]
fn tiling_needs_no_memory_for_empty_rows() {
    let mut lengths = vec![0; 200_000];
    lengths[7] = 1;
    let tiled = RaggedTensor::from_row_lengths(vec![5u8], lengths).unwrap().tile([1, 200_000]);
    assert_eq!(tiled.unwrap()[7], [5; 200_000]);
}
