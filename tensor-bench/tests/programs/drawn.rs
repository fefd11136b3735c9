//! The drawn workloads: what a seed gives, and that the loops compute what we do.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use tensor_bench::drawn::{Drawn, FAMILIES, PER_FAMILY};

use crate::program::{Folder, has_a_library, rows};

fn draw(seed: u64) -> Vec<Drawn> {
    FAMILIES.iter().flat_map(|family| family.draw(seed)).collect()
}

#[test]
fn a_seed_always_draws_the_same_five_of_each_family_and_another_draws_others() {
    let lines = |seed| Vec::from_iter(draw(seed).iter().map(Drawn::to_string));
    assert_eq!(lines(7).len(), 12 * PER_FAMILY);
    assert_eq!(lines(7), lines(7));
    assert!(lines(7).iter().all(|line| !lines(8).contains(line)));

    let listed = Folder::new().output("--draw 7 bag.3 --list");
    let bag = draw(7).into_iter().find(|drawn| drawn.name == "bag.3").unwrap();
    assert!(listed.ends_with(&format!(" {bag}\n")) && listed.lines().count() == 1, "{listed}");
    Folder::new().assert_refuses("--draw 7 bag.6", "`bag.6` matches none of lookup, bag");
}

#[test]
fn sizes_stay_within_their_ranges_and_every_operation_and_type_is_drawn() {
    const RANGES: &[(&str, &str, RangeInclusive<usize>)] = &[
        ("lookup", "rows", 10_000..=10_000_000),
        ("lookup", "width", 8..=4096),
        ("lookup", "count", 32..=1_000_000),
        ("bag", "rows", 10_000..=10_000_000),
        ("bag", "width", 8..=1024),
        ("bag", "bags", 1..=50_000),
        ("bag", "mean", 2..=200),
        ("select", "rows", 1..=100_000),
        ("select", "length", 16..=10_000_000),
        ("scatter", "cells", 16..=10_000_000),
        ("scatter", "shape", 16..=10_000_000),
        ("scatter", "width", 1..=2048),
        ("scatter", "updates", 100..=10_000_000),
        ("gather", "kept", 1..=99),
        ("ragged", "rows", 32..=1_000_000),
        ("ragged", "mean", 2..=500),
        ("ragged", "width", 1..=512),
        ("dense", "shape", 10_000..=30_000_000),
        ("search", "queries", 1..=50_000),
        ("search", "rows", 256..=1_000_000),
        ("search", "width", 32..=1536),
        ("search", "k", 1..=1000),
        ("keys", "count", 1000..=10_000_000),
        ("keys", "distinct", 100..=5_000_000),
        ("keys", "bytes", 1..=200),
        ("training", "tables", 1..=100),
        ("training", "width", 8..=1024),
        ("everyday", "rows", 1..=1_000_000),
        ("everyday", "width", 1..=4096),
    ];
    let drawn = Vec::from_iter((0..40).flat_map(draw));
    for (family, name, range) in RANGES {
        let of_family = drawn.iter().filter(|drawn| drawn.family.name == *family);
        let lists = of_family.filter_map(|drawn| drawn.settings.list::<usize>(name).ok());
        let sizes = Vec::from_iter(lists.map(|list| list.iter().product::<usize>()));
        assert!(
            !sizes.is_empty() && sizes.iter().all(|size| range.contains(size)),
            "{family} {name}"
        );
    }

    let words =
        |name| Vec::from_iter(drawn.iter().filter_map(|drawn| drawn.settings.word(name).ok()));
    let operations = HashSet::<_>::from_iter(words("operation"));
    assert_eq!(operations.len(), 73);
    assert!(operations.into_iter().all(has_a_library));
    assert_eq!(HashSet::<_>::from_iter(words("type")).len(), 8);
    let singles = words("type").iter().filter(|&&name| name == "f32").count();
    assert!((0.45..0.55).contains(&(singles as f64 / words("type").len() as f64)));
}

/// The same kind of call, at a size that an unoptimised build runs at once.
fn shrunk(drawn: &Drawn) -> Drawn {
    const MOST: [(&str, usize); 17] = [
        ("rows", 70),
        ("width", 37),
        ("count", 50),
        ("bags", 20),
        ("mean", 9),
        ("length", 30),
        ("k", 12),
        ("cells", 40),
        ("updates", 100),
        ("queries", 70),
        ("candidates", 20),
        ("shape", 7),
        ("other", 7),
        ("distinct", 30),
        ("boundaries", 40),
        ("depth", 21),
        ("tokens", 3),
    ];
    let mut small = drawn.clone();
    for (name, most) in MOST {
        if let Ok(sizes) = drawn.settings.list::<usize>(name) {
            small
                .settings
                .set_list(name, &Vec::from_iter(sizes.iter().map(|&size| most.min(size))));
        }
    }
    small
}

#[test]
fn inputs_follow_from_the_seed_whatever_the_thread_count() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Vec::from_iter(draw(1).iter().map(|drawn| shrunk(drawn).inputs().unwrap())))
    };
    assert!(on(1) == on(3));
}

#[test]
fn the_loops_agree_with_us_on_small_draws() {
    let folder = Folder::new();
    for (seed, drawn) in (1..=4).flat_map(|seed| draw(seed).into_iter().map(move |w| (seed, w))) {
        let (small, name) = (shrunk(&drawn), &drawn.name);
        let sizes = small.settings.iter().map(|(name, value)| format!(" --set {name}={value}"));
        let output = folder
            .output(&format!("--draw {seed} {name} --milliseconds 0{}", String::from_iter(sizes)));
        // Files have no loop: they are checked against what was saved.
        assert_eq!(
            rows(&output, &seed.to_string())[0][5].starts_with("loop "),
            drawn.family.name != "files"
        );
        // A scatter that adds halves in place rounds at each step.
        let rounds =
            drawn.family.name == "scatter" && drawn.settings.word("type").unwrap().ends_with("f16");
        let mut left_out = output.lines().filter(|line| line.starts_with("Left out"));
        assert!(left_out.all(|line| rounds && line.contains("in place")), "{output}");
    }
}
