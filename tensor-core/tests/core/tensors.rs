use tensor_core::testing::on_every_backend;
use tensor_core::*;

#[test]
fn ranges_pick_what_python_picks() {
    let x = Tensor::from_iter(0..5i64);
    for (start, stop) in (-7..8i64).flat_map(|start| (-7..8i64).map(move |stop| (start, stop))) {
        let [from, to] = [start, stop].map(|end| if end < 0 { end + 5 } else { end });
        for step in 1..4 {
            let up = Vec::from_iter((0..5).filter(|&n| from <= n && n < to).step_by(step));
            assert_eq!(x.slice(s![start..stop;step]).unwrap(), up);
            let down = Vec::from_iter((0..5).rev().filter(|&n| to < n && n <= from).step_by(step));
            assert_eq!(x.slice(s![start..stop;-(step as i64)]).unwrap(), down);
        }
    }
    assert_eq!(x.slice(s![..;isize::MIN]).unwrap(), [4]);
    assert!(x.slice(s![..;0]).is_err() && x.slice(s![5]).is_err() && x.slice(s![0, 0]).is_err());
}

#[test]
fn strided_views_read_copy_and_write_the_right_elements() {
    let x = Tensor::from_fn([35, 3, 37], |n| n).unwrap();
    for axes in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        for step in [1, -1, 2isize] {
            let key = s![1.., ..;step, ..;step];
            let view = x.transpose(axes).unwrap().slice(key).unwrap();
            let expected = Tensor::from_fn(view.shape(), |n| {
                let [b, c] = [view.shape()[1], view.shape()[2]];
                let along =
                    |n: usize, len: usize| if step < 0 { len - 1 - n } else { n * step as usize };
                let at = [n / c / b + 1, along(n / c % b, b), along(n % c, c)];
                (0..3).map(|axis| at[axis] * [111, 37, 1][axes[axis] as usize]).sum()
            })
            .unwrap();
            assert!(view.iter().eq(expected.as_slice()));
            on_every_backend(|backend| {
                assert_eq!(Tensor::copy_of(backend, &view).unwrap(), expected)
            });
            let mut out = Tensor::zeros(x.shape()).unwrap();
            let mut target = out.view_mut().unwrap().into_transposed(axes).unwrap();
            target.slice_mut(key).unwrap().assign(&expected).unwrap();
            let written = out.as_slice().iter().enumerate().filter(|&(_, &value)| value != 0);
            assert_eq!(written.map(|(n, &value)| assert_eq!(n, value)).count(), expected.len());
        }
    }
}

#[test]
fn arange_is_exact_at_the_ends_of_a_type() {
    assert_eq!(Tensor::arange(i8::MIN, i8::MAX, 127).unwrap(), [-128, -1, 126]);
    assert_eq!(Tensor::arange(u64::MAX - 1, u64::MAX, 1).unwrap(), [u64::MAX - 1]);
    assert_eq!(Tensor::arange(1.0, 0.0, -0.4).unwrap().len(), 3);
    assert!(Tensor::arange(3, 0, 1).unwrap().is_empty() && Tensor::arange(0, 3, 0).is_err());
}

#[test]
fn sizes_that_cannot_be_allocated_are_errors() {
    let one = tensor![1u8];
    let huge = one.broadcast_to([usize::MAX / 4]).unwrap();
    let errors =
        [huge.to_tensor().err(), huge.to_vec().err(), Tensor::full([usize::MAX, 2], 0).err()];
    assert_eq!(errors.map(|error| error.unwrap().kind()), [ErrorKind::OutOfMemory; 3]);
}

#[test]
fn shared_and_foreign_storage_is_never_written() {
    let original = tensor![1, 2];
    for mut x in [original.clone(), Tensor::from_owner([1, 2], [2]).unwrap()] {
        assert_eq!(x.view_mut().unwrap_err().kind(), ErrorKind::SharedStorage);
        x.make_unique().unwrap();
        x.as_mut_slice().unwrap()[0] = 9;
        assert_eq!((x.to_vec(), original.to_vec()), (vec![9, 2], vec![1, 2]));
    }
}

#[test]
fn bytes_of_any_alignment_become_checked_elements() {
    let bytes = Tensor::from_iter([7; 12]);
    for start in 0..4 {
        let any =
            AnyTensor::from_bytes(bytes.slice_rows(start..start + 8).unwrap(), DType::U32, [2])
                .unwrap();
        assert_eq!(any.as_slice::<u32>().unwrap(), [0x0707_0707; 2]);
        assert_eq!(any.downcast::<i32>().unwrap_err().kind(), ErrorKind::Type);
    }
    assert_eq!(
        AnyTensor::from_bytes(bytes, DType::Bool, [12]).unwrap_err().kind(),
        ErrorKind::Corrupt
    );
}

#[test]
fn arrays_nested_above_the_rank_limit_can_be_read_but_not_written() {
    use tensor_core::{AsView, AsViewMut};

    let mut deep = [[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[7]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]];
    assert_eq!(deep.as_view().reshape([1]).unwrap(), [7]);
    let error = (&mut deep).as_view_mut().unwrap_err();
    assert_eq!(error.to_string(), "rank 33 is above the limit of 32");
}
