use tensor_core::testing::on_every_backend;
use tensor_ragged::*;

#[test]
fn strings_read_back_as_they_were_given() {
    let dense = StringTensor::new([["to", ""], ["be", "é"]]).unwrap();
    assert_eq!((dense.shape(), dense.text()), (&[2, 2][..], "tobeé"));
    assert_eq!(dense.bytes().row_splits(), [0, 2, 2, 4, 6]);
    assert_eq!((dense.get([1, 1]), dense.get([0, 2]), dense.get([1])), (Some("é"), None, None));
    assert_eq!(dense.slice_rows(1..).unwrap(), [["be", "é"]]);
    assert_ne!(dense, ["to", "", "be", "é"]);
    assert_eq!(StringTensor::new("one").unwrap().get([]), Some("one"));

    let pairs = RaggedStrings::from_row_splits(dense, vec![0, 0, 2]).unwrap();
    assert_eq!((pairs.rank(), pairs.inner_shape(), &pairs[[1, 1, 0]]), (3, &[2][..], "be"));
    assert_eq!(pairs.to_vecs(), [vec![], vec!["to", "", "be", "é"]]);

    let nested = ragged![[["a"], []], [], [["b", "c"]]];
    assert_eq!(nested.slice_rows(1..).unwrap(), ragged![[], [["b", "c"]]]);
    assert_eq!((nested.get([2, 0, 1]), nested.get([0, 1, 0])), (Some("c"), None));
}

#[test]
fn a_literal_still_takes_its_number_type_from_outside() {
    let (empty, bytes): (RaggedTensor<f32>, RaggedTensor<u8>) = (ragged![[], []], ragged![[200]]);
    assert_eq!((empty.nrows(), bytes[[0, 0]]), (2, 200));
}

#[test]
fn strings_print_escaped_and_elided() {
    let dense = StringTensor::new([["a\n", "\u{1b}[2J"], ["\"", "é"]]).unwrap();
    assert_eq!(dense.to_string(), "[[\"a\\n\", \"\\u{1b}[2J\"],\n [\"\\\"\", \"é\"]]");
    assert_eq!(format!("{:?}", ragged![["a"], []]), r#"str[2, ?] [["a"], []]"#);
    let many = StringTensor::from_iter((0..2000).map(|n| n.to_string()));
    assert_eq!(many.to_string(), r#"["0", "1", "2", ..., "1997", "1998", "1999"]"#);
    assert_eq!(format!("{many:#}"), format!("{:?}", many.to_vec()));
}

#[test]
fn a_split_inside_a_character_is_refused_with_its_place() {
    let bytes = RaggedTensor::from_row_splits("abé".as_bytes().to_vec(), vec![0, 1, 3, 4]).unwrap();
    assert_eq!(
        StringTensor::from_utf8(bytes.clone(), [1, 3]).unwrap_err().to_string(),
        "from_utf8: the string at [0, 1] is not UTF-8 from its byte 1 (0xc3)"
    );
    assert_eq!(StringTensor::from_utf8(bytes.clone(), [2]).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(RaggedStrings::from_utf8(bytes).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn bytes_are_accepted_if_each_row_is_utf8() {
    let text = "aé😀".as_bytes();
    for (first, second) in (0..=7).flat_map(|first| (first..=7).map(move |second| (first, second)))
    {
        let bytes =
            RaggedTensor::from_row_splits(text.to_vec(), vec![0, first, second, 7]).unwrap();
        let valid = bytes.rows().all(|row| str::from_utf8(row).is_ok());
        on_every_backend(|backend| {
            assert_eq!(StringTensor::checked(backend, bytes.clone(), &[3]).is_ok(), valid);
        });
    }
}
