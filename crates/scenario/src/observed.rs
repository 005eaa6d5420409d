//! `[observed]`: what the real group did, for a run to be held against.

use toml_edit::Item;
use trace::Time;

use crate::document::Node;
use crate::error::Checked;
use crate::format::Format;
use crate::kafka::Diagnostics;
use crate::keys::{self, Shape};
use crate::parameters::PARAMETERS;
use crate::rate_csv::{RATE_FILE, RateFiles};
use crate::steps::{self, Measure, Steps};
use crate::table::{custom, table};
use crate::{kafka, limits};

pub(crate) const KEY: &str = "observed";
pub(crate) const WHAT_IF: &str = "what_if";

/// Tables and keys at the top of a file that change nothing which the real group's owner chose.
const NO_CHOICES: &[&str] = &[
    KEY,
    "description",
    "duration",
    "seed",
    "resolution",
    "assumed",
    "members",
    "alert",
    "network",
    "expect",
    "goal",
    "drill",
];
/// Keys of topics, pools, events and brokers whose values are measured or guessed, and not chosen.
const MEASURED: &[&str] = &[
    "rate",
    "weights",
    "hot_keys",
    "backlog",
    "record_size",
    "process_time",
    "batch_time",
    "startup_time",
    "shutdown_time",
    "schedule_time",
    "on_assign",
    "on_revoke",
    "on_assign_per_partition",
    "on_revoke_per_partition",
    "at",
    "for",
    "target",
    "factor",
    "share",
    "cost",
    "log_write",
    "load_time",
];

table! {
    /// Readings of the real group. Either list may be empty.
    pub struct Observed {
        /// The lag that Kafka's tools showed at these moments.
        committed_lag: Steps = Vec::new(),
        /// The group's size, each until the next.
        members: Steps = Vec::new(),
    }
    static OBSERVED: Table<Observed, RateFiles> {
        /// The group's lag as Kafka's tools showed it: a list of [time, records] readings, or a CSV file.
        committed_lag => custom(
            Shape::Rate(&RATE_FILE.keys),
            |observed, node, files| read_steps(node, files).map(|steps| observed.committed_lag = steps),
            |observed, _| write_steps(&observed.committed_lag),
        );
        /// The members that the coordinator counted: a list of [time, members] steps, or a CSV file.
        members => custom(
            Shape::Rate(&RATE_FILE.keys),
            |observed, node, files| read_steps(node, files).map(|steps| observed.members = steps),
            |observed, _| write_steps(&observed.members),
        );
        /// The scenario is not what was observed, so the readings are drawn and no error is stated. Default false.
        what_if: bool = false =>
            Format::new(Shape::Flag, Node::flag, |&differs| if differs { true.into() } else { Item::None });
    }
}

fn read_steps(node: &Node, files: &RateFiles) -> Checked<Steps> {
    let steps = steps::read(node, Measure::Count, files)?;
    if steps.len() > limits::RATE_STEPS {
        return Err(node.fault(format!("has more than the limit of {} steps", limits::RATE_STEPS)));
    }
    Ok(steps)
}

fn write_steps(steps: &Steps) -> Option<toml_edit::Value> {
    (!steps.is_empty()).then(|| steps::write(steps))
}

impl Observed {
    /// Until when the last count of `members` holds, in a run of this duration.
    pub fn end(&self, duration: Time) -> Time {
        let last_count = self.members.last().map_or(Time::ZERO, |&(at, _)| at);
        self.committed_lag.last().map_or(duration, |&(at, _)| at.max(last_count).min(duration))
    }

    pub(crate) fn read(table: &Node, files: &RateFiles, end: Time, diagnostics: &mut Diagnostics) -> Checked<Self> {
        let observed = OBSERVED.read_whole(Self::default(), table, files)?;
        if observed.committed_lag.is_empty() && observed.members.is_empty() {
            let help = "add committed_lag = [[\"0s\", 100], [\"30s\", 900]], or `members`";
            return Err(table.key_at.fault("[observed] has no readings").help(help));
        }
        let all = observed.committed_lag.iter().chain(&observed.members);
        if let Some(late) = all.map(|&(at, _)| at).filter(|&at| at > end).min() {
            diagnostics.note(format!("The run ends at {end}, so what was observed from {late} on is left out."));
        }
        Ok(observed)
    }
}

/// Whether setting this key asks what would have happened otherwise. If not, it mends a guess at what did happen.
pub(crate) fn asks_what_if(key: &str) -> bool {
    if kafka::is_consumer_property(key) || key.contains("config.") {
        return true;
    }
    let is_part = |name: &&str| {
        name.parse::<u32>().is_ok() || keys::has(&PARAMETERS.keys, name) || keys::has(&RATE_FILE.keys, name)
    };
    let (head, last) = (key.split('.').next(), key.rsplit('.').find(|name| !is_part(name)));
    !head.is_some_and(|head| NO_CHOICES.contains(&head)) && !last.is_some_and(|last| MEASURED.contains(&last))
}
