use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Barrier, OnceLock};
use std::thread;
use std::time::Duration;

use tensor_ops::graph::{Dims, Feed, Graph, Node, Session, Variable};
use tensor_ops::{ErrorKind, Reduce, ScatterRows, Tensor, s, tensor};

use super::{assert_error, session};

/// Large enough that a writer waits for its readers.
fn large_table(graph: &Graph) -> Variable<i64> {
    graph.variable("table", Tensor::zeros([4096, 4]).unwrap())
}

fn address(session: &Session, table: &Variable<i64>) -> usize {
    session.run(table, Feed::new()).unwrap().as_slice().as_ptr().addr()
}

/// The table's first cell, read only after `pause` has been called in the middle of the run.
fn first_cell_after(
    graph: &Graph,
    table: &Node<i64>,
    pause: impl Fn() + Send + Sync + 'static,
) -> Node<i64> {
    let zero = graph.constant(0).map(move |zero: i64| {
        pause();
        zero
    });
    table.gather(zero, 0).slice(s![0])
}

#[test]
fn a_run_reads_variables_as_they_were_and_its_updates_land_together() {
    let graph = Graph::new();
    let (a, b) = (graph.variable("a", [1, 2]), graph.variable("b", [3, 4]));
    let updates = [a.assign(&b), b.assign(&a), b.assign_add(10), b.scatter_rows([0], 7)];
    let (sum, session) = (&a + 2 * &b, session(graph));
    let backwards = Vec::from_iter(updates.iter().rev().chain(&updates));
    assert_eq!(session.run((backwards, &sum), Feed::new()).unwrap().1, tensor![7, 10]);
    assert_eq!(session.run([&a, &b], Feed::new()).unwrap(), [tensor![3, 4], tensor![7, 12]]);
}

#[test]
fn a_failed_run_changes_no_variable() {
    let graph = Graph::new();
    let (count, table) =
        (graph.variable("count", 0), graph.variable("table", tensor![[1, 2], [3, 4]]));
    let fed = graph.placeholder::<i32>("fed", Dims::unknown());
    let add_rows = ScatterRows::new().reduce(Reduce::Add).update(&table, [1, 1], 5);
    let good = [count.assign_add(1), add_rows, table.assign_add(1), table.scatter_rows([0], 9)];
    let (bad_row, bad_shape) = (table.scatter_rows(&fed, 0), table.assign(&fed).named("set"));
    let (bad_node, session) = (1 / (&fed - 2), session(graph));
    let feed = Feed::new().with(&fed, [2]);
    assert_eq!(session.run((&good, &bad_row), &feed).unwrap_err().kind(), ErrorKind::OutOfRange);
    assert_eq!(
        session.run((&good, &bad_node), &feed).unwrap_err().kind(),
        ErrorKind::DivisionByZero
    );
    let message = "node `set`: the variable has shape [2, 2], but was given [1]";
    assert_error(session.run((&good, &bad_shape), &feed), ErrorKind::Shape, message);
    let unchanged = (Tensor::scalar(0), tensor![[1, 2], [3, 4]]);
    assert_eq!(session.run((&count, &table), Feed::new()).unwrap(), unchanged);
}

#[test]
fn an_update_changes_neither_a_fetched_value_nor_the_initial_one_nor_another_session() {
    let (graph, initial) = (Graph::new(), tensor![1, 2]);
    let v = graph.variable("v", &initial);
    let update = v.scatter_rows([0], 9);
    let (first, second) = (session(graph.clone()), session(graph));
    let fetched = first.run(&v, Feed::new()).unwrap();
    first.run(&update, Feed::new()).unwrap();
    assert_eq!(first.run(&v, Feed::new()).unwrap(), tensor![9, 2]);
    for old in [fetched, initial, second.run(&v, Feed::new()).unwrap()] {
        assert_eq!(old, tensor![1, 2]);
    }
}

#[test]
fn a_row_update_copies_no_table_even_when_its_rows_come_from_it() {
    let (graph, initial) = (Graph::new(), Tensor::from_fn([4096, 4], |n| n as i64).unwrap());
    let start = initial.as_slice().as_ptr().addr();
    let table = graph.variable("table", initial);
    let (update, row) = (table.scatter_rows([0], table.slice(s![1..2])), table.slice(s![0]));
    let session = session(graph);
    session.run(&update, Feed::new()).unwrap();
    assert_eq!(session.run(&row, Feed::new()).unwrap(), tensor![4, 5, 6, 7]);
    assert_eq!(address(&session, &table), start);
}

#[test]
fn a_row_update_waits_for_a_reader_and_does_not_copy() {
    let (graph, reading) = (Graph::new(), Arc::new(Barrier::new(2)));
    let (table, inside) = (large_table(&graph), reading.clone());
    let slow = first_cell_after(&graph, &table, move || {
        inside.wait();
        thread::sleep(Duration::from_millis(30));
    });
    let (update, session) = (table.scatter_rows([0], 1), session(graph));
    let before = address(&session, &table);
    thread::scope(|scope| {
        let reader = scope.spawn(|| session.run(&slow, Feed::new()).unwrap());
        reading.wait();
        session.run(&update, Feed::new()).unwrap();
        assert_eq!(reader.join().unwrap(), Tensor::scalar(0));
    });
    assert_eq!(address(&session, &table), before);
    assert_eq!(session.run(&table, Feed::new()).unwrap()[[0, 0]], 1);
}

