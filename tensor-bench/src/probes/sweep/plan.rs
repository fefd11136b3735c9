//! What the sweep varies, for each kernel.

use std::iter::successors;

use tensor_core::{Element, Index, Tensor, bf16, f16};

use super::series::{Kernel, Series};
use crate::error::Result;
use crate::inputs::{Inputs, Prepare};
use crate::ours;
use crate::random::Random;
use crate::workloads::data;

/// The elements at each point, unless size is what varies: enough for threads to be worth using.
const ELEMENTS: usize = 1 << 22;
const WIDTHS: [usize; 7] = [1, 3, 17, 64, 100, 384, 1000];
const WIDTH: usize = 64;
const MEAN_BAG: usize = 32;
/// The side of a cube of about `ELEMENTS`.
const SIDE: usize = 160;

fn len(inputs: &Inputs, name: &str) -> Result<usize> {
    Ok(inputs.any(name)?.shape().iter().product())
}

fn of_rows(prepare: Prepare) -> Kernel {
    Kernel { prepare, elements: |inputs| Ok(len(inputs, "ids")? * inputs.any("table")?.shape()[1]) }
}

fn of_x(prepare: Prepare) -> Kernel {
    Kernel { prepare, elements: |inputs| len(inputs, "x") }
}

fn of_source(prepare: Prepare) -> Kernel {
    Kernel { prepare, elements: |inputs| len(inputs, "source") }
}

fn of_values(prepare: Prepare) -> Kernel {
    Kernel { prepare, elements: |inputs| len(inputs, "values") }
}

/// `first`, then `factor` times more at each step, up to and with `last`.
fn ladder(first: usize, factor: usize, last: usize) -> impl Iterator<Item = usize> {
    successors(Some(first), move |&step| (step < last).then(|| last.min(step * factor)))
}

/// From 100 elements to ten times a workload's.
fn sizes(workload: usize) -> impl Iterator<Item = usize> {
    ladder(100, 4, 10 * workload)
}

/// A table four times what is read from it, but no larger than the workloads'.
fn table(elements: usize, width: usize) -> [usize; 2] {
    [(4 * elements).min(128_000_000).div_ceil(width), width]
}

fn lookup(elements: usize, width: usize) -> Result<Inputs> {
    data::lookup(elements.div_ceil(width), table(elements, width))
}

fn bags(elements: usize, width: usize) -> Result<Inputs> {
    let count = elements.div_ceil(width * MEAN_BAG);
    match count {
        1 => in_one_row(lookup(elements, width)?, "ids"),
        _ => data::bags(count, table(elements, width)),
    }
}

fn row_updates(elements: usize, width: usize) -> Result<Inputs> {
    data::scatter_rows(elements.div_ceil(width), [elements.div_ceil(10 * width), width])
}

fn flat_updates(elements: usize) -> Result<Inputs> {
    data::scatter(&[elements.div_ceil(16)], &[elements], 0)
}

fn in_one_row(inputs: Inputs, name: &str) -> Result<Inputs> {
    let splits = vec![0, len(&inputs, name)? as i64];
    Ok(inputs.with("row_splits", Tensor::from(splits)))
}

fn zeroed<T: Element>(inputs: Inputs, name: &'static str) -> Result<Inputs> {
    let zeros = Tensor::<T>::zeros(inputs.any(name)?.shape())?;
    Ok(inputs.with(name, zeros))
}

pub(super) fn all() -> Vec<Series> {
    [embedding(), top_k(), scatter(), ragged(), search()].into_iter().flatten().collect()
}

