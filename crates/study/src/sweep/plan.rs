use std::fmt;
use std::str::FromStr;

use scenario::{Draft, Scenario};
use serde::{Deserialize, Serialize};

use super::Axis;

pub const MAX_CELLS: u64 = 100_000;
pub const MAX_RUNS: u64 = 10_000_000;
/// A merge keeps every shard's file open, and a process may usually have 1,024.
const MAX_SHARDS: u64 = 1_000;

/// Everything that decides a sweep's results. Shards belong together if their plans are equal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    /// Of the simulator.
    pub version: String,
    pub files: Vec<PlannedFile>,
    pub axes: Vec<Axis>,
    pub first_seed: u64,
    pub seeds: u32,
    /// What the user should know about how the scenarios were read, and what a change of protocol dropped.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedFile {
    pub name: String,
    /// The resolved scenario.
    pub toml: String,
}

/// A plan with the scenarios to play it on.
pub struct Sweep {
    pub plan: Plan,
    drafts: Vec<Draft>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0} is varied twice")]
    Twice(String),
    #[error("--vary {0} and --vary {1} change the same setting; keep one")]
    Overlap(String, String),
    #[error("the seed cannot be varied like a setting; --seeds sets how many each cell gets")]
    Seed,
    #[error("unknown assignor {0}: {1}")]
    Assignor(String, String),
    #[error("this sweep has {count} {things}, and the limit is {limit}")]
    TooLarge { count: u128, things: &'static str, limit: u64 },
    #[error(transparent)]
    Scenario(#[from] scenario::Error),
}

impl Sweep {
    /// Fails on an unknown key, or if no cell at all is accepted. Other refusals become that cell's result.
    pub fn new(files: Vec<(String, Draft)>, axes: Vec<Axis>, first_seed: u64, seeds: u32) -> Result<Self, PlanError> {
        for (index, axis) in axes.iter().enumerate() {
            if axis.key == "seed" {
                return Err(PlanError::Seed);
            }
            if axis.key == Axis::ASSIGNOR {
                let known = |name: &String| scenario::parse_assignor(name).map(drop);
                axis.values
                    .iter()
                    .try_for_each(|name| known(name).map_err(|help| PlanError::Assignor(name.clone(), help)))?;
            }
            if axes[..index].iter().any(|earlier| earlier.key == axis.key) {
                return Err(PlanError::Twice(axis.key.clone()));
            }
        }
        let cells =
            axes.iter().fold(files.len() as u128, |cells, axis| cells.saturating_mul(axis.values.len() as u128));
        let runs = cells.saturating_mul(seeds.into());
        for (count, things, limit) in [(cells, "cells", MAX_CELLS), (runs, "runs", MAX_RUNS)] {
            if count > limit.into() {
                return Err(PlanError::TooLarge { count, things, limit });
            }
        }

        let (mut planned, mut notes) = (Vec::new(), Vec::new());
        for (name, draft) in &files {
            for axis in &axes {
                axis.values.iter().try_for_each(|value| apply(&mut draft.clone(), &axis.key, value))?;
            }
            for (index, axis) in axes.iter().enumerate() {
                if let Some(earlier) = axes[..index].iter().find(|earlier| overlap(draft, &earlier.key, &axis.key)) {
                    return Err(PlanError::Overlap(earlier.key.clone(), axis.key.clone()));
                }
            }
            let scenario = draft.check()?;
            planned.push(PlannedFile { name: name.clone(), toml: scenario.to_toml() });
            notes.extend(scenario.notes);
        }
        let mut sweep = Self {
            plan: Plan { version: env!("CARGO_PKG_VERSION").into(), files: planned, axes, first_seed, seeds, notes },
            drafts: files.into_iter().map(|(_, draft)| draft).collect(),
        };
        sweep.plan.notes.extend(sweep.assignor_notes());
        match sweep.scenario(0) {
            Err(error) if (1..sweep.plan.cells()).all(|cell| sweep.scenario(cell).is_err()) => Err(error.into()),
            _ => Ok(sweep),
        }
    }

    /// The notes of the first cell of each assignor in each file.
    fn assignor_notes(&self) -> Vec<String> {
        let is_first = |&cell: &u64| {
            let (_, place) = self.plan.locate(cell);
            self.plan.axes.iter().zip(place).all(|(axis, index)| index == 0 || axis.key == Axis::ASSIGNOR)
        };
        let scenarios = (0..self.plan.cells()).filter(is_first).filter_map(|cell| self.scenario(cell).ok());
        scenarios.flat_map(|scenario| scenario.notes).collect()
    }

    pub(super) fn scenario(&self, cell: u64) -> Result<Scenario, scenario::Error> {
        let (file, place) = self.plan.locate(cell);
        let mut settings: Vec<_> = self.plan.axes.iter().zip(place).collect();
        // A change of protocol drops the settings that it refuses, so they have to be there by then.
        settings.sort_by_key(|(axis, _)| axis.key == Axis::ASSIGNOR);
        let mut draft = self.drafts[file].clone();
        settings.into_iter().try_for_each(|(axis, index)| apply(&mut draft, &axis.key, &axis.values[index]))?;
        draft.check()
    }
}

impl Axis {
    /// Whether it leaves nothing of what `--set` gave this key.
    pub fn undoes(&self, key: &str) -> bool {
        if self.key == Self::ASSIGNOR { Self::chooses_assignor(key) } else { self.key == key }
    }

    /// Whether it is one of the properties that the choice of an assignor sets.
    pub fn chooses_assignor(key: &str) -> bool {
        CHOSEN.contains(&key.rsplit_once("config.").map_or(key, |(_, name)| name))
    }
}

const CHOSEN: [&str; 3] = ["group.protocol", "partition.assignment.strategy", "group.remote.assignor"];

fn overlap(draft: &Draft, one: &str, other: &str) -> bool {
    match (one, other) {
        (Axis::ASSIGNOR, key) | (key, Axis::ASSIGNOR) => CHOSEN.into_iter().any(|chosen| draft.overlap(chosen, key)),
        _ => draft.overlap(one, other),
    }
}

fn apply(draft: &mut Draft, key: &str, value: &str) -> Result<(), scenario::Error> {
    match scenario::parse_assignor(value) {
        Ok(assignor) if key == Axis::ASSIGNOR => draft.set_assignor(assignor),
        _ => draft.vary(key, value)?,
    }
    Ok(())
}

impl Plan {
    pub fn cells(&self) -> u64 {
        self.axes.iter().fold(self.files.len() as u64, |cells, axis| cells.saturating_mul(axis.values.len() as u64))
    }

    pub fn runs(&self) -> u64 {
        self.cells().saturating_mul(self.seeds.into())
    }

    /// A cell's file, and its place on each axis. The last axis changes fastest.
    pub(super) fn locate(&self, cell: u64) -> (usize, Vec<usize>) {
        let mut rest = cell as usize;
        let mut place = vec![0; self.axes.len()];
        for (index, axis) in place.iter_mut().zip(&self.axes).rev() {
            *index = rest % axis.values.len();
            rest /= axis.values.len();
        }
        (rest, place)
    }

    pub(super) fn seed(&self, run: u64) -> u64 {
        self.first_seed.wrapping_add(run % u64::from(self.seeds))
    }

    /// What this plan has that `other` has not, in a few words.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let changed = self.files.iter().zip(&other.files).find(|(ours, theirs)| ours != theirs);
        Some(if self.version != other.version {
            format!("version {} of rebalance-sim, not {}", self.version, other.version)
        } else if self.axes != other.axes {
            "other --vary keys or values".to_owned()
        } else if self.seeds != other.seeds {
            format!("--seeds {}, not {}", self.seeds, other.seeds)
        } else if self.first_seed != other.first_seed {
            format!("--seed {}, not {}", self.first_seed, other.first_seed)
        } else if changed.is_some_and(|(ours, theirs)| ours.name == theirs.name) {
            format!("another version of the scenario {}", changed?.0.name)
        } else if self.files != other.files {
            "other scenarios".to_owned()
        } else {
            return None;
        })
    }
}

/// One of several equal shares of a sweep, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u64,
    pub of: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, of: 1 };

    /// How many of the plan's runs are this shard's.
    pub fn runs(self, plan: &Plan) -> u64 {
        plan.runs().saturating_sub(self.index).div_ceil(self.of)
    }

    /// The number in the whole sweep of this shard's `nth` run.
    pub(super) fn run(self, nth: u64) -> u64 {
        self.index + nth * self.of
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(i, n)| i.trim().parse().ok().zip(n.trim().parse().ok()));
        match numbers {
            None | Some((_, 0)) => Err("expected i/n, such as 0/4 for the first of four shards".into()),
            Some((_, of)) if of > MAX_SHARDS => Err(format!("the limit is {MAX_SHARDS} shards")),
            Some((index, of)) if index >= of => Err(format!("shards count from 0, so the last is {}/{of}", of - 1)),
            Some((index, of)) => Ok(Self { index, of }),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.of)
    }
}

impl TryFrom<String> for Shard {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}
