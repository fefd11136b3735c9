//! The unsafe ways to reach rows, on inputs small enough for Miri.

use tensor_core::kernel::work::Split;
use tensor_core::kernel::{
    RowList, RowListMut, Rows, RowsMut, SplitColumns, TableMut, Traffic, take_rows,
};
use tensor_core::*;

#[test]
fn rows_of_each_class_of_width_are_copied_and_their_neighbours_left_alone() {
    // Miri has no instructions that write past the cache.
    let modes = [(false, false), (true, false), (true, !cfg!(miri))];
    for (width, (prefetches, streams)) in [1, 3, 7, 9, 32, 33, 64, 65, 192, 2100]
        .into_iter()
        .flat_map(|width| modes.map(|mode| (width, mode)))
    {
        let (table, ids) = (Vec::from_iter((0..3 * width).map(|n| n as u8)), [2i32, 0, 2, 1]);
        for gap in [0, 1] {
            let mut cells = vec![255; 4 * (width + gap)];
            let mut out = RowsMut::new(&mut cells, 4, width + gap);
            take_rows(
                Rows::new(&table, 3, width),
                ids[..].into(),
                out.columns(0..width),
                Traffic { prefetches, streams },
            );
            for (row, id) in cells.chunks(width + gap).zip(ids) {
                assert_eq!(
                    row.split_at(width),
                    (&table[id as usize * width..][..width], &[255][..gap])
                );
            }
        }
    }
}

#[test]
fn the_pieces_of_a_sharded_table_are_written_at_once() {
    for partition in [Partition::Mod, Partition::Div] {
        let mut table = Sharded::split_on(&Sequential, [[0; 3]; 5], 2, partition).unwrap();
        let (top, bottom) = TableMut::of_shards(&mut table).unwrap().split(3);
        std::thread::scope(|scope| {
            let (left, right) = top.split_columns(1);
            for (mark, mut piece) in [(1, left), (2, right), (3, bottom)] {
                scope.spawn(move || (0..piece.count()).for_each(|row| piece.row(row).fill(mark)));
            }
        });
        let whole = table.join_on(&Sequential).unwrap();
        assert_eq!(whole, [[1, 2, 2], [1, 2, 2], [1, 2, 2], [3, 3, 3], [3, 3, 3]]);
        let _shared = table.clone();
        assert!(TableMut::of_shards(&mut table).is_err());
    }
}

#[test]
fn a_row_that_is_listed_twice_is_written_twice() {
    let add_turns = |table: TableMut<'_, i32>| {
        let mut list = RowListMut::new(table.split(2).1);
        list.find(2, [4u32, 2, 4][..].into());
        list.zip(1.., 1, |row, turn, _| row.iter_mut().for_each(|cell| *cell += turn));
    };
    let (mut cells, expected) = ([0; 10], [0, 0, 0, 0, 2, 2, 0, 0, 4, 4]);
    add_turns(TableMut::Matrix(RowsMut::new(&mut cells, 5, 2)));
    assert_eq!(cells, expected);
    let mut table = Sharded::split_on(&Sequential, [[0; 2]; 5], 2, Partition::Mod).unwrap();
    add_turns(TableMut::of_shards(&mut table).unwrap());
    assert_eq!(table.join_on(&Sequential).unwrap().as_slice(), expected);
}

#[test]
#[should_panic = "row out of range"]
fn a_row_of_another_piece_is_never_listed() {
    let mut cells = [0; 10];
    let piece = TableMut::Matrix(RowsMut::new(&mut cells, 5, 2)).split(2).1;
    RowListMut::new(piece).find(2, [3i64, 1][..].into());
}

#[test]
fn the_last_vector_of_a_row_ends_with_its_columns() {
    let (table, mut list) = (Vec::from_iter(0..14), RowList::new(7));
    list.find(Rows::new(&table, 2, 7), [1i32, 5][..].into());
    let rows = list
        .iter_vectors(0..2, 0, 1..7, [2, 4])
        .map(|(row, _)| row.map(|row| [row.first, row.last]));
    assert_eq!(Vec::from_iter(rows), [Some([&[8, 9, 10, 11][..], &[10, 11, 12, 13]]), None]);
}
