//! A family, and the workloads that a seed draws from it.

use std::fmt;

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::cost::{Cost, Scale};
use super::data::Data;
use super::dice::Dice;
use crate::agreement::Agreement;
use crate::error::Result;
use crate::inputs::{Inputs, Prepare};
use crate::settings::Settings;

/// How many workloads a seed draws from a family.
pub const PER_FAMILY: usize = 5;
/// After this many misses, the family is taken to have no such call at the wanted scale.
const ATTEMPTS: u64 = 20_000;

/// Operations that users meet together, with the ranges of their sizes.
pub struct Family {
    /// What filters, reports and its feature call it.
    pub name: &'static str,
    /// Chooses the settings, `operation` first, and estimates the call. `None` asks to draw again.
    pub(super) draw: fn(&mut Dice) -> Option<Cost>,
    pub(super) inputs: fn(&mut Data<'_>) -> Result<Inputs>,
    pub(super) ours: Prepare,
    /// How closely a peer must match us, for an operation.
    pub(super) agreement: fn(&str) -> Agreement,
}

/// One drawn workload.
#[derive(Clone)]
pub struct Drawn {
    /// Its family.
    pub family: &'static Family,
    /// The family's name and its number there, such as `bag.3`.
    pub name: String,
    /// All there is to know about it.
    pub settings: Settings,
    data_seed: u64,
}

impl Family {
    /// The workloads of `seed`. They depend on nothing else, not even on the other families.
    pub fn draw(&'static self, seed: u64) -> Vec<Drawn> {
        let mixed =
            self.name.bytes().fold(seed, |seed, byte| seed.wrapping_mul(257) ^ u64::from(byte));
        let mut rng = SmallRng::seed_from_u64(mixed);
        let [first_turn, first_scale] = [(); 2].map(|()| usize::from(rng.random::<u16>()));
        let workload = |n: usize| {
            let seed = rng.random();
            let at = |scale: Scale| {
                (0..ATTEMPTS).find_map(|attempt| {
                    let mut dice = Dice::new(seed, first_turn + n, attempt);
                    scale.admits((self.draw)(&mut dice)?).then_some(dice.settings)
                })
            };
            let settings = at(Scale::TURNS[(first_scale + n) % Scale::TURNS.len()])
                .or_else(|| at(Scale::InCache))
                .expect("every operation has sizes that fit in cache");
            Drawn {
                family: self,
                name: format!("{}.{}", self.name, n + 1),
                settings,
                data_seed: !seed,
            }
        };
        (0..PER_FAMILY).map(workload).collect()
    }
}

impl Drawn {
    /// Makes its inputs, the same ones each time.
    pub fn inputs(&self) -> Result<Inputs> {
        (self.family.inputs)(&mut Data::new(&self.settings, self.data_seed))
    }
}

/// The operation, then the other settings.
impl fmt::Display for Drawn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.settings.to_string().trim_start_matches("operation="))
    }
}
