//! hashbrown's maps over borrowed keys, and binary search.

use std::hash::Hash;

use farmhash2::fingerprint64;
use hashbrown::HashMap;
use rayon::prelude::*;

use super::text::Strings;
use crate::array::Array;
use crate::job::{Form, Job};
use crate::tasks::{for_rows, shares};
use crate::value::{Id, with_type};

/// A list of strings or of integers.
trait Keys<'a>: Copy + Send + Sync + 'a {
    type Key: Copy + Eq + Hash + Send + Sync;
    fn of(job: &'a Job, names: [&str; 2]) -> Self;
    fn count(self) -> usize;
    fn key(self, n: usize) -> Self::Key;
    /// The hash of a key's text.
    fn fingerprint(self, n: usize) -> u64;
    /// What a key adds to a cross.
    fn term(self, n: usize) -> u64;
    /// Empty arrays for a list of keys.
    fn outputs() -> Vec<Array>;
    fn write(keys: &[Self::Key], out: &mut [Array]);
}

impl<'a> Keys<'a> for &'a [i64] {
    type Key = i64;

    fn of(job: &'a Job, [name, _]: [&str; 2]) -> Self {
        job[name].get()
    }
    fn count(self) -> usize {
        self.len()
    }
    fn key(self, n: usize) -> i64 {
        self[n]
    }
    fn fingerprint(self, n: usize) -> u64 {
        fingerprint64(itoa::Buffer::new().format(self[n]).as_bytes())
    }
    fn term(self, n: usize) -> u64 {
        self[n] as u64
    }
    fn outputs() -> Vec<Array> {
        vec![list("i64", 0)]
    }
    fn write(keys: &[i64], out: &mut [Array]) {
        out[0].resize(&[keys.len()]);
        out[0].get_mut().copy_from_slice(keys);
    }
}

impl<'a> Keys<'a> for Strings<'a> {
    type Key = &'a [u8];

    fn of(job: &'a Job, names: [&str; 2]) -> Self {
        Self::new(job, names)
    }
    fn count(self) -> usize {
        self.splits.len() - 1
    }
    fn key(self, n: usize) -> &'a [u8] {
        self.bytes(n)
    }
    fn fingerprint(self, n: usize) -> u64 {
        fingerprint64(self.bytes(n))
    }
    fn term(self, n: usize) -> u64 {
        self.fingerprint(n)
    }
    fn outputs() -> Vec<Array> {
        vec![list("u8", 0), list("i64", 0)]
    }
    fn write(keys: &[&[u8]], out: &mut [Array]) {
        let [bytes, splits] = out else { unreachable!("strings are two arrays") };
        bytes.resize(&[keys.iter().map(|key| key.len()).sum()]);
        splits.resize(&[keys.len() + 1]);
        let (bytes, mut end) = (bytes.bytes_mut(), 0);
        for (key, split) in keys.iter().zip(&mut splits.get_mut::<i64>()[1..]) {
            bytes[end..][..key.len()].copy_from_slice(key);
            end += key.len();
            *split = end as i64;
        }
    }
}

pub fn list(dtype: &str, len: usize) -> Array {
    Array::zeros(dtype, &[len])
}

/// A form whose number of outputs depends on the job.
pub fn form_of<'a>(
    name: &'static str,
    outputs: Vec<Array>,
    mut call: impl FnMut(&mut [Array]) + Send + 'a,
) -> Form<'a> {
    let mut rest = outputs.into_iter();
    let (count, mut next) = (rest.len(), || rest.next().expect("they were counted"));
    match count {
        2 => Form::new(name, [next(), next()], move |outputs| call(outputs)),
        3 => Form::new(name, [next(), next(), next()], move |outputs| call(outputs)),
        _ => Form::new(name, [next(), next(), next(), next()], move |outputs| call(outputs)),
    }
}

/// The form that gives `value(n)` for each `n` below `count`.
fn each<'a>(
    name: &'static str,
    count: usize,
    value: impl Fn(usize) -> i64 + Send + Sync + 'a,
) -> Form<'a> {
    Form::new(name, [list("i64", count)], move |[out]| {
        for_rows(out.get_mut::<i64>(), 1, &|rows, out| {
            out.iter_mut().zip(rows).for_each(|(out, n)| *out = value(n));
        });
    })
}

pub fn form(job: &Job) -> Form<'_> {
    match &*job.operation {
        "bucketize" => match &*job["x"].dtype {
            "f32" => bucketize::<f32>(job["x"].get(), job["boundaries"].get()),
            "f64" => bucketize::<f64>(job["x"].get(), job["boundaries"].get()),
            "i32" => bucketize::<i32>(job["x"].get(), job["boundaries"].get()),
            _ => bucketize::<i64>(job["x"].get(), job["boundaries"].get()),
        },
        "bincount" => with_type!(job["x"], I: ids => bincount::<I>(job["x"].get())),
        _ if job.word("key") == "str" => on_keys::<Strings<'_>>(job),
        _ => on_keys::<&[i64]>(job),
    }
}