fn embedding() -> Vec<Series> {
    fn typed<T: Element, I: Index>() -> Result<Inputs> {
        bags(ELEMENTS, WIDTH)?.cast::<T>("table")?.cast::<I>("ids")
    }
    let (rows, bag) = (of_rows(ours::lookup_into::<f32, i64>), of_rows(ours::bag::<f32, i64>));
    let plain = typed::<f32, i64>;
    vec![
        Series::over("lookup/width", WIDTHS, rows, |width| lookup(ELEMENTS, width)),
        Series::over("lookup/size", sizes(262_144 * WIDTH), rows, |size| lookup(size, WIDTH)),
        Series::new("lookup/type")
            .variant("f32", rows, plain)
            .variant("u8", of_rows(ours::lookup_into::<u8, i64>), typed::<u8, i64>)
            .variant("f16", of_rows(ours::lookup_into::<f16, i64>), typed::<f16, i64>)
            .variant("f64", of_rows(ours::lookup_into::<f64, i64>), typed::<f64, i64>)
            .variant("i32 ids", of_rows(ours::lookup_into::<f32, i32>), typed::<f32, i32>)
            .variant("u64 ids", of_rows(ours::lookup_into::<f32, u64>), typed::<f32, u64>),
        Series::over("bag/width", WIDTHS, bag, |width| bags(ELEMENTS, width)),
        Series::over("bag_int8/width", WIDTHS, of_rows(ours::bag_int8), |width| {
            data::quantized(bags(ELEMENTS, width)?)
        }),
        Series::over("bag/size", sizes(524_288 * WIDTH), bag, |size| bags(size, WIDTH)),
        Series::new("bag/skew")
            .variant("even", bag, plain)
            .variant("one bag", bag, move || in_one_row(plain()?, "ids"))
            .variant("one id", bag, move || zeroed::<i64>(plain()?, "ids")),
        Series::new("bag/type")
            .variant("f32", bag, plain)
            .variant("f16", of_rows(ours::bag::<f16, i64>), typed::<f16, i64>)
            .variant("bf16", of_rows(ours::bag::<bf16, i64>), typed::<bf16, i64>)
            .variant("f64", of_rows(ours::bag::<f64, i64>), typed::<f64, i64>)
            .variant("int8", of_rows(ours::bag_int8), move || data::quantized(plain()?))
            .variant("i32 ids", of_rows(ours::bag::<f32, i32>), typed::<f32, i32>)
            .variant("u64 ids", of_rows(ours::bag::<f32, u64>), typed::<f32, u64>),
    ]
}

fn top_k() -> Vec<Series> {
    fn rows(width: usize, k: usize) -> Result<Inputs> {
        data::top_k([ELEMENTS / width, width], k)
    }
    fn integers<T: Element>() -> Result<Inputs> {
        let x = Random::new(0).uniform(&[ELEMENTS / 16_384, 16_384], i32::MAX as usize)?;
        rows(16_384, 50)?.with("x", x).cast::<T>("x")
    }
    let kernel = of_x(ours::top_k::<f32>);
    let orders: [(_, data::Reorder); 5] = [
        ("random", |_| {}),
        ("ascending", data::ascending),
        ("descending", |row| row.sort_unstable_by(|a, b| b.total_cmp(a))),
        ("all equal", |row| row.fill(1.0)),
        ("half NaN", |row| row.iter_mut().filter(|x| **x < 0.0).for_each(|x| *x = f32::NAN)),
    ];
    let by_order = [(64, 8), (16_384, 50), (16_384, 2048), (ELEMENTS, 1000)].map(|(width, k)| {
        let series = Series::new(format!("top_k/order, {k} of {width}"));
        orders.into_iter().fold(series, |series, (label, order)| {
            series.variant(label, kernel, move || data::with_rows(rows(width, k)?, order))
        })
    });
    let by_axis = [2, 1, 0].into_iter().fold(Series::new("top_k/axis"), |series, axis| {
        series.variant(axis, kernel, move || {
            Ok(data::dense(&[SIDE; 3])?.with_count("k", 8).with_count("axis", axis))
        })
    });
    let mut all = vec![
        Series::over("top_k/width", WIDTHS, kernel, |width| rows(width, width.min(8))),
        Series::over("top_k/k of 64", ladder(1, 2, 64), kernel, |k| rows(64, k)),
        Series::over("top_k/k of 16384", ladder(1, 2, 16_384), kernel, |k| rows(16_384, k)),
        Series::over("top_k/k of one row", ladder(1, 2, ELEMENTS), kernel, |k| rows(ELEMENTS, k)),
        Series::over("top_k/size", sizes(16_000_000), kernel, |size| data::top_k([1, size], 10)),
        Series::new("top_k/type")
            .variant("f32", kernel, || rows(16_384, 50))
            .variant("f16", of_x(ours::top_k::<f16>), || rows(16_384, 50)?.cast::<f16>("x"))
            .variant("f64", of_x(ours::top_k::<f64>), || rows(16_384, 50)?.cast::<f64>("x"))
            .variant("i32", of_x(ours::top_k::<i32>), integers::<i32>),
        by_axis,
    ];
    all.extend(by_order);
    all
}

