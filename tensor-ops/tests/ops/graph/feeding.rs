use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tensor_core::testing::assert_uses_threads;
use tensor_ops::graph::*;
use tensor_ops::{ErrorKind, Sequential, Tensor, ragged, s, tensor};

use super::{assert_error, session};

#[test]
fn sessions_and_handles_can_be_shared_between_threads() {
    fn handle<T: Clone + Send + Sync + 'static>() {}
    fn shared<T: Send + Sync>() {}
    handle::<(Node<f32>, RaggedNode<i64>, Variable<f32>, Update, Graph)>();
    handle::<(Dims, FilterNodes, SelectionNodes<f32>, Node<f32, kind::Shards>)>();
    #[cfg(feature = "matmul")]
    handle::<HitsNodes>();
    shared::<(Session, Feed<'_>)>();
}

#[test]
fn fetches_come_back_in_the_structure_that_asked_for_them() {
    let graph = Graph::new();
    let x = graph.constant([1, 2]);
    let (y, positive) = (10 - &x, x.greater(1));
    let session = session(graph);
    let (list, (mask, [again])) =
        session.run((vec![&y, &x, &y], (&positive, [&x])), Feed::new()).unwrap();
    assert_eq!(list, [tensor![9, 8], tensor![1, 2], tensor![9, 8]]);
    assert_eq!((mask, again), (tensor![false, true], tensor![1, 2]));
    assert!(session.run(&[] as &[Node<i32>], Feed::new()).unwrap().is_empty());
    assert!(
        session.run(&y, Feed::new()).unwrap().as_mut_slice().is_ok(),
        "a result is the caller's"
    );
}

#[test]
fn feeds_and_views_of_them_are_not_copied() {
    let graph = Graph::new();
    let x = graph.placeholder::<i32>("x", Dims::unknown());
    let corner = x.transpose([1, 0]).slice(s![.., ..2]);
    let of_result = (graph.constant([1, 2]) + 1).broadcast_to([1i64 << 40, 2]).slice(s![-1]);
    let row = tensor![1, 2, 3];
    let too_large_to_copy = row.broadcast_to([1 << 40, 3]).unwrap();
    let fetched =
        session(graph).run((&corner, &of_result), Feed::new().with(&x, too_large_to_copy));
    assert_eq!(fetched.unwrap(), (tensor![[1, 1], [2, 2], [3, 3]], tensor![2, 3]));
}

#[test]
fn a_constant_is_shared_and_is_let_go_with_its_session() {
    let owner: Arc<[f32]> = [1.0, 2.0].into();
    let graph = Graph::new();
    let table = graph.constant(Tensor::from_owner(owner.clone(), [2]).unwrap());
    let session = session(graph);
    assert_eq!(session.run(&table, Feed::new()).unwrap().as_slice().as_ptr(), owner.as_ptr());
    drop(session);
    assert_eq!(Arc::strong_count(&owner), 1, "{table:?} does not keep it");
}

#[test]
fn a_ragged_feed_may_be_a_window_of_rows() {
    let graph = Graph::new();
    let rows = graph.ragged_placeholder::<i32>("rows", [None, None]);
    let fetches = (&rows, rows.row_splits(), rows.flat_values());
    let all = ragged![[1, 2], [3, 4, 5], [6], []];
    let feed = Feed::new().with("rows", all.view().slice_rows(1..).unwrap());
    let expected = (ragged![[3, 4, 5], [6], []], tensor![0, 3, 4, 4], tensor![3, 4, 5, 6]);
    assert_eq!(session(graph).run(fetches, feed).unwrap(), expected);
}

#[test]
fn only_what_the_fetches_need_is_computed_and_only_once() {
    let (graph, calls) = (Graph::new(), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let x = graph.placeholder::<usize>("x", Dims::scalar());
    let counted = x.map(move |x| x + counter.fetch_add(1, Relaxed));
    let y = graph.placeholder_with_default("y", Dims::unknown(), &counted + &counted);
    let (z, session) = (&y + 1, session(graph));

    assert_eq!(session.run(&z, Feed::new().with(&y, 5)).unwrap(), Tensor::scalar(6));
    assert_eq!(calls.load(Relaxed), 0);
    assert_eq!(session.run(&z, Feed::new().with(&x, 5)).unwrap(), Tensor::scalar(11));
    assert_eq!(calls.load(Relaxed), 1);
    assert_eq!(session.run(&z, Feed::new()).unwrap_err().kind(), ErrorKind::Missing);
}

#[test]
fn bad_feeds_name_the_node_and_leave_the_session_usable() {
    let graph = Graph::new();
    let x = graph.placeholder::<u64>("x", [None, Some(2)]);
    let lists = graph.ragged_placeholder::<u64>("lists", [Some(1), None]);
    let y = (12 / &x).named("y");
    let foreign = Graph::new().placeholder::<u64>("x", [1, 2]);
    let session = session(graph);
    let (good, two_rows) = ([[1u64, 2]], ragged![[1u64], [2]]);
    let feed = Feed::new;
    use ErrorKind::*;
    for (feed, kind, message) in [
        (feed().with(&x, [1, 2]), Shape, "placeholder `x` takes shape [?, 2], but was fed [2]"),
        (feed().with(&x, [[1]]), Shape, "placeholder `x` takes shape [?, 2], but was fed [1, 1]"),
        (
            feed().with(&lists, &two_rows),
            Shape,
            "placeholder `lists` takes shape [1, ~], but was fed [2, ~]",
        ),
        (feed().with("x", [[1usize, 2]]), Type, "placeholder `x` takes u64, but was fed usize"),
        (feed().with("x", &two_rows), Type, "placeholder `x` takes u64, but was fed ragged u64"),
        (feed().with("lists", good), Type, "placeholder `lists` takes ragged u64, but was fed u64"),
        (feed().with("z", good), Missing, "no placeholder is named `z`"),
        (
            feed().with(&y, good),
            InvalidArgument,
            "node `y` is not a placeholder, and cannot be fed",
        ),
        (feed().with(&foreign, good), InvalidArgument, "node `x` belongs to another graph"),
        (feed().with(&x, good).with("x", good), InvalidArgument, "placeholder `x` was fed twice"),
    ] {
        assert_error(session.run(&y, feed), kind, message);
    }
    let error = session.run(&y, feed().with(&x, [[1, 0]])).unwrap_err();
    assert_eq!(error.kind(), DivisionByZero);
    assert!(error.to_string().starts_with("node `y`: divide: "), "{error}");
    assert_error(
        session.run(&foreign, feed()),
        InvalidArgument,
        "node `x` belongs to another graph",
    );
    assert_eq!(session.run(&y, feed().with(&x, good)).unwrap(), tensor![[12, 6]]);
}

#[test]
fn a_node_made_after_its_session_is_refused() {
    let graph = Graph::new();
    let x = graph.constant(1);
    let early = session(graph.clone());
    let y = (&x + 1).named("y");
    let late = session(graph);
    let z = (&y + 1).named("z");
    let message = |name| format!("node `{name}` was made after the session was created");
    assert_error(early.run(&y, Feed::new()), ErrorKind::InvalidArgument, &message("y"));
    assert_error(late.run(&z, Feed::new()), ErrorKind::InvalidArgument, &message("z"));
    assert_eq!(late.run(&y, Feed::new()).unwrap(), Tensor::scalar(2));
}

#[test]
fn counts_and_shapes_that_are_fed_are_checked() {
    let graph = Graph::new();
    let (x, n) = (graph.constant([3, 1, 2]), graph.placeholder::<i64>("n", Dims::unknown()));
    let (best, tiled, reshaped) = (x.top_k(&n).values, x.tile(&n), x.reshape(&n));
    let defaulted = graph.placeholder_with_default("pair", [2], &n);
    let session = session(graph);
    let kind =
        |node, n: Tensor<i64>| session.run(node, Feed::new().with("n", n)).unwrap_err().kind();
    assert_eq!(kind(&best, Tensor::scalar(-1)), ErrorKind::InvalidArgument);
    assert_eq!(kind(&best, Tensor::scalar(4)), ErrorKind::InvalidArgument);
    assert_eq!(kind(&best, tensor![1]), ErrorKind::Shape);
    assert_eq!(kind(&tiled, tensor![-1]), ErrorKind::InvalidArgument);
    assert_eq!(kind(&tiled, tensor![i64::MAX]), ErrorKind::OutOfMemory);
    assert_eq!(kind(&reshaped, tensor![2, -1]), ErrorKind::Shape);
    assert_eq!(kind(&reshaped, Tensor::full([33], 1).unwrap()), ErrorKind::Shape);
    let message = "node `pair`: its shape is [2], but its default's is []";
    assert_error(session.run(&defaulted, Feed::new().with(&n, 1)), ErrorKind::Shape, message);
}

#[test]
fn nodes_run_on_the_backend() {
    let graph = Graph::new();
    let y = graph.constant(Tensor::<f32>::zeros([1 << 20]).unwrap()) + 1.0;
    let session = session(graph);
    assert_uses_threads(|backend| drop(session.run_on(backend, &y, Feed::new()).unwrap()));
}

#[test]
fn more_sets_of_fetches_than_the_cache_holds_all_run() {
    let graph = Graph::new();
    let nodes = Vec::from_iter((0..1100).map(|n| graph.constant(n)));
    let session = session(graph);
    for n in (0..1100).chain(0..3) {
        assert_eq!(session.run(&nodes[n as usize], Feed::new()).unwrap(), Tensor::scalar(n));
    }
}

#[test]
fn a_chain_of_100_000_nodes_builds_runs_and_drops_on_a_small_stack() {
    let chain = || {
        let graph = Graph::new();
        let (x, one) = (graph.placeholder::<i32>("x", Dims::scalar()), graph.constant(1));
        let last = (0..100_000).fold(x.clone(), |sum, _| sum + &one);
        Session::new(graph, Sequential)?.run(&last, Feed::new().with(&x, 7))
    };
    let thread = std::thread::Builder::new().stack_size(512 << 10).spawn(chain).unwrap();
    assert_eq!(thread.join().unwrap().unwrap(), Tensor::scalar(100_007));
}

#[test]
fn a_ragged_default_gives_way_to_a_feed_and_nodes_are_found_by_name() -> tensor_ops::Result<()> {
    let graph = Graph::new();
    let seen = graph.ragged_placeholder_with_default("seen", [None, None], ragged![[7, 8], []]);
    let _ = seen.sum(1).named("totals");
    let session = session(graph);
    let totals: tensor_ops::graph::Node<i32> = session.node("totals")?;
    assert_eq!(session.run(&totals, Feed::new())?, [15, 0]);
    assert_eq!(session.run(&totals, Feed::new().with("seen", ragged![[1]]))?, [1]);

    let find = |name| session.node::<i32, tensor_ops::graph::kind::Dense>(name);
    assert_error(find("sums"), ErrorKind::Missing, "no node is named `sums`");
    assert_error(find("seen"), ErrorKind::Type, "node `seen` gives ragged i32, not i32");
    Ok(())
}
