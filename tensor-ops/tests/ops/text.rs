use proptest::prelude::*;
use tensor_core::testing::on_every_backend;
use tensor_ops::*;

use crate::strategies::{Draw, draw, seeded};

/// Lines of up to a few vectors, half of the time all ASCII.
fn lines(draw: &mut Draw) -> Vec<String> {
    let long = "Q".repeat(40);
    let parts = [
        " ", ",", "aa", "a", "Z", "\t", "\x0b", "\r", "\x0e", "\x08", &long, "É", "İ", "日",
        "\u{a0}",
    ];
    let parts = &parts[..draw.pick(&[11, parts.len()])];
    let line = |draw: &mut Draw| {
        let most = draw.pick(&[1, 4, 50]);
        (0..draw.below(most)).map(|_| draw.pick(parts)).collect()
    };
    (0..draw.below(12)).map(|_| line(draw)).collect()
}

fn each<'a, T>(lines: &'a [String], naive: impl Fn(&'a str) -> T) -> Vec<T> {
    lines.iter().map(|line| naive(line)).collect()
}

proptest! {
    #![proptest_config(seeded(32))]

    #[test]
    fn splitting_matches_the_standard_library_and_joining_undoes_it(mut draw in draw()) {
        let (lines, separator) = (lines(&mut draw), draw.pick(&[",", " ", "aa", "日"]));
        let pieces = each(&lines, |line| Vec::from_iter(line.split(separator)));
        let is_space = |c| matches!(c, ' ' | '\t'..='\r');
        let words = each(&lines, |line| Vec::from_iter(line.split(is_space).filter(|w| !w.is_empty())));
        let grams = Vec::from_iter(pieces.iter().map(|row| {
            Vec::from_iter((2..=3).flat_map(|width| row.windows(width)).map(|run| run.join("+")))
        }));
        on_every_backend(|backend| {
            let split = SplitStrings::on(separator).run(backend, &lines).unwrap();
            assert_eq!(split, RaggedStrings::from_rows(&pieces).unwrap());
            assert_eq!(SplitStrings::whitespace().run(backend, &lines).unwrap().to_vecs(), words);
            assert_eq!(JoinStrings::with(separator).run(backend, &split).unwrap(), lines);
            assert_eq!(NGrams::new(2..=3).separator("+").run(backend, &split).unwrap().to_vecs(), grams);
        });
    }

    #[test]
    fn each_string_is_mapped_as_the_standard_library_does(mut draw in draw(), start in -6..6isize, len in 0..6usize) {
        let lines = lines(&mut draw);
        let parts = each(&lines, |line| {
            let skipped = usize::try_from(start).unwrap_or(line.chars().count().saturating_add_signed(start));
            String::from_iter(line.chars().skip(skipped).take(len))
        });
        on_every_backend(|backend| {
            let lower = |ascii| Lowercase::new().ascii_only(ascii).run(backend, &lines).unwrap();
            assert_eq!(lower(false), each(&lines, str::to_lowercase));
            assert_eq!(lower(true), each(&lines, str::to_ascii_lowercase));
            let lengths = |unit| StringLengths::new(unit).run(backend, &lines).unwrap();
            assert_eq!(lengths(TextUnit::Bytes), each(&lines, |line| line.len() as i64));
            assert_eq!(lengths(TextUnit::Chars), each(&lines, |line| line.chars().count() as i64));
            assert_eq!(Substring::new(start, len).run(backend, &lines).unwrap(), parts);
        });
    }

    #[test]
    fn numbers_come_back_from_their_text(mut draw in draw()) {
        let floats = draw.tensor(&[4, 5], |draw| f32::from_bits(draw.bits() as u32));
        let halves = draw.tensor(&[9], |draw| f16::from_bits(draw.bits() as u16));
        let integers = draw.ragged(5, 4, |draw| draw.bits() as i64);
        on_every_backend(|backend| {
            let format = FormatNumbers::new();
            let (text, mut back) = (format.run(backend, &floats).unwrap(), [0f32; 20]);
            ParseNumbers::new().run_into(backend, text, &mut back).unwrap();
            tensor_core::testing::assert_same_bits(&back, floats.as_slice());
            let back = ParseNumbers::new().run(backend, format.run(backend, &halves).unwrap());
            tensor_core::testing::assert_same_bits(back.unwrap().as_slice(), halves.as_slice());
            let text = format.run(backend, &integers).unwrap();
            assert_eq!(ParseNumbers::<i64>::new().run(backend, text).unwrap(), integers);
        });
    }
}

