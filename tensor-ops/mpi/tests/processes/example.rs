//! `classify_mpi`, on lines whose words give their label away.

use std::fs;
use std::path::Path;

use crate::launch::{Ending, Transport, finish, mpirun};

fn classify(ranks: usize, folder: &Path, options: &str) -> Ending {
    let test = std::env::current_exe().unwrap();
    let program = test.ancestors().nth(2).unwrap().join("examples/classify_mpi");
    assert!(program.exists(), "`cargo test` builds the example only if it is given no target");
    let mut command = mpirun(ranks, Transport::SharedMemory);
    finish(command.current_dir(folder).arg(program).args(options.split(' ')))
}

/// The first and the mean loss of each epoch that a job trained, and its accuracy.
fn figures(Ending { succeeded, output }: &Ending) -> Vec<f64> {
    assert!(succeeded, "{output}");
    let words = output.split([' ', ',', '\n']).filter(|word| word.contains('.'));
    words.filter_map(|word| word.parse().ok()).collect()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let all_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4);
    assert!(actual.len() == expected.len() && all_close, "{actual:?} is not {expected:?}");
}

#[test]
fn the_example_learns_the_same_on_any_ranks_and_resumes_on_others() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    // The last batch has one line, so some ranks have none of it.
    let line = |n: usize| format!("label{} common word{} rare{}\n", n % 3, n % 6, n % 50);
    fs::write(folder.join("train"), String::from_iter((0..257).map(line))).unwrap();
    fs::write(folder.join("test"), String::from_iter((300..319).map(line)) + "unknown common")
        .unwrap();

    let alone = figures(&classify(1, folder, "train test"));
    assert_eq!((alone.len(), alone[8]), (9, 0.95));
    assert_close(
        &figures(&classify(3, folder, "train test --checkpoint saved --epochs 2"))[..4],
        &alone[..4],
    );
    assert_close(&figures(&classify(2, folder, "train test --checkpoint saved")), &alone[4..]);

    for (options, words) in
        [("test test --checkpoint saved", "other words"), ("train missing", "missing")]
    {
        let Ending { succeeded, output } = classify(2, folder, options);
        assert!(
            !succeeded && output.matches("error: ").count() == 1 && output.contains(words),
            "{output}"
        );
    }
}
