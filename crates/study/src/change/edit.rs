//! A change as the `--set` flags that make it. A study applies the same edits, so the flags replay it exactly.

use std::fmt;

use scenario::{Pool, Scenario, refused_by};
use trace::Assignor;

use super::{Change, Knob, clashes};

/// Where a setting lives, and so who changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Home {
    Consumer,
    Broker,
    Application,
    Kubernetes,
    Autoscaler,
}

/// One `--set KEY=VALUE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub home: Home,
    pub key: String,
    /// `null` takes a consumer property out.
    pub value: String,
}

impl Edit {
    /// To follow any flags that the scenario was loaded with.
    pub fn flags(edits: &[Self]) -> Vec<String> {
        edits.iter().flat_map(|edit| ["--set".to_owned(), edit.to_string()]).collect()
    }

    /// For one pool, or without `pool` for all. Properties always hold for all.
    fn new(home: Home, pool: Option<&Pool>, name: &str, value: impl Into<String>) -> Self {
        let pool = pool.map(|pool| format!("consumers.{}.", pool.name)).unwrap_or_default();
        let key = match home {
            Home::Consumer | Home::Broker => name.to_owned(),
            Home::Application => format!("{pool}{name}"),
            Home::Kubernetes => format!("{pool}kubernetes.{name}"),
            Home::Autoscaler => format!("{pool}autoscale.{name}"),
        };
        Self { home, key, value: value.into() }
    }

    fn property(name: &str, value: impl Into<String>) -> Self {
        Self::new(Home::Consumer, None, name, value)
    }
}

/// `KEY=VALUE`.
impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.key, self.value)
    }
}

impl Change {
    /// Empty if no pool has the setting.
    pub fn edits(self, scenario: &Scenario) -> Vec<Edit> {
        match self {
            Self::Assignor(assignor) => assignor_edits(assignor, scenario),
            Self::Static => vec![Edit::property("group.instance.id", "{member}")],
            Self::Dynamic => vec![Edit::property("group.instance.id", "null")],
            Self::BothAssignors => {
                let edit = |(event, assignors): (usize, Vec<Assignor>)| {
                    let names: Vec<_> = assignors.iter().map(ToString::to_string).collect();
                    Edit::property(&format!("events.{event}.config.partition.assignment.strategy"), names.join(","))
                };
                clashes(scenario).into_iter().map(edit).collect()
            }
            Self::Partitions(topic, count) => {
                let key = format!("topics.{}.partitions", scenario.topic(topic).name);
                vec![Edit::new(Home::Broker, None, &key, count.to_string())]
            }
            Self::Choice(choice) => {
                let (home, name, ..) = choice.entry();
                for_pools(scenario, |pool| {
                    choice.alters(scenario, pool).then(|| (home, name, choice.word(scenario, pool)))
                })
            }
            Self::Number(knob, value) => {
                let mut edits = for_pools(scenario, |pool| {
                    let (home, name) = knob.place(pool);
                    knob.value(scenario, pool).map(|_| (home, name, knob.write(pool, value)))
                });
                edits.extend(broker_bound(knob, value, scenario).filter(|_| !edits.is_empty()));
                edits
            }
        }
    }
}

/// One edit if it is the same for all pools, and else one for each pool that has the setting.
fn for_pools(scenario: &Scenario, setting: impl Fn(&Pool) -> Option<(Home, &'static str, String)>) -> Vec<Edit> {
    let settings: Vec<_> = scenario.pools.iter().map(setting).collect();
    let is_shared = settings.iter().all(|setting| *setting == settings[0]);
    let mut edits = Vec::new();
    for (pool, setting) in scenario.pools.iter().zip(settings) {
        let edit = setting.map(|(home, name, value)| Edit::new(home, (!is_shared).then_some(pool), name, value));
        edits.extend(edit.filter(|edit| !edits.contains(edit)));
    }
    edits
}

/// The broker takes KIP-848's timers only within bounds, which by default leave little room.
pub(super) fn broker_bound(knob: Knob, value: i64, scenario: &Scenario) -> Option<Edit> {
    let timer = knob.place(&scenario.pools[0]).1.strip_prefix("group.consumer.")?;
    [("min", std::cmp::Ordering::Less), ("max", std::cmp::Ordering::Greater)].into_iter().find_map(|(bound, beyond)| {
        let name = format!("group.consumer.{bound}.{timer}");
        let limit = scenario.broker_properties.iter().find(|property| property.name == name)?.value.parse().ok()?;
        (value.cmp(&limit) == beyond).then(|| Edit::new(Home::Broker, None, &name, value.to_string()))
    })
}

/// What `--assignor` does. That flag comes before every `--set`, so one of the user's own could undo it.
fn assignor_edits(assignor: Assignor, scenario: &Scenario) -> Vec<Edit> {
    let protocol = assignor.protocol();
    let (word, chosen) = match assignor {
        Assignor::Uniform => ("consumer", Edit::property("group.remote.assignor", "uniform")),
        Assignor::ServerRange => ("consumer", Edit::property("group.remote.assignor", "range")),
        _ => ("classic", Edit::property("partition.assignment.strategy", assignor.to_string())),
    };
    let is_given = |name: &str| scenario.settings().flat_map(|(.., all)| all).any(|it| it.given && it.name == name);
    let dropped = refused_by(protocol).iter().filter(|name| is_given(name)).map(|name| Edit::property(name, "null"));
    let switch =
        scenario.settings().any(|(_, now, _)| now.protocol != protocol).then(|| Edit::property("group.protocol", word));
    let is_implied = switch.is_some() && scenario.broker.consumer_assignors[0] == assignor && !is_given(&chosen.key);
    switch.into_iter().chain((!is_implied).then_some(chosen)).chain(dropped).collect()
}