fn on_keys<'a, K: Keys<'a>>(job: &'a Job) -> Form<'a> {
    let (keys, others) =
        (K::of(job, ["keys", "key_splits"]), || K::of(job, ["others", "other_splits"]));
    match &*job.operation {
        "unique" => unique(keys),
        "vocabulary_lookup" => {
            let known = others();
            let ids: HashMap<_, _> =
                (0..known.count()).map(|id| (known.key(id), id as i64)).collect();
            each("hashbrown", keys.count(), move |n| ids.get(&keys.key(n)).copied().unwrap_or(-1))
        }
        "hash_bucket" => {
            let buckets = job.count("buckets") as u64;
            each("farmhash", keys.count(), move |n| (keys.fingerprint(n) % buckets) as i64)
        }
        _ => {
            let (others, buckets) = (others(), job.count("buckets") as u64);
            each("farmhash", keys.count(), move |n| {
                ([keys.term(n), others.term(n)].into_iter().fold(0xDE_CAFC_AFFE, chain) % buckets)
                    as i64
            })
        }
    }
}

fn chain(hash: u64, term: u64) -> u64 {
    const M: u64 = 0xc6a4_a793_5bd1_e995;
    let mix = |x: u64| x ^ x >> 47;
    mix(mix((hash ^ M ^ mix(term.wrapping_mul(M)).wrapping_mul(M)).wrapping_mul(M)).wrapping_mul(M))
}

/// Distinct keys in the order of their first appearance. It keeps its memory from call to call.
struct Seen<K> {
    ids: HashMap<K, usize>,
    values: Vec<K>,
    counts: Vec<i64>,
}

impl<K: Copy + Eq + Hash> Seen<K> {
    fn new() -> Self {
        Self { ids: HashMap::new(), values: Vec::new(), counts: Vec::new() }
    }

    fn clear(&mut self) {
        self.ids.clear();
        self.values.clear();
        self.counts.clear();
    }

    #[inline]
    fn add(&mut self, key: K, count: i64) -> i64 {
        let id = *self.ids.entry(key).or_insert_with(|| {
            self.values.push(key);
            self.counts.push(0);
            self.values.len() - 1
        });
        self.counts[id] += count;
        id as i64
    }
}

/// A map for each thread, merged into the first.
fn unique<'a, K: Keys<'a>>(keys: K) -> Form<'a> {
    let shares = shares(keys.count());
    let mut maps = Vec::from_iter(shares.iter().map(|_| Seen::new()));
    let mut outputs = K::outputs();
    outputs.extend([list("i64", keys.count()), list("i64", 0)]);
    form_of("hashbrown", outputs, move |outputs| {
        let [values @ .., inverse, counts] = outputs else { unreachable!("they are listed above") };
        let (inverse, share) = (inverse.get_mut::<i64>(), shares[0].len());
        maps.par_iter_mut().zip(inverse.par_chunks_mut(share)).zip(&shares).for_each(
            |((seen, ids), own)| {
                seen.clear();
                ids.iter_mut().zip(own.clone()).for_each(|(id, n)| *id = seen.add(keys.key(n), 1));
            },
        );
        let (all, others) = maps.split_first_mut().expect("there is a key");
        for (seen, ids) in others.iter().zip(inverse.chunks_mut(share).skip(1)) {
            let new =
                seen.values.iter().zip(&seen.counts).map(|(&key, &count)| all.add(key, count));
            let new = Vec::from_iter(new);
            for_rows(ids, 1, &|_, ids| ids.iter_mut().for_each(|id| *id = new[*id as usize]));
        }
        K::write(&all.values, values);
        counts.resize(&[all.counts.len()]);
        counts.get_mut().copy_from_slice(&all.counts);
    })
}

fn bucketize<'a, T: PartialOrd + Sync>(x: &'a [T], boundaries: &'a [T]) -> Form<'a> {
    each("partition_point", x.len(), |n| boundaries.partition_point(|edge| *edge < x[n]) as i64)
}

/// Counts for each thread, added up.
fn bincount<I: Id>(ids: &[I]) -> Form<'_> {
    let shares = shares(ids.len());
    let mut others = vec![Vec::new(); shares.len() - 1];
    Form::new("count", [list("i64", 0)], move |[out]| {
        let top =
            shares.par_iter().filter_map(|own| ids[own.clone()].iter().map(|id| id.at()).max());
        out.resize(&[top.max().map_or(0, |top| top + 1)]);
        others.iter_mut().for_each(|counts| counts.resize(out.len(), 0));
        let all = Vec::from_iter(
            [out.get_mut::<i64>()].into_iter().chain(others.iter_mut().map(|c| &mut c[..])),
        );
        all.into_par_iter().zip(&shares).for_each(|(counts, own)| {
            counts.fill(0);
            ids[own.clone()].iter().for_each(|id| counts[id.at()] += 1);
        });
        for counts in &others {
            out.get_mut::<i64>().iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
    })
}
