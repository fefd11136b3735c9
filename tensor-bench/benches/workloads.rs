//! Every workload on both backends, as `workload/backend/size`, then a table of speed-ups.

use std::cell::LazyCell;
use std::env;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use criterion::{BenchmarkId, Criterion, PlottingBackend, SamplingMode};
use tensor_bench::report::Estimates;
use tensor_bench::workloads::{Case, Size, WORKLOADS, Workload};
use tensor_bench::{Result, SharedBackend, folders};
use tensor_core::{Parallel, Sequential};

fn main() -> Result<()> {
    let started = SystemTime::now();
    // These keep a whole run to about five minutes. Criterion's own options override them.
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_millis(800))
        .sample_size(10)
        .nresamples(5000)
        .plotting_backend(PlottingBackend::Plotters)
        .output_directory(&folders::criterion())
        .configure_from_args();

    // Without `--bench` this is `cargo test`, which runs each benchmark once and unoptimised.
    let measuring = env::args().any(|argument| argument == "--bench");
    for workload in WORKLOADS {
        let sizes = if measuring { workload.sizes() } else { &[Size::Small] };
        bench(&mut criterion, workload, sizes);
    }
    criterion.final_summary();

    let estimates = Estimates::load(&folders::criterion(), started)?;
    if !estimates.is_empty() {
        let threads = rayon::current_num_threads();
        println!("Sequential beside Parallel on {threads} threads\n\n{}", estimates.table());
    }
    Ok(())
}

fn bench(criterion: &mut Criterion, workload: &Workload, sizes: &[Size]) {
    let backends: [(_, SharedBackend); 2] =
        [("sequential", Arc::new(Sequential)), ("parallel", Arc::new(Parallel::new()))];
    let mut group = criterion.benchmark_group(workload.name);
    group.sampling_mode(SamplingMode::Flat);
    for &size in sizes {
        // Criterion enters only the benchmarks that its filter picks, so the others make no inputs.
        let case = LazyCell::new(|| require(workload, Case::new(workload, size)));
        for (name, backend) in &backends {
            let mut call = None;
            group.bench_function(BenchmarkId::new(*name, size), |bencher| {
                let call =
                    call.get_or_insert_with(|| require(workload, case.ours(backend.clone())));
                bencher.iter(|| require(workload, call.run()));
            });
        }
    }
    group.finish();
}

/// A benchmark can fail only by panicking.
fn require<T>(workload: &Workload, result: Result<T>) -> T {
    result.unwrap_or_else(|error| panic!("{}: {error}", workload.name))
}
