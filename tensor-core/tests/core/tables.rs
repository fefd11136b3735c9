use tensor_core::{ErrorKind, Int8Table, Partition, Sharded, Tensor, tensor};

#[test]
fn each_id_lives_where_its_partition_says() {
    for (rows, count) in (0..30).flat_map(|rows| (1..=9).map(move |count| (rows, count))) {
        let table = Tensor::from_iter(0..rows);
        for partition in [Partition::Mod, Partition::Div] {
            let sharded = Sharded::split(&table, count, partition).unwrap();
            let mut next = 0..;
            for (number, shard) in sharded.shards().iter().enumerate() {
                assert_eq!(shard.len(), rows / count + usize::from(number < rows % count));
                for ((row, &id), in_order) in shard.as_slice().iter().enumerate().zip(&mut next) {
                    assert_eq!(
                        id,
                        if partition == Partition::Mod { row * count + number } else { in_order }
                    );
                    let at = sharded.locate(id).unwrap();
                    assert_eq!((at.shard, at.row), (number, row));
                }
            }
            assert!(sharded.locate(rows).unwrap_err().to_string().starts_with("locate: id"));
            assert_eq!(sharded.reshard(4, Partition::Div).unwrap().join().unwrap(), table);
        }
    }
    let uneven = Sharded::from_shards([tensor![1], tensor![2, 3]], Partition::Mod);
    assert_eq!(uneven.unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn int8_rows_have_pytorchs_bytes_and_keep_the_error_bound() {
    let table = Int8Table::quantize([[-1.0, 0.0, 1.55]]).unwrap();
    assert_eq!(table.packed().row(0).unwrap(), b"\x00\x64\xff\x0a\xd7\x23\x3c\x00\x00\x80\xbf");
    let value =
        |n: usize| ((n as f32).sin() + (n / 50 % 3 * 40) as f32) * 10f32.powi(n as i32 / 50 - 12);
    let original = Tensor::from_fn([24, 50], value).unwrap();
    let table = Int8Table::quantize(&original).unwrap().reshard(5, Partition::Mod).unwrap();
    for (id, (row, decoded)) in original.rows().zip(table.dequantize().unwrap().rows()).enumerate()
    {
        let scale = f32::from_le_bytes(table.packed().row(id).unwrap()[50..54].try_into().unwrap());
        let bound =
            scale / 2.0 + 1e-8 + row.iter().fold(0.0, |most, x| x.abs().max(most)) * 2f32.powi(-22);
        assert!(row.iter().zip(decoded).all(|(x, y)| (x - y).abs() <= bound), "row {id}");
    }
    assert!(Int8Table::quantize([[0.0], [f32::NAN]]).unwrap_err().to_string().contains("row 1"));
}

#[test]
fn a_table_of_no_rows_may_have_any_width() {
    let empty = Tensor::<f32>::zeros([0, usize::MAX / 4]).unwrap();
    assert_eq!(Int8Table::quantize(&empty).unwrap().dequantize().unwrap(), empty);
}
