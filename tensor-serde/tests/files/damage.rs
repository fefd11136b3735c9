//! No damage to a `.tsr` file goes unnoticed.

use tensor_serde::*;

use crate::samples::*;

fn verify(bytes: &[u8]) -> Result<()> {
    Reader::from_vec(bytes.into())?.verify(&Sequential)
}

/// Replaces the first `old` in the footer with `new`, and makes the footer's checksum right again.
fn with_footer_edit(mut file: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    let trailer = file.len() - 16;
    let footer = trailer - u64::from_le_bytes(file[trailer..][..8].try_into().unwrap()) as usize;
    let at = footer + file[footer..].windows(old.len()).position(|bytes| bytes == old).unwrap();
    file[at..][..new.len()].copy_from_slice(new);
    let checksum = crc32fast::hash(&[&file[..12], &file[footer..trailer + 8]].concat());
    file[trailer + 8..][..4].copy_from_slice(&checksum.to_le_bytes());
    file
}

/// A file of `tensor` whose bytes `old` are `new`, under checksums that match.
fn with_data_edit(tensor: &dyn Saveable, old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut file = to_bytes(tensor).unwrap();
    let at = (0..).step_by(64).find(|&at| file[at..].starts_with(old)).unwrap();
    file[at..][..new.len()].copy_from_slice(new);
    with_footer_edit(file, &crc32fast::hash(old).to_le_bytes(), &crc32fast::hash(new).to_le_bytes())
}

#[test]
fn a_cut_at_every_length_is_an_error() {
    let (scratch, one, all) = (Scratch::new(), to_bytes(nested()).unwrap(), every_kind_file());
    for len in 0..one.len() {
        assert_fails(
            load::<Stored>(scratch.write("cut.tsr", &one[..len])),
            ErrorKind::Corrupt,
            "cut.tsr",
        );
    }
    (0..all.len()).for_each(|len| assert!(verify(&all[..len]).is_err(), "{len}"));
    assert!(verify(&[&all[..], &[0]].concat()).is_err());
}

#[test]
fn a_flip_of_every_bit_is_an_error() {
    let flipped = |file: &[u8], bit: usize| {
        let mut file = file.to_vec();
        file[bit / 8] ^= 1 << (bit % 8);
        file
    };
    let (one, all) = (to_bytes(nested()).unwrap(), every_kind_file());
    verify(&all).unwrap();
    (0..8 * one.len())
        .for_each(|bit| assert!(from_bytes::<Stored>(&flipped(&one, bit)).is_err(), "{bit}"));
    (0..all.len())
        .for_each(|byte| assert!(verify(&flipped(&all, 8 * byte + byte % 8)).is_err(), "{byte}"));
}

#[test]
fn a_newer_version_is_named() {
    let mut file = to_bytes(ids()).unwrap();
    file[8] = 2;
    assert_fails(from_bytes::<Stored>(&file), ErrorKind::Unsupported, "format version 2");
}

#[test]
fn a_length_beyond_the_file_is_refused_before_it_is_allocated() {
    let edited = |old: u64| {
        from_bytes::<Stored>(&with_footer_edit(
            to_bytes(ids()).unwrap(),
            &old.to_le_bytes(),
            &(1u64 << 55).to_le_bytes(),
        ))
    };
    assert_fails(edited(28), ErrorKind::Corrupt, "reach beyond the data");
    assert_fails(edited(7), ErrorKind::Corrupt, "a section has 28 bytes");
    // The number of tensors, and the length of the name.
    assert_fails(edited(1), ErrorKind::Corrupt, "cannot be decoded");
    assert_fails(edited(6), ErrorKind::Corrupt, "cannot be decoded");
}

#[test]
fn a_kind_from_a_later_release_leaves_the_other_tensors_readable() {
    let mut file = with_footer_edit(every_kind_file(), b"ragged", b"sparse");
    let reader = Reader::from_vec(file.clone()).unwrap();
    assert_fails(
        reader.get::<Stored>("ids"),
        ErrorKind::Unsupported,
        "`sparse` needs a later release",
    );
    assert_eq!(reader.get::<RaggedTensor<f32>>("nested").unwrap(), nested());
    reader.verify(&Sequential).unwrap();
    file[64] ^= 1;
    assert_fails(verify(&file), ErrorKind::Corrupt, "checksum");
}

#[test]
fn splits_and_bools_are_validated_even_when_mapped() {
    let scratch = Scratch::new();
    let bytes = |splits: [i64; 6]| splits.map(i64::to_le_bytes).concat();
    for bad in [[1, 2, 5, 6, 6, 7], [0, 5, 2, 6, 6, 7], [0, 2, 5, 6, 6, 8], [0, 2, 5, 6, 6, 6]] {
        let file = with_data_edit(&ids(), &bytes([0, 2, 5, 6, 6, 7]), &bytes(bad));
        assert_fails(verify(&file), ErrorKind::Corrupt, "row splits");
        assert_fails(
            mapped(&scratch.write("s", file)).get::<Stored>("values"),
            ErrorKind::Corrupt,
            "row splits",
        );
    }
    let file = with_data_edit(&vec![true, true], &[1, 1], &[1, 2]);
    assert_fails(
        mapped(&scratch.write("b", file)).get::<Stored>("values"),
        ErrorKind::Corrupt,
        "not a bool",
    );
}

#[test]
fn strings_are_validated_even_when_mapped() {
    let (scratch, strings) = (Scratch::new(), tensor_of(["a", "\u{e9}", "bc"]));
    let ends = |ends: [i64; 4]| ends.map(i64::to_le_bytes).concat();
    for file in [
        with_data_edit(&strings, "a\u{e9}bc".as_bytes(), b"a\xc3(bc"),
        with_data_edit(&strings, &ends([0, 1, 3, 5]), &ends([0, 1, 2, 5])),
    ] {
        assert_fails(verify(&file), ErrorKind::Corrupt, "row 1 is not UTF-8");
        assert_fails(
            mapped(&scratch.write("s", file)).get::<Stored>("values"),
            ErrorKind::Corrupt,
            "row 1 is not UTF-8",
        );
    }
}

#[test]
fn damage_is_met_only_by_reads_that_verify_its_block() {
    let (scratch, mut file) = (Scratch::new(), to_bytes(large()).unwrap());
    file[64 + (1 << 20)] ^= 1;
    let path = scratch.write("large.tsr", file);
    let rows = |rows| Load::new().rows(rows).run::<RaggedTensor<u32>>(&Sequential, &path);
    assert_eq!(rows(10..20).unwrap(), rows_of(&large(), 10..20));
    assert_fails(rows(140_000..140_010), ErrorKind::Corrupt, "bytes 1048640..");
    assert!(mapped(&path).get::<Stored>("values").is_ok());
    assert_fails(mapped(&path).verify(&Sequential), ErrorKind::Corrupt, "checksum");
}
