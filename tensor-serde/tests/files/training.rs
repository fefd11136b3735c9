//! Int4 tables, growing tables and deltas in files.

use tensor_serde::*;

use crate::samples::*;

const INT4: &[u8] = include_bytes!("../golden/v1-int4.tsr");
const DELTA: &[u8] = include_bytes!("../golden/v1-delta.tsr");

fn int4() -> Int4Table {
    let rows = [[-1.0, 0.0, 1.55, 2.0], [0.5; 4], [3.0, 2.0, 1.0, 0.0]];
    Int4Table::quantize(rows).unwrap().reshard(2, Partition::Mod).unwrap()
}

fn base() -> GrowingTable {
    GrowingTable::from_rows(
        tensor![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]],
        Initializer::uniform(0.0, 1.0),
    )
    .unwrap()
}

fn changed() -> GrowingTable {
    let mut table = base();
    table.set_rows(&SparseRows::new(tensor![1], tensor![[7.0, 8.0, 9.0]]).unwrap()).unwrap();
    table.grow_to(3).unwrap();
    table
}

#[test]
fn int4_tables_are_kept_whole() {
    assert_eq!(to_bytes(int4()).unwrap(), INT4);
    let folder = Scratch::new();
    let reader = mapped(&folder.write("table.tsr", INT4));
    assert_eq!(reader.only_entry().unwrap().to_string(), "int4 [3, 4] in 2 Mod shards");
    assert_eq!(reader.get::<Int4Table>("values").unwrap(), int4());
    let last: Int4Table = Load::new().rows(2..).read(&Sequential, &reader).unwrap();
    assert_eq!(last.dequantize().unwrap(), int4().dequantize().unwrap().slice_rows(2..).unwrap());
    assert_fails(reader.get::<Int8Table>("values"), ErrorKind::Type, "read it as an `Int4Table`");
    save_folder(folder.path("folder"), &[("table", &int4())]).unwrap();
    assert_eq!(load::<Int4Table>(folder.path("folder")).unwrap(), int4());
}

#[test]
fn a_delta_file_brings_its_base_up_to_date() {
    let (folder, mut table) = (Scratch::new(), base());
    table.apply(&load_delta(folder.write("golden.tsr", DELTA)).unwrap()).unwrap();
    assert_eq!(table.to_tensor().unwrap(), changed().to_tensor().unwrap());
    save_delta(folder.path("new.tsr"), &changed().changes().unwrap()).unwrap();
    assert_eq!(std::fs::read(folder.path("new.tsr")).unwrap(), DELTA);
}

#[test]
fn what_is_not_a_delta_is_refused() {
    let folder = Scratch::new();
    assert_fails(
        load_delta::<f32>(folder.save("table.tsr", &matrix())),
        ErrorKind::Type,
        "not a delta",
    );
    assert_fails(load_delta::<f64>(folder.write("delta.tsr", DELTA)), ErrorKind::Type, "f32");
    let options = ["delta.base", "delta.version", "delta.nrows"]
        .iter()
        .fold(quick(), |save, &key| save.metadata(key, "2"));
    let mut writer = options.create(&Sequential, folder.path("bad.tsr")).unwrap();
    writer.add("ids", [2i64]).and(writer.add("rows", [1.0f32])).and(writer.finish()).unwrap();
    assert_fails(load_delta::<f32>(folder.path("bad.tsr")), ErrorKind::Corrupt, "among its 2 rows");
}

#[test]
fn a_table_of_several_pages_is_saved_as_the_tensor_that_it_is() {
    let (folder, width) = (Scratch::new(), 1 << 20);
    let mut table = GrowingTable::<f32>::new([width], Initializer::zeros()).unwrap();
    table.grow_to(3).unwrap();
    table
        .set_rows(&SparseRows::new(tensor![2], Tensor::full([1, width], 1.0).unwrap()).unwrap())
        .unwrap();
    let whole = table.to_tensor().unwrap();
    assert!(to_bytes(&table).unwrap() == to_bytes(&whole).unwrap());
    let writer = quick().create_folder(folder.path("folder")).unwrap();
    quick()
        .run_shard(
            &Sequential,
            folder.path("folder"),
            writer.number(),
            0,
            &[("table", Partition::Mod, &table)],
        )
        .unwrap();
    writer.finish(&Sequential, 1, &[]).unwrap();
    assert!(
        load::<Sharded<f32>>(folder.path("folder")).unwrap().shards()[0].as_slice()
            == whole.as_slice()
    );
    #[cfg(feature = "numpy")]
    assert!(
        load::<Tensor<f32>>(folder.save("table.npy", &table)).unwrap().as_slice()
            == whole.as_slice()
    );
}