/// A work-stealing pool can do this to a run, on the run's own thread or on one that it waits for.
#[test]
fn an_update_that_a_reader_waits_for_does_not_deadlock() {
    for on_another_thread in [false, true] {
        let (graph, shared) = (Graph::new(), Arc::new(OnceLock::<Session>::new()));
        let (table, inner) = (large_table(&graph), Arc::downgrade(&shared));
        let update = table.scatter_rows([0], 1);
        let interrupted = first_cell_after(&graph, &table, move || {
            let run = || inner.upgrade().unwrap().get().unwrap().run(&update, Feed::new()).unwrap();
            if on_another_thread { thread::scope(|scope| drop(scope.spawn(run))) } else { run() }
        });
        let session = shared.get_or_init(|| session(graph));
        assert_eq!(session.run(&interrupted, Feed::new()).unwrap(), Tensor::scalar(0));
        assert_eq!(session.run(&table, Feed::new()).unwrap()[[0, 0]], 1);
    }
}

#[test]
fn a_run_that_overwrites_what_it_read_keeps_an_update_that_landed_between() {
    let (graph, shared) = (Graph::new(), Arc::new(OnceLock::<Session>::new()));
    let (v, inner, done) =
        (graph.variable("v", 1), Arc::downgrade(&shared), AtomicBool::new(false));
    let add = v.assign_add(10);
    let doubled = v.map(move |v| {
        if !done.swap(true, SeqCst) {
            inner.upgrade().unwrap().get().unwrap().run(&add, Feed::new()).unwrap();
        }
        2 * v
    });
    let double = v.assign(&doubled);
    let session = shared.get_or_init(|| session(graph));
    assert_eq!(session.run((&doubled, &double), Feed::new()).unwrap().0, Tensor::scalar(22));
    assert_eq!(session.run(&v, Feed::new()).unwrap(), Tensor::scalar(22));
}

#[test]
fn concurrent_runs_lose_no_update_and_see_none_in_part() {
    const THREADS: i64 = 4;
    const RUNS: i64 = 200;
    let graph = Graph::new();
    let (added, assigned, table) =
        (graph.variable(None, 0i64), graph.variable(None, 0i64), large_table(&graph));
    let add =
        (added.assign_add(1), ScatterRows::new().reduce(Reduce::Add).update(&table, [7, 4000], 1));
    let assign = assigned.assign(&assigned + 1);
    let (lag, rows) = (table.gather([7, 4000], 0) - &added, table.gather([7, 4000], 0));
    let session = session(graph);
    thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                for _ in 0..RUNS {
                    session.run(&add, Feed::new()).unwrap();
                    session.run(&assign, Feed::new()).unwrap();
                    assert_eq!(session.run(&lag, Feed::new()).unwrap().as_slice(), [0; 8]);
                }
            });
        }
    });
    for total in session.run([&*added, &*assigned, &rows], Feed::new()).unwrap() {
        assert!(total.as_slice().iter().all(|&total| total == THREADS * RUNS), "{total}");
    }
}

/// Its kernels may wait for a thread that is in another run.
#[test]
fn a_run_that_starts_again_holds_no_lock() {
    let (graph, shared) = (Graph::new(), Arc::new(OnceLock::<Session>::new()));
    let (v, other) = (graph.variable("v", 1), graph.variable("other", 5));
    let (add, inner, done) = (v.assign_add(10), Arc::downgrade(&shared), AtomicBool::new(false));
    let double = v.assign(v.map(move |v| {
        let session = inner.upgrade().unwrap();
        let session = session.get().unwrap();
        if !done.swap(true, SeqCst) {
            session.run(&add, Feed::new()).unwrap();
        }
        let read = || session.run(&other, Feed::new()).unwrap()[[]];
        v * thread::scope(|scope| scope.spawn(read).join().unwrap())
    }));
    let session = shared.get_or_init(|| session(graph));
    session.run(&double, Feed::new()).unwrap();
    assert_eq!(session.run(&v, Feed::new()).unwrap(), Tensor::scalar(55));
}

#[test]
fn a_run_that_always_updates_what_it_read_gives_up() {
    let (graph, shared) = (Graph::new(), Arc::new(OnceLock::<Session>::new()));
    let (v, inner) = (graph.variable("v", 0), Arc::downgrade(&shared));
    let add = v.assign_add(1);
    let negate = v.assign(v.map(move |v| {
        inner.upgrade().unwrap().get().unwrap().run(&add, Feed::new()).unwrap();
        -v
    }));
    let session = shared.get_or_init(|| session(graph));
    let error = session.run(&negate, Feed::new()).unwrap_err();
    assert!(error.to_string().contains("during each of 100 tries"), "{error}");
    assert_eq!(session.run(&v, Feed::new()).unwrap(), Tensor::scalar(100));
}
