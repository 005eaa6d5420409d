//! A `--set` that a command would ignore is an error, since its answer would seem to include the change.

use scenario::Scenario;

use crate::{Changes, Error, Result};

/// A command that takes `--set`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Run,
    Describe,
    /// `sets_assignor`: each row gets its own assignor.
    Compare {
        sets_assignor: bool,
    },
    Drill,
    Sweep,
    Headroom,
    Tune,
    Check,
    Verify,
}

impl Command {
    pub fn takes(self, changes: Changes, scenario: &Scenario) -> Result {
        changes.set.iter().try_for_each(|(key, _)| self.takes_key("--set", key, scenario))
    }

    /// `scenario` has the changes made.
    pub fn takes_key(self, flag: &str, key: &str, scenario: &Scenario) -> Result {
        self.why_ignored(key, scenario).map_or(Ok(()), |help| Err(ignored(&format!("{flag} {key}")).help(help)))
    }

    fn why_ignored(self, key: &str, scenario: &Scenario) -> Option<&'static str> {
        use Command::*;
        let has_goal = !scenario.own_goal().is_empty();
        let is_backlog = key == "backlog" || key.starts_with("topics.") && key.ends_with(".backlog");
        Some(match (self, key.split('.').next()?) {
            (Drill, "drill") | (Run, "expect" | "goal") | (Compare { .. } | Sweep | Headroom | Tune, "goal") => None?,
            (Headroom | Tune, "expect") if !has_goal => None?,
            (Drill, "expect" | "goal") => "the drill's limits are under `drill`, as in --set drill.evictions=0",
            (Compare { .. } | Sweep | Headroom | Tune, "expect") => "it judges by [goal], as in --set goal.evictions=0",
            (_, "drill") => "only `drill` holds a group to [drill]",
            (_, "expect" | "goal") => "it judges by no limits; `run` does",
            (Drill, "events" | "duration" | "start" | "description") => "the drill makes its own for each incident",
            (Drill | Describe | Check | Verify, "observed") => "it does not look at [observed]; `run` does",
            (Drill, _) if is_backlog => "each incident meets a settled group, with no backlog",
            (Compare { sets_assignor: true }, _) if study::Axis::chooses_assignor(key) => {
                "each row has its own assignor and protocol; choose them with --assignors"
            }
            _ => None?,
        })
    }
}

/// `flag` is as it was typed, without its value.
pub fn ignored(flag: &str) -> Error {
    Error::bad_input(format_args!("{flag} would have no effect here"))
}
