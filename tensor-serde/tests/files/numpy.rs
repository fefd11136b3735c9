//! NumPy's and safetensors' files as their own writers make them.

use std::io::{Cursor, Write};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};

use tensor_serde::*;

use crate::samples::*;

fn npy(version: u8, code: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let text = format!("{{'descr': {code}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    let length = &(text.len() as u32).to_le_bytes()[..if version == 1 { 2 } else { 4 }];
    [b"\x93NUMPY", &[version, 0][..], length, text.as_bytes(), data].concat()
}

fn deflated(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Deflated);
    for (name, bytes) in members {
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn read<L: Loadable>(bytes: Vec<u8>) -> Result<L> {
    Load::new().read(&Sequential, &Reader::from_vec(bytes)?)
}

#[test]
fn every_version_order_and_endianness_reads_the_same() {
    let (rows, columns) = ([1i16, 2, 3, 4, 5, 6], [1i16, 4, 2, 5, 3, 6]);
    for file in [
        npy(1, "'<i2'", "False", "(2L, 3L)", rows.map(i16::to_le_bytes).as_flattened()),
        npy(2, "'>i2'", "False", "(2, 3)", rows.map(i16::to_be_bytes).as_flattened()),
        npy(3, "\">i2\"", "True", "(2,3,)", columns.map(i16::to_be_bytes).as_flattened()),
    ] {
        for file in [deflated(&[("x.npy", file.clone())]), file] {
            assert_eq!(read::<Tensor<i16>>(file.clone()).unwrap(), tensor![[1, 2, 3], [4, 5, 6]]);
            let last = Load::new()
                .rows(1..)
                .read::<Tensor<i16>>(&Sequential, &Reader::from_vec(file).unwrap());
            assert_eq!(last.unwrap(), tensor![[4, 5, 6]]);
        }
    }
}

#[test]
fn what_is_not_an_array_of_numbers_is_refused_with_its_reason() {
    let refused = |code, shape| read::<Stored>(npy(1, code, "False", shape, &[2]));
    assert_fails(refused("'|O'", "(2,)"), ErrorKind::Unsupported, "np.savez(path, values=");
    assert_fails(refused("'<c8'", "(2,)"), ErrorKind::Unsupported, "`<c8`");
    assert_fails(refused("[('a', '<i4')]", "(2,)"), ErrorKind::Unsupported, "structured");
    assert_fails(refused("'<f8'", "(99999999999999,)"), ErrorKind::Corrupt, "but 1 follow");
    assert_fails(refused("'<f8'", "(-1,)"), ErrorKind::Corrupt, "expected a dimension");
    assert_fails(refused("'|b1'", "()"), ErrorKind::Corrupt, "not a bool");
}

#[test]
fn values_and_row_splits_of_any_integer_type_make_a_ragged_tensor() {
    let archive = |splits: &[u8]| {
        deflated(&[
            ("row_splits.npy", npy(1, "'|u1'", "False", "(3,)", splits)),
            ("values.npy", npy(1, "'|u1'", "False", "(3,)", &[7, 8, 9])),
            ("notes.npy", npy(1, "'<U1'", "False", "()", b"a\0\0\0")),
        ])
    };
    assert_eq!(read::<RaggedTensor<u8>>(archive(&[0, 1, 3])).unwrap(), ragged![[7], [8, 9]]);
    assert_fails(read::<Stored>(archive(&[0, 1, 4])), ErrorKind::Corrupt, "row 1 reaches 4");
}

#[test]
fn several_tensors_keep_their_names() {
    let scratch = Scratch::new();
    for name in ["a.npz", "a.safetensors"] {
        let mut writer = quick().create(&Sequential, scratch.path(name)).unwrap();
        every_kind()[..4].iter().for_each(|(name, tensor)| writer.add(name, tensor).unwrap());
        assert_fails(
            writer.add("ids.values", matrix()),
            ErrorKind::InvalidArgument,
            "`ids.values`",
        );
        writer.finish().unwrap();
        let reader = Reader::open(scratch.path(name)).unwrap();
        assert_eq!(reader.entries().len(), 4);
        every_kind()[..4]
            .iter()
            .for_each(|(name, tensor)| assert_eq!(&reader.get::<Stored>(name).unwrap(), tensor));
    }
}

#[test]
fn safetensors_are_mapped_when_aligned_and_copied_when_not() {
    let scratch = Scratch::new();
    for (size, in_place) in [(64, true), (65, false)] {
        let header =
            format!("{:size$}", r#"{"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#);
        let file =
            [&(size as u64).to_le_bytes()[..], header.as_bytes(), &1.5f32.to_le_bytes()].concat();
        let reader = mapped(&scratch.write(&format!("{size}"), file));
        let [first, second] = [(); 2].map(|()| reader.get::<Tensor<f32>>("w").unwrap());
        assert_eq!(first, tensor![1.5]);
        assert_eq!(first.as_slice().as_ptr() == second.as_slice().as_ptr(), in_place);
    }
}

#[test]
fn a_pickled_member_is_not_passed_over_for_another() {
    let member = |code| npy(1, code, "False", "(1,)", &[2]);
    let file = deflated(&[("rows.npy", member("'|O'")), ("labels.npy", member("'|u1'"))]);
    assert_fails(read::<Stored>(file.clone()), ErrorKind::Unsupported, "np.savez(path, values=");
    assert_eq!(Reader::from_vec(file).unwrap().get::<Tensor<u8>>("labels").unwrap(), [2]);
}

#[test]
fn a_dense_tensor_cannot_take_a_name_that_would_be_read_as_splits() {
    let scratch = Scratch::new();
    for file in ["a.npz", "a.safetensors"] {
        let mut writer = quick().create(&Sequential, scratch.path(file)).unwrap();
        writer.add("a.values", matrix()).unwrap();
        for name in ["a.row_splits", "row_splits_1"] {
            assert_fails(writer.add(name, matrix()), ErrorKind::InvalidArgument, "as row splits");
        }
        writer.finish().unwrap();
        assert_eq!(load::<Tensor<f32>>(scratch.path(file)).unwrap(), matrix());
    }
}

#[test]
fn a_member_of_an_unknown_number_type_is_not_passed_over_for_another() {
    let file = deflated(&[
        ("embeddings.npy", npy(1, "'<V2'", "False", "(1,)", &[0, 0])),
        ("label.npy", npy(1, "'|u1'", "False", "(1,)", &[2])),
    ]);
    assert_fails(read::<Stored>(file), ErrorKind::Unsupported, "`embeddings` cannot be read");
}

#[test]
fn strings_and_times_are_read_in_any_order_of_bytes_and_axes() {
    let wide = |text: &str, bytes: fn(u32) -> [u8; 4]| {
        Vec::from_iter(text.chars().map(u32::from).flat_map(bytes))
    };
    let grid = tensor_of(["a", "\u{e9}\u{1f600}", "", "d"]).reshape([2, 2]).unwrap();
    for file in [
        npy(1, "'<U2'", "False", "(2, 2)", &wide("a\0\u{e9}\u{1f600}\0\0d\0", u32::to_le_bytes)),
        npy(1, "'>U2'", "True", "(2, 2)", &wide("a\0\0\0\u{e9}\u{1f600}d\0", u32::to_be_bytes)),
    ] {
        assert_eq!(
            read::<StringTensor>(deflated(&[("x/", vec![]), ("x/y.npy", file.clone())])).unwrap(),
            grid
        );
        let last = Load::new()
            .rows(1..)
            .read::<StringTensor>(&Sequential, &Reader::from_vec(file).unwrap());
        assert_eq!(last.unwrap(), grid.slice_rows(1..).unwrap());
    }
    assert_eq!(
        read::<StringTensor>(npy(1, "'|S2'", "False", "(2,)", b"a\0bc")).unwrap(),
        ["a", "bc"]
    );
    assert_eq!(
        read::<Tensor<i64>>(npy(1, "'<M8[D]'", "False", "(1,)", &7i64.to_le_bytes())).unwrap(),
        [7]
    );
}

#[test]
fn a_csr_matrix_has_its_rows_beside_its_members() {
    let matrix = |format: &[u8]| {
        let list = |bytes: &[u8]| npy(1, "'|u1'", "False", &format!("({},)", bytes.len()), bytes);
        let format = ("format.npy", npy(1, "'|S3'", "False", "()", format));
        let members = [
            ("indices.npy", list(&[1, 3, 0])),
            ("indptr.npy", list(&[0, 2, 2, 3])),
            format,
            ("data.npy", list(&[5, 6, 7])),
        ];
        Reader::from_vec(deflated(&members)).unwrap()
    };
    let csr = matrix(b"csr");
    assert!(csr.entries().iter().map(Entry::name).eq(["indices", "indptr", "data"]));
    assert_eq!(csr.get::<RaggedTensor<u8>>("row_indices").unwrap(), ragged![[1, 3], [], [0]]);
    assert_eq!(csr.get::<RaggedTensor<u8>>("row_data").unwrap(), ragged![[5, 6], [], [7]]);
    assert_fails(matrix(b"csc").get::<Stored>("row_data"), ErrorKind::Unsupported, "tocsr()");
}

#[test]
fn a_pickle_and_a_pointer_are_called_what_they_are() {
    for pickle in [deflated(&[("model/data.pkl", vec![0x80, 2])]), b"\x80\x02\x8a\x0al".into()] {
        assert_fails(
            read::<Stored>(pickle),
            ErrorKind::Unsupported,
            "save its tensors as safetensors",
        );
    }
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    assert_fails(read::<Stored>(pointer.into()), ErrorKind::Unsupported, "Git LFS pointer");
}

#[test]
fn a_backend_may_read_the_archive_while_it_transposes_a_member() {
    /// Like a pool's thread, which takes other work while it waits.
    struct Stealing<'a>(&'a Reader, AtomicBool);

    impl Backend for Stealing<'_> {
        fn threads(&self) -> NonZeroUsize {
            NonZeroUsize::new(2).unwrap()
        }

        fn run(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
            let stolen = Load::new().name("y").read::<Stored>(&Sequential, self.0);
            self.1.store(stolen.is_ok(), Ordering::Relaxed);
            (0..tasks).for_each(task);
        }
    }

    let columns = npy(1, "'<f4'", "True", "(1000, 1000)", &vec![0; 4_000_000]);
    let file = deflated(&[("x.npy", columns), ("y.npy", npy(1, "'|u1'", "False", "()", &[2]))]);
    let reader = Reader::from_vec(file).unwrap();
    let backend = Stealing(&reader, false.into());
    Load::new().name("x").read::<Tensor<f32>>(&backend, &reader).unwrap();
    assert!(backend.1.into_inner());
}