fn scatter() -> Vec<Series> {
    fn typed<T: Element, I: Index>() -> Result<Inputs> {
        row_updates(ELEMENTS, WIDTH)?
            .cast::<T>("destination")?
            .cast::<T>("source")?
            .cast::<I>("index")
    }
    let rows = of_source(ours::scatter_rows_add::<f32, i64>);
    let cells = of_source(ours::scatter::<f32, i64>);
    let cube = |axis| data::scatter(&[SIDE; 3], &[SIDE; 3], axis);
    vec![
        Series::over("scatter_rows/width", WIDTHS, rows, |width| row_updates(ELEMENTS, width)),
        Series::over("scatter_rows/size", sizes(1_000_000 * WIDTH), rows, |size| {
            row_updates(size, WIDTH)
        }),
        Series::new("scatter_rows/skew").variant("even", rows, typed::<f32, i64>).variant(
            "one row",
            rows,
            || zeroed::<i64>(typed::<f32, i64>()?, "index"),
        ),
        Series::new("scatter_rows/type")
            .variant("f32", rows, typed::<f32, i64>)
            .variant("f16", of_source(ours::scatter_rows_add::<f16, i64>), typed::<f16, i64>)
            .variant("f64", of_source(ours::scatter_rows_add::<f64, i64>), typed::<f64, i64>)
            .variant("i32", of_source(ours::scatter_rows_add::<i32, i64>), typed::<i32, i64>)
            .variant("i32 index", of_source(ours::scatter_rows_add::<f32, i32>), typed::<f32, i32>),
        Series::over("scatter/width, axis 0", WIDTHS, cells, |width| {
            data::scatter(&[ELEMENTS / width, width], &[ELEMENTS / width, width], 0)
        }),
        Series::over("scatter/width, axis 1", WIDTHS, cells, |width| {
            data::scatter(&[ELEMENTS / width, width], &[ELEMENTS / width, width], 1)
        }),
        Series::over("scatter/size", sizes(16_000_000), cells, flat_updates),
        Series::new("scatter/skew").variant("even", cells, || flat_updates(ELEMENTS)).variant(
            "one slot",
            cells,
            || zeroed::<i64>(flat_updates(ELEMENTS)?, "index"),
        ),
        Series::new("scatter/type").variant("i64 index", cells, || flat_updates(ELEMENTS)).variant(
            "i32 index",
            of_source(ours::scatter::<f32, i32>),
            || flat_updates(ELEMENTS)?.cast::<i32>("index"),
        ),
        [2, 1, 0].into_iter().fold(Series::new("scatter/axis"), |series, axis| {
            series.variant(axis, cells, move || cube(axis))
        }),
    ]
}

fn ragged() -> Vec<Series> {
    fn rows(mean: usize) -> Result<Inputs> {
        data::ragged(ELEMENTS / mean, mean as f64)
    }
    let sum = of_values(ours::ragged_sum);
    vec![
        Series::over("ragged_sum/width", WIDTHS, sum, rows),
        Series::over("ragged_sum/size", sizes(16_000_000), sum, |size| {
            data::ragged(size / 16, 16.0)
        }),
        Series::new("ragged_sum/skew")
            .variant("even", sum, || rows(16))
            .variant("half in one row", sum, || data::skewed(ELEMENTS / 32, 16.0, ELEMENTS / 2))
            .variant("one row", sum, || in_one_row(rows(16)?, "values")),
        Series::over("ragged_pad/width", WIDTHS, of_values(ours::ragged_pad), |mean| {
            Ok(rows(mean)?.with_count("length", 2 * mean))
        }),
        Series::over("ragged_gather/width", WIDTHS, of_values(ours::ragged_gather), |mean| {
            data::with_picks(rows(mean)?, ELEMENTS / mean)
        }),
    ]
}

fn search() -> Vec<Series> {
    fn items(queries: usize, width: usize, k: usize) -> Result<Inputs> {
        data::search(queries, [ELEMENTS / width, width], k)
    }
    let kernel = Kernel {
        prepare: ours::search,
        elements: |inputs| Ok(len(inputs, "table")? * inputs.any("queries")?.shape()[0]),
    };
    // Scores then rise with the id for about half of the queries, and fall for the rest.
    let sorted = || {
        let inputs = items(32, WIDTH, 10)?;
        let mut table = inputs.copy::<f32>("table")?;
        data::ascending(table.as_mut_slice()?);
        Ok(inputs.with("table", table))
    };
    vec![
        Series::over("search/width, 1 query", WIDTHS, kernel, |width| items(1, width, 10)),
        Series::over("search/width, 32 queries", WIDTHS, kernel, |width| items(32, width, 10)),
        Series::over("search/queries", ladder(1, 2, 256), kernel, |queries| {
            items(queries, WIDTH, 10)
        }),
        Series::over("search/k", ladder(1, 2, ELEMENTS / WIDTH), kernel, |k| items(32, WIDTH, k)),
        Series::over("search/size", sizes(500_000 * 128), kernel, |size| {
            data::search(1, [size.div_ceil(128), 128], size.div_ceil(128).min(10))
        }),
        Series::new("search/order")
            .variant("random", kernel, || items(32, WIDTH, 10))
            .variant("sorted", kernel, sorted)
            .variant("all equal", kernel, || {
                Ok(items(32, WIDTH, 10)?
                    .with("table", Tensor::full([ELEMENTS / WIDTH, WIDTH], 1f32)?))
            }),
    ]
}
