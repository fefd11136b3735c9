use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, array};
use tensor_core::{
    AsView, AsViewMut, ErrorKind, Partition, Selector, Sharded, Tensor, TensorView, s, tensor,
};

#[test]
fn views_convert_in_place_whatever_their_strides() {
    let mut x = tensor![[1, 2, 3], [4, 5, 6]];
    for key in [s![.., ..], s![..;-1, ..;-2], s![1, 1..], s![..;-1, 0..0], s![0..0, ..]] {
        let view = x.slice(key).unwrap();
        let array = ArrayViewD::from(view.clone());
        assert!(array.iter().map(std::ptr::from_ref).eq(view.iter().map(std::ptr::from_ref)));
        assert_eq!(view, array);
    }
    assert_eq!(ArrayViewD::from(x.broadcast_to([2, 2, 3]).unwrap()).sum(), 42);
    assert!(ArrayViewMutD::from(x.slice_mut(s![..;-1, 0..0]).unwrap()).is_empty());
    let mut column = ArrayViewMutD::from(x.slice_mut(s![..;-1, 0]).unwrap());
    column.as_view_mut().unwrap().assign([8, 9]).unwrap();
    assert_eq!(x, [[9, 2, 3], [8, 5, 6]]);
}

#[test]
fn owned_arrays_keep_their_memory_when_row_major() {
    let array = array![[1, 2], [3, 4]];
    assert_eq!(Tensor::try_from(array.clone().reversed_axes()).unwrap(), [[1, 3], [2, 4]]);
    assert_eq!(Tensor::try_from(array.clone().slice_move(ndarray::s![1.., ..])).unwrap(), [[3, 4]]);
    let address = array.as_ptr();
    assert_eq!(ArrayD::from(Tensor::try_from(array).unwrap()).as_ptr(), address);
}

#[test]
fn an_array_above_the_rank_limit_can_be_read_but_not_owned_or_written() {
    for rank in [33, 65, 100_000] {
        let shape = [vec![1; rank - 1], vec![3]].concat();
        let mut array = ArrayD::from_shape_vec(shape.clone(), vec![7, 8, 9]).unwrap();
        let view = array.as_view();
        assert_eq!(view.shape(), shape);
        assert_eq!(view.to_vec().unwrap(), [7, 8, 9]);
        assert_eq!(view.reshape([-1]).unwrap(), [7, 8, 9]);
        assert_eq!(view.slice(vec![Selector::At(0); rank - 1]).unwrap(), [7, 8, 9]);
        assert_eq!(view.to_string(), "[...]");
        assert!(format!("{view:?}").ends_with("1, 3] [...]"));
        assert_ne!(tensor![7, 8, 9], array);

        let errors = [
            view.to_tensor().err(),
            view.transpose(Vec::from_iter(0..rank as isize)).err(),
            view.unsqueeze(0).err(),
            Sharded::split(&array, 2, Partition::Mod).err(),
            TensorView::try_from(array.view()).err(),
            Tensor::try_from(array.clone()).err(),
            array.view_mut().as_view_mut().err(),
        ];
        for error in errors {
            let error = error.unwrap();
            assert_eq!(error.kind(), ErrorKind::Shape);
            assert!(error.to_string().contains("above the limit of 32"), "{error}");
        }
    }
}
