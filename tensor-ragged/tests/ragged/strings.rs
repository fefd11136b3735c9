use tensor_core::testing::on_every_backend;
use tensor_ragged::*;

use crate::lists::for_all;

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

/// A word for each number, of any length from 0, so that strings can be held to what numbers do.
fn word(number: i32) -> String {
    if number % 5 == 0 { String::new() } else { format!("é{number}") }
}

fn words(numbers: &Tensor<i32>) -> StringTensor {
    let list = StringTensor::from_iter(numbers.iter().copied().map(word));
    list.reshape(numbers.shape()).unwrap()
}

fn words_like(numbers: impl Into<DenseOrRagged<i32>>) -> DenseOrRaggedStrings {
    let numbers = numbers.into();
    let levels = numbers.nested_row_splits().to_vec();
    DenseOrRaggedStrings::from_trusted(words(numbers.flat_values()), levels).unwrap()
}

/// Both give the same strings, or the same error.
#[track_caller]
fn assert_alike(strings: Result<impl AsStrings>, numbers: Result<impl Into<DenseOrRagged<i32>>>) {
    match (strings, numbers) {
        (Ok(strings), Ok(numbers)) => assert!(words_like(numbers) == strings),
        (strings, numbers) => {
            assert_eq!(strings.err().map(|e| e.to_string()), numbers.err().map(|e| e.to_string()));
        }
    }
}

#[test]
fn strings_move_as_numbers_do() {
    for_all(|backend, view, _, below| {
        let rt = view.to_ragged().unwrap();
        let text = words_like(rt.clone()).into_ragged().unwrap();
        // Now and then an axis or a row is one too far.
        let axis = below(rt.rank() + 1) as isize;
        let rows = [below(rt.nrows() + 1), below(rt.nrows() + 1)];
        let choices = s![.., 0, -1, 1.., ..;-2];
        let key = Vec::from_iter((0..below(rt.rank() + 2)).map(|_| choices[below(choices.len())]));
        let keep = Vec::from_iter((0..rt.nrows()).map(|_| below(2) == 0));
        let multiples = Vec::from_iter((0..rt.rank()).map(|_| 1 + below(4) / 3));
        let odd = rt.map_values(|x| x % 2 == 1).unwrap();

        assert_alike(text.slice(&key), rt.slice(&key));
        assert_alike(RaggedGather::new().run_strings(backend, &text, rows), rt.gather_rows(rows));
        assert_alike(text.mask_rows(&keep), rt.mask_rows(&keep));
        assert_alike(text.boolean_mask(&odd), rt.boolean_mask(&odd));
        assert_alike(text.reverse(axis), rt.reverse(axis));
        assert_alike(text.tile(&multiples), rt.tile(&multiples));
        assert_alike(text.merge_dims(0, axis), rt.merge_dims(0, axis));
        let other = rt.map_values(|x| x + 1).unwrap();
        let parts = [text.clone(), words_like(other.clone()).into_ragged().unwrap()];
        assert_alike(
            RaggedStrings::concat(&parts, axis),
            RaggedTensor::concat(&[&rt, &other], axis),
        );
        assert_alike(RaggedStrings::stack(&parts, axis), RaggedTensor::stack(&[&rt, &other], axis));

        let padded = rt.to_padded(-7).unwrap();
        let pad = |at: &RaggedTensor<i64>| Pad::new(-1).run(backend, at);
        assert_eq!(
            MoveStrings::new().fill(word(-7)).run(backend, &text, pad).unwrap(),
            words(&padded)
        );
        assert_alike(
            RaggedStrings::from_padded_by_value(text.to_padded(&word(-7)).unwrap(), &word(-7)),
            RaggedTensor::from_padded_by_value(&padded, -7),
        );
        assert_alike(words(&padded).slice(&key), padded.slice(&key).and_then(|x| x.to_tensor()));
    });
}

#[test]
fn strings_are_picked_within_rows_and_transposed() {
    let picked = ragged![["a", "b"], ["c"]].gather_within(ragged![[1, 1], []]).unwrap();
    assert_eq!(picked, ragged![["b", "b"], []]);
    assert_eq!(StringTensor::new([["a", "b"]]).unwrap().transpose([1, 0]).unwrap(), [["a"], ["b"]]);
}

#[test]
fn a_position_of_no_string_is_refused() {
    let at = |moves: MoveStrings, at: i64| moves.run_at(&Sequential, ["a", "b"], &tensor![1, at]);
    assert_eq!(at(MoveStrings::new().fill("_"), -1).unwrap(), ["b", "_"]);
    assert_eq!(at(MoveStrings::new(), -1).unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(
        at(MoveStrings::new().fill("_"), 2).unwrap_err().to_string(),
        "move_strings: position 2 is outside the 2 strings"
    );
}
