//! Statistics of row lengths.

use std::collections::BTreeMap;
use std::fmt;

const MOST_BARS: u64 = 10;
const BAR_WIDTH: u64 = 40;

/// How many rows have each length. There are few lengths: n distinct ones take n²/2 values.
#[derive(Default)]
pub struct Lengths(BTreeMap<u64, u64>);

impl Lengths {
    pub fn add(&mut self, length: u64) {
        *self.0.entry(length).or_default() += 1;
    }

    /// The least length that `percent` of the `rows` do not exceed.
    fn percentile(&self, percent: u64, rows: u64) -> u64 {
        let mut seen = 0;
        let reached = self.0.iter().find(|&(_, count)| {
            seen += count;
            seen * 100 >= rows * percent
        });
        reached.map_or(0, |(&length, _)| length)
    }
}

/// A line of figures, and a histogram.
impl fmt::Display for Lengths {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Some(&min), Some(&max)) = (self.0.keys().next(), self.0.keys().next_back()) else {
            return writeln!(f, "none");
        };
        let rows: u64 = self.0.values().sum();
        let total: u64 = self.0.iter().map(|(length, count)| length * count).sum();
        let (median, high) = (self.percentile(50, rows), self.percentile(99, rows));
        let (mean, empty) = (total as f64 / rows as f64, self.0.get(&0).unwrap_or(&0));
        writeln!(
            f,
            "min {min}, median {median}, mean {mean:.2}, 99% {high}, max {max}, total {total}, {empty} empty"
        )?;

        let step = (max - min + 1).div_ceil(MOST_BARS);
        let bars = Vec::from_iter((0..=(max - min) / step).map(|bar| {
            let (low, high) = (min + bar * step, max.min(min + bar * step + step - 1));
            let label = if low == high { low.to_string() } else { format!("{low}-{high}") };
            (label, self.0.range(low..=high).map(|(_, count)| count).sum::<u64>())
        }));
        let tallest = bars.iter().map(|&(_, count)| count).max().unwrap_or(1);
        let indent = 4 + bars.iter().map(|(label, _)| label.len()).max().unwrap_or(0);
        bars.iter().try_for_each(|(label, count)| {
            let bar = "#".repeat((count * BAR_WIDTH).div_ceil(tallest) as usize);
            writeln!(f, "{label:>indent$} | {bar:0$} {count}", BAR_WIDTH as usize)
        })
    }
}
