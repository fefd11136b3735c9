use ndarray::{ArrayD, ArrayViewD, ArrayViewMutD, array};
use tensor_core::{AsViewMut, Tensor, s, tensor};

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
