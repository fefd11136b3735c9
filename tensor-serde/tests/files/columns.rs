//! Several columns that grow together.

use tensor_serde::*;

use crate::samples::*;

const LABELS: [i64; 5] = [1, 0, 0, 1, 1];

#[test]
fn columns_come_back_from_every_format_that_holds_several() {
    let scratch = Scratch::new();
    for name in
        ["a.tsr", "a.npz", "a.safetensors", "a.arrow", "a.arrows", "a.parquet", "a.json", "a.jsonl"]
    {
        let mut writer = quick().create(&Sequential, scratch.path(name)).unwrap();
        for rows in [0..2, 2..2, 2..5] {
            let (ids, labels) = (rows_of(&ids(), rows.clone()), &LABELS[rows.clone()]);
            let vectors = matrix().slice_rows(rows).unwrap();
            writer
                .append_columns(&[("label", &labels), ("i\"d\n", &ids), ("x", &vectors)])
                .unwrap();
        }
        writer.finish().unwrap();
        let reader = Reader::open(scratch.path(name)).unwrap();
        reader.verify(&Sequential).unwrap();
        assert_eq!(reader.get::<Tensor<i64>>("label").unwrap(), LABELS, "{name}");
        assert_eq!(reader.get::<RaggedTensor<i32>>("i\"d\n").unwrap(), ids(), "{name}");
        assert_eq!(reader.get::<Tensor<f32>>("x").unwrap(), matrix(), "{name}");
    }
}

#[test]
fn columns_that_were_spilled_have_the_bytes_of_whole_tensors() {
    let (scratch, tensor) = (Scratch::new(), large());
    let mut together = quick().create(&Sequential, scratch.path("a.tsr")).unwrap();
    for rows in [0..70_000, 70_000..150_000] {
        let rows = tensor.view().slice_rows(rows).unwrap();
        together.append_columns(&[("a", &rows), ("b", &rows)]).unwrap();
    }
    let mut apart = quick().create(&Sequential, scratch.path("b.tsr")).unwrap();
    ["a", "b"].into_iter().for_each(|name| apart.add(name, &tensor).unwrap());
    together.finish().and(apart.finish()).unwrap();
    let [a, b] = ["a.tsr", "b.tsr"].map(|name| std::fs::read(scratch.path(name)).unwrap());
    assert!(a == b);
}

#[test]
fn a_refused_batch_changes_no_column() {
    let scratch = Scratch::new();
    let mut writer = quick().create(&Sequential, scratch.path("a.parquet")).unwrap();
    assert_fails(
        writer.append_columns(&[("a", &[1]), ("a", &[2])]),
        ErrorKind::InvalidArgument,
        "`a`",
    );
    writer.append_columns(&[("a", &[1]), ("b", &[2])]).unwrap();
    assert_fails(
        writer.append_columns(&[("a", &[3]), ("b", &[4, 5])]),
        ErrorKind::Shape,
        "`b` has 2 rows",
    );
    assert_fails(
        writer.append_columns(&[("a", &[3]), ("b", &[0.5])]),
        ErrorKind::Type,
        "follow `b`",
    );
    assert_fails(
        writer.append_columns(&[("b", &[3]), ("a", &[4])]),
        ErrorKind::InvalidArgument,
        "`b`",
    );
    assert_fails(writer.append("a", [3]), ErrorKind::InvalidArgument, "`a`");
    assert_fails(writer.append_columns(&[]), ErrorKind::InvalidArgument, "needs a column");
    writer.finish().unwrap();
    let reader = Reader::open(scratch.path("a.parquet")).unwrap();
    assert_eq!(["a", "b"].map(|name| reader.get::<Tensor<i32>>(name).unwrap()), [[1], [2]]);

    let mut writer = quick().create(&Sequential, scratch.path("a.npy")).unwrap();
    assert_fails(
        writer.append_columns(&[("a", &[1]), ("b", &[2])]),
        ErrorKind::Unsupported,
        "one tensor",
    );
}

#[test]
fn every_column_is_listed_in_the_order_of_the_file() {
    let reader =
        Reader::from_vec(br#"[{"n":1,"title":"a","odd":[1,"a"],"ids":[2]}]"#.into()).unwrap();
    let listed =
        reader.columns().map(|column| (column.name(), matches!(column, Column::Tensor(_))));
    assert_eq!(
        Vec::from_iter(listed),
        [("n", true), ("title", true), ("odd", false), ("ids", true)]
    );
    assert!(reader.entries().iter().map(Entry::name).eq(["n", "ids"]));
    assert!(reader.unreadable().iter().map(|other| &other.name).eq(["title", "odd"]));
}
