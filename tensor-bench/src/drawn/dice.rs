//! The random choices that make up a workload. Each is noted in its settings.

use std::fmt::Display;
use std::ops::RangeInclusive;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::settings::Settings;

/// One attempt at a workload.
///
/// Sizes are drawn again until the call has the wanted scale. Kinds (the operation, the types, the
/// skew) are the same in every attempt, so that the costly ones are not drawn any less often.
pub(super) struct Dice {
    kinds: SmallRng,
    sizes: SmallRng,
    turn: usize,
    pub(super) settings: Settings,
}

impl Dice {
    pub(super) fn new(seed: u64, turn: usize, attempt: u64) -> Self {
        let sizes = SmallRng::seed_from_u64(seed.wrapping_add(1 + attempt));
        Self { kinds: SmallRng::seed_from_u64(seed), sizes, turn, settings: Settings::default() }
    }

    pub(super) fn note<T: Display>(&mut self, name: &str, value: T) -> T {
        self.settings.set(name, &value);
        value
    }

    /// A family's workloads take these `options` in turn, so that a seed covers as many as it can.
    pub(super) fn in_turn<T: Copy + Display>(&mut self, name: &str, options: &[T]) -> T {
        self.note(name, options[self.turn % options.len()])
    }

    /// One of `options`, each as likely as the others.
    pub(super) fn pick<T: Copy + Display>(&mut self, name: &str, options: &[T]) -> T {
        let option = options[self.kind(0..=options.len() - 1)];
        self.note(name, option)
    }

    /// A uniform number that is the same in every attempt, and is not noted.
    pub(super) fn kind(&mut self, range: RangeInclusive<usize>) -> usize {
        self.kinds.random_range(range)
    }

    /// The `type` of the values: `f32` in half of the draws, or one of `others`. Returns its bytes.
    pub(super) fn values(&mut self, others: &[&str]) -> usize {
        let options = if self.kinds.random() { &["f32"] } else { others };
        match self.pick("type", options) {
            "int8" => 1,
            "f16" | "bf16" => 2,
            "f32" | "i32" => 4,
            _ => 8,
        }
    }

    /// The type (`index`) and the spread (`ids`) of the indices. Returns the bytes of one.
    pub(super) fn ids(&mut self) -> usize {
        self.spread("ids");
        if self.pick("index", &["i32", "i64"]) == "i32" { 4 } else { 8 }
    }

    /// How ids or lengths are spread.
    pub(super) fn spread(&mut self, name: &str) {
        let zipf = format!("zipf:{:.2}", self.kinds.random_range(0.8..=1.2));
        self.pick(name, &["uniform", &zipf, "sorted"]);
    }

    /// The percentage that a mask keeps.
    pub(super) fn kept(&mut self) -> usize {
        let percent = self.kind(1..=99);
        self.note("kept", percent)
    }

    /// A log-uniform size that is not noted.
    pub(super) fn log_uniform(&mut self, range: RangeInclusive<usize>) -> usize {
        let (least, most) = range.into_inner();
        let log = self.sizes.random_range((least as f64).ln()..(most as f64 + 1.0).ln());
        (log.exp() as usize).clamp(least, most)
    }

    /// A log-uniform size.
    pub(super) fn size(&mut self, name: &str, range: RangeInclusive<usize>) -> usize {
        let size = self.log_uniform(range);
        self.note(name, size)
    }

    /// A log-uniform `width`. Half are round, as models' are: a power of two, or three times one.
    pub(super) fn width(&mut self, range: RangeInclusive<usize>) -> usize {
        let (width, round) = (self.log_uniform(range.clone()), self.kinds.random());
        let step = 1 << width.ilog2().saturating_sub(1);
        let rounded = ((width + step / 2) / step * step).clamp(*range.start(), *range.end());
        self.note("width", if round { rounded } else { width })
    }

    /// A `shape` whose axes share a log-uniform number of `elements`, unless it misses that range.
    pub(super) fn shape(
        &mut self,
        rank: usize,
        elements: RangeInclusive<usize>,
    ) -> Option<Vec<usize>> {
        let total = self.log_uniform(elements.clone()) as f64;
        let shares = Vec::from_iter((0..rank).map(|_| self.sizes.random_range(0.1..1.0)));
        let whole: f64 = shares.iter().sum();
        let len = |share: &f64| (total.powf(share / whole).round() as usize).max(2);
        let shape = Vec::from_iter(shares.iter().map(len));
        self.settings.set_list("shape", &shape);
        elements.contains(&shape.iter().product()).then_some(shape)
    }

    /// Any `axis` of a tensor of this rank.
    pub(super) fn axis(&mut self, rank: usize) -> usize {
        let axis = self.kind(0..=rank - 1);
        self.note("axis", axis)
    }
}
