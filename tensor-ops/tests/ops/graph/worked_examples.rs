use tensor_core::testing::on_every_backend;
use tensor_ops::graph::{Dims, Feed, Graph};
use tensor_ops::{ErrorKind, Tensor, TopK, s, tensor};

use super::{assert_error, session};

#[test]
fn constants_need_no_feed() {
    let graph = Graph::new();
    let two = graph.constant(1) + graph.constant(1);
    assert_eq!(session(graph).run(&two, Feed::new()).unwrap(), Tensor::scalar(2));
}

#[test]
fn a_placeholder_takes_its_feed() {
    let graph = Graph::new();
    let x = graph.placeholder::<i32>("x", Dims::scalar());
    let z = &x + 1;
    assert_eq!(session(graph).run(&z, Feed::new().with(&x, 2)).unwrap(), Tensor::scalar(3));
}

#[test]
fn one_session_takes_many_feeds() {
    let graph = Graph::new();
    let (a, b) = (graph.placeholder::<f32>("a", [2]), graph.placeholder::<f32>("b", [2]));
    let product = &a * &b;
    let session = session(graph);
    let feed = Feed::new().with(&a, [2.0, 1.0]).with(&b, [1.0, 2.0]);
    assert_eq!(session.run(&product, feed).unwrap(), tensor![2.0, 2.0]);

    #[cfg(feature = "ndarray-0_17")]
    {
        let feed = Feed::new().with(&a, [2.0, -1.0]).with(&b, ndarray::array![0.0f32, 1.0]);
        assert_eq!(session.run(&product, feed).unwrap(), tensor![0.0, -1.0]);
        let integers = Feed::new().with(&a, [2.0, -1.0]).with("b", ndarray::array![0i64, 1]);
        let message = "placeholder `b` takes f32, but was fed i64";
        assert_error(session.run(&product, integers), ErrorKind::Type, message);
    }
}

#[test]
fn a_placeholder_with_no_shape_takes_any() {
    let graph = Graph::new();
    let x = graph.placeholder::<i32>("x", Dims::unknown());
    let (z, session) = (&x + 1, session(graph));
    assert_eq!(session.run(&z, Feed::new().with(&x, 1)).unwrap(), Tensor::scalar(2));
    assert_eq!(session.run(&z, Feed::new().with(&x, [[1], [2]])).unwrap(), tensor![[2], [3]]);
}

#[test]
fn an_unfed_placeholder_is_an_error_with_its_name_and_type() {
    let graph = Graph::new();
    let first = graph.placeholder::<f32>(None, Dims::unknown());
    let second = graph.placeholder::<i64>(None, [None, Some(3)]);
    let session = session(graph);
    let message = "placeholder `Placeholder` (f32, shape [..]) was not fed";
    assert_error(session.run(&first, Feed::new()), ErrorKind::Missing, message);
    let message = "placeholder `Placeholder_1` (i64, shape [?, 3]) was not fed";
    assert_error(session.run(&second, Feed::new()), ErrorKind::Missing, message);
}

#[test]
fn a_default_stands_in_until_it_is_fed() {
    let graph = Graph::new();
    let a = graph.placeholder_with_default("a", Dims::scalar(), 1);
    let (z, session) = (&a + 1, session(graph));
    assert_eq!(session.run(&z, Feed::new()).unwrap(), Tensor::scalar(2));
    assert_eq!(session.run(&z, Feed::new().with(&a, -1)).unwrap(), Tensor::scalar(0));
}

#[test]
fn the_top_k_gate_keeps_the_softmax_of_each_rows_best() {
    let graph = Graph::new();
    let a = graph.placeholder::<f32>("a", [None, None]);
    let k = graph.placeholder::<i32>("k", Dims::scalar());
    let best = TopK::new(0).sorted(false).node_with_k(&a, &k);
    let weights = best.values.softmax(-1);
    let column = graph.range(0, a.shape().slice(s![0]), 1).unsqueeze(1);
    let rows = column.tile(graph.stack([&graph.constant(1), &k], 0));
    let gate = graph.scatter_nd(graph.stack([&rows, &best.indices], -1), &weights, a.shape());
    assert_eq!(gate.dims(), &Dims::of_rank(2));

    let session = session(graph);
    let feed = Feed::new().with(&a, [[2.0, 5.0, 4.0, 7.0], [7.0, 5.0, 6.0, 8.0]]).with(&k, 2);
    let expected = [0.0, 0.11920291, 0.0, 0.880797, 0.26894143, 0.0, 0.0, 0.7310586];
    on_every_backend(|backend| {
        let gate = session.run_on(backend, &gate, &feed).unwrap();
        assert_eq!(gate.shape(), [2, 4]);
        assert!(gate.as_slice().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{gate}");
    });
}