#[test]
fn every_structure_has_a_last_axis_to_split_or_join() {
    let dense = StringTensor::new([["a b", "c"], ["", "d"]]).unwrap();
    let inner = RaggedStrings::from_row_splits(dense.clone(), vec![0, 0, 2]).unwrap();
    assert_eq!(split_whitespace(&dense).unwrap(), ragged![[["a", "b"], ["c"]], [[], ["d"]]]);
    assert_eq!(split_whitespace(&inner).unwrap(), ragged![[], [[["a", "b"], ["c"]], [[], ["d"]]]]);
    assert_eq!(split_whitespace("a b").unwrap(), ragged![["a", "b"]]);
    assert_eq!(join_strings(&dense, "-").unwrap(), ["a b-c", "-d"]);
    assert_eq!(join_strings(&inner, "-").unwrap(), ragged![[], ["a b-c", "-d"]]);
    assert_eq!(join_strings([[""; 0]; 2], "-").unwrap(), ["", ""]);
    assert_eq!(ngrams(&inner, 2).unwrap(), ragged![[], [["a b c"], [" d"]]]);
    assert_eq!(
        NGrams::new(1..=usize::MAX).run(&Sequential, ["a", "b"]).unwrap(),
        ragged![["a", "b", "a b"]]
    );
    assert_eq!(lowercase(&inner).unwrap(), inner);

    let mut lengths = Tensor::zeros([2, 2]).unwrap();
    let reversed = lengths.slice_mut(s![.., ..;-1]).unwrap();
    StringLengths::new(TextUnit::Bytes).run_into(&Sequential, &dense, reversed).unwrap();
    assert_eq!(lengths, [[1, 3], [1, 0]]);
}

#[test]
fn integers_are_written_as_rust_writes_them_where_their_length_changes() {
    let powers = (0..20).map(|n| 10u64.pow(n)).chain((0..64).map(|n| 1 << n));
    let sizes = Vec::from_iter(powers.flat_map(|power| [power - 1, power]).chain([u64::MAX]));
    let signed = Vec::from_iter(sizes.iter().map(|&size| size.cast_signed().wrapping_neg()));
    assert!(format_numbers(&sizes).unwrap().iter().eq(sizes.iter().map(u64::to_string)));
    assert!(format_numbers(&signed).unwrap().iter().eq(signed.iter().map(i64::to_string)));
}

#[test]
fn dense_strings_move_as_numbers_do() {
    let (x, list) = (tensor![[1, 20, 300], [4, 50, 600]], tensor![7, 80]);
    let text = |numbers: Result<Tensor<i32>>| format_numbers(numbers.unwrap()).unwrap();
    let [words, names] = [&x, &list].map(|numbers| format_numbers(numbers).unwrap());
    assert_eq!(gather_strings(&words, [[2, 0]], 1).unwrap(), text(gather(&x, [[2, 0]], 1)));
    assert_eq!(gather_strings(&names, 1, -1).unwrap(), text(gather(&list, 1, -1)));
    assert_eq!(mask_strings(&words, [false, true]).unwrap(), text(boolean_mask(&x, [false, true])));
    assert_eq!(tile_strings(&words, [2, 2]).unwrap(), text(tile(&x, [2, 2])));
    assert_eq!(concat_strings(&[&words, &words], 1).unwrap(), text(concat(&[&x, &x], 1)));
    assert_eq!(stack_strings(&[&names, &names], 1).unwrap(), text(stack(&[&list, &list], 1)));
    assert_eq!(gather_strings(&names, [0], 1).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(gather_strings(&names, [-1], 0).unwrap_err().kind(), ErrorKind::OutOfRange);
}

#[test]
fn an_error_names_the_first_bad_string_and_its_place() {
    let words = ragged![["1"], [], ["2", "é\u{1b}", "é"]];
    on_every_backend(|backend| {
        assert_eq!(
            ParseNumbers::<f32>::new().run(backend, &words).unwrap_err().to_string(),
            r#"parse_numbers: "é\u{1b}" (at [2, 1]) is not a number of type f32"#
        );
        let first_byte = Substring::new(0, 1).unit(TextUnit::Bytes).run(backend, &words);
        assert_eq!(
            first_byte.unwrap_err().to_string(),
            r#"substring: "é\u{1b}" (at [2, 1]) has no whole characters at bytes 0..1"#
        );
    });
    assert!(parse_numbers::<i32, _>("9".repeat(10_000)).unwrap_err().to_string().len() < 120);
    assert_eq!(split_strings(["a"], "").unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(ngrams(["a"], 0).unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(ngrams("a", 1).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(join_strings("a", "").unwrap_err().kind(), ErrorKind::Shape);
}
