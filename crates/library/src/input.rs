//! The scenarios that a command is given, with the user's changes made.

use itertools::Itertools;
use report::observed::Check;
use report::studies::set_flag;
use scenario::{Draft, Scenario};
use study::Fit;
use trace::{Assignor, PoolId};

use crate::{Error, Result};

/// What `--assignor`, `--set` and `--seed` change, in that order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes<'a> {
    pub assignor: Option<Assignor>,
    pub set: &'a [(String, String)],
    pub seed: Option<u64>,
}

impl Changes<'_> {
    pub fn apply(&self, mut draft: Draft) -> Result<Input> {
        if let Some(assignor) = self.assignor {
            draft.set_assignor(assignor);
        }
        // Other changes make a what-if of the run, so the user's own word on that comes after them.
        let own = self.set.iter().filter(|(key, _)| !is_of_import(key));
        own.sorted_by_key(|(key, _)| key == "observed.what_if").try_for_each(|(key, value)| draft.set(key, value))?;
        if let Some(seed) = self.seed {
            if self.set.iter().any(|(key, value)| key == "seed" && value.parse() != Ok(seed)) {
                return Err(crate::ignored("--set seed").help("--seed gives another; keep one"));
            }
            draft.set("seed", &seed.to_string())?;
        }
        Ok(Input { scenario: draft.check()?, draft })
    }

    /// These come before all others, as they decide what is imported. [`crate::Loaded::new`] makes them.
    pub(crate) fn of_import(&self) -> impl Iterator<Item = &(String, String)> {
        self.set.iter().filter(|(key, _)| is_of_import(key))
    }

    /// The flags that make these changes, for a command line that is printed.
    pub(crate) fn flags(&self) -> impl Iterator<Item = String> {
        let set = self.set.iter().map(|(key, value)| set_flag(key, value));
        let assignor = self.assignor.map(|assignor| format!("--assignor {assignor}"));
        assignor.into_iter().chain(set).chain(self.seed.map(|seed| format!("--seed {seed}")))
    }
}

fn is_of_import(key: &str) -> bool {
    key.split('.').next() == Some("import")
}

pub struct Input {
    pub scenario: Scenario,
    /// The scenario before it was checked, to make variants from.
    pub draft: Draft,
}

impl Input {
    pub fn pool(&self, name: &str) -> Result<PoolId> {
        let names: Vec<_> = self.scenario.pools.iter().map(|pool| pool.name.as_str()).collect();
        let index = names.iter().position(|known| *known == name).ok_or_else(|| {
            Error::bad_input(format_args!("unknown pool `{name}`"))
                .help(format_args!("choose from {}", names.join(", ")))
        })?;
        Ok(PoolId(index as u32))
    }
}

/// Several scenarios, each with a name of its own.
pub struct Scenarios {
    pub drafts: Vec<(String, Draft)>,
    /// The first scenario's seed and name. All of them run on the same seeds.
    pub seed: u64,
    pub name: String,
}

impl Scenarios {
    /// There is at least one input. Each comes with its file's name, which is used if scenarios share a name.
    pub fn new(inputs: &[(String, Input)]) -> Self {
        let named = |(file, Input { scenario, draft }): &(String, Input)| {
            let is_shared = inputs.iter().filter(|(_, other)| other.scenario.name == scenario.name).count() > 1;
            (if is_shared { file } else { &scenario.name }.clone(), draft.clone())
        };
        let first = &inputs[0].1.scenario;
        Self { drafts: inputs.iter().map(named).collect(), seed: first.seed, name: first.name.clone() }
    }

    /// Warns of each that does not match its `[observed]` as it is written.
    pub(crate) fn check(&self) -> Check {
        let fits = self.drafts.iter().filter_map(|(name, draft)| Some((&**name, Fit::as_observed(draft, self.seed)?)));
        Check::of_study(fits)
    }
}
