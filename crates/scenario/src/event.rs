//! `[[events]]`: the keys that all actions share.

use std::sync::LazyLock;

use toml_edit::{Item, Value};
use trace::Time;

use crate::action::{ACTIONS, Argument, Definition, Group, Subject};
use crate::document::Node;
use crate::error::{Checked, quote};
use crate::keys::{Key, NEVER, Shape, has, key, required};
use crate::parameters::{self, distribution};
use crate::table::{custom, keys};
use crate::{Action, Distribution, Pool, Target, Topic, target, topic, write};

/// One `[[events]]` table. [`Scenario::timetable`](crate::Scenario::timetable) says when it happens.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub at: Time,
    pub action: Action,
    /// The length given by `for`. Without one, the action lasts to the end.
    pub lasting: Option<Distribution>,
    pub every: Option<Distribution>,
    pub until: Option<Time>,
}

pub(crate) const AT: Key = required("at", Shape::Time, "\"30s\"", "When it happens.");
static ACTION: LazyLock<Key> = LazyLock::new(|| {
    let names = Vec::from_iter(ACTIONS.iter().map(|action| action.name));
    required("action", Shape::Choice(names.leak()), "\"crash\"", "What happens.")
});
const TARGET: Key = key(
    "target",
    Shape::Names,
    "A member, a pool, a list of either, leader, random, a share such as 33%, or holder of TOPIC-N. For topic actions, a topic.",
);

keys! {
    static TIMING: Table<Event> {
        /// How long it lasts. Default: to the end.
        for => distribution().optional().read_by(read_lasting).at(|event| &mut event.lasting);
        /// Repeats it.
        every => distribution().checked(check_gap).optional().at(|event| &mut event.every);
        /// No repeat starts after this.
        until => custom(Shape::Time, read_until, |event, _| event.until.map(write::time));
    }
}

/// Every key that some event takes.
pub(crate) static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let mut all = [&[AT, *ACTION, TARGET], &TIMING.keys[..]].concat();
    for key in ACTIONS.iter().flat_map(|action| action.keys) {
        if !has(&all, key.name) {
            all.push(*key);
        }
    }
    all
});

impl Event {
    /// One event, or one for each pool or topic if the action takes one and the target lists several.
    pub(crate) fn read(table: &Node, at: Time, group: &mut Group<'_>) -> Checked<Vec<Self>> {
        let actions: Vec<_> = ACTIONS.iter().map(|action| (action.name, action)).collect();
        let action = table.value_of(&ACTION)?.choice(&actions)?;
        let takes: Vec<_> = action.keys.iter().map(|key| key.name).chain(action.timing.iter().copied()).collect();
        let taken = |key: &str| [AT.name, ACTION.name, TARGET.name].contains(&key) || takes.contains(&key);
        if let Some(stray) = table.children().iter().find(|entry| !taken(&entry.key)) {
            let fault = stray.key_at.fault(format!("`{}` does not take {}", action.name, quote(&stray.key)));
            return Err(fault.help(format!("it takes `{}`", takes.join("`, `"))));
        }
        let mut timing = Self { at, action: Action::CoordinatorOutage, lasting: None, every: None, until: None };
        TIMING.read(&mut timing, table, &())?;
        Ok((action.read)(table, group)?.into_iter().map(|action| Self { action, ..timing }).collect())
    }

    pub(crate) fn write(&self, topics: &[Topic], pools: &[Pool]) -> toml_edit::Table {
        let (name, subject, arguments) = self.action.parts();
        let mut table = toml_edit::Table::from_iter([(AT.name, write::time(self.at)), (ACTION.name, name.into())]);
        let target = match subject {
            Subject::Members(Target::Leader) => Some("leader".into()),
            Subject::Members(Target::Random) => Some("random".into()),
            Subject::Members(Target::Share(share)) => Some(share.name(pools).into()),
            Subject::Members(Target::Named(names)) if names.len() == 1 => Some(names[0].name(pools).into()),
            Subject::Members(Target::Named(names)) => Some(names.iter().map(|named| named.name(pools)).collect()),
            Subject::Members(Target::Holders(all)) if all.len() == 1 => {
                Some(target::holder_name(topics, all[0]).into())
            }
            Subject::Members(Target::Holders(all)) => {
                Some(all.iter().map(|&one| target::holder_name(topics, one)).collect())
            }
            Subject::Pool(pool) => Some(Value::from(&pools[pool.index()].name)),
            Subject::Topic(topic) => Some(Value::from(&topics[topic.index()].name)),
            Subject::Cluster => None,
        };
        table.extend(target.map(|target| (TARGET.name, target)));
        table.extend(TIMING.write(self, &()));
        let values = arguments.into_iter().map(|argument| match argument {
            Argument::Number(number) => Item::from(write::number(number)),
            Argument::Time(Time::NEVER) => "forever".into(),
            Argument::Time(time) => write::time(time).into(),
            Argument::Topics(ids) => topic::write_list(topics, ids).into(),
            Argument::Properties(properties) => write::config(&properties).into(),
            Argument::Worded(value, _) => value.map_or(Item::None, Item::from),
        });
        table.extend(
            Definition::named(name).keys.iter().map(|key| key.name).zip(values).filter(|(_, value)| !value.is_none()),
        );
        table
    }

    /// About how often the event fires in a run of this duration.
    pub(crate) fn firings(&self, duration: Time) -> f64 {
        let span = self.until.unwrap_or(Time::NEVER).min(duration) - self.at;
        1.0 + self.every.map_or(0.0, |every| span.micros_f64().max(0.0) / usual_gap(&every))
    }
}

fn read_lasting(node: &Node) -> Checked<Option<Distribution>> {
    if node.says(NEVER) { Ok(None) } else { parameters::read(node).map(Some) }
}

fn check_gap(gap: &Distribution, node: &Node) -> Checked<()> {
    if usual_gap(gap) < 1_000.0 { Err(node.too_short()) } else { Ok(()) }
}

fn read_until(event: &mut Event, node: &Node, _: &()) -> Checked<()> {
    match *event.until.insert(node.time()?) {
        _ if event.every.is_none() => {
            Err(node.fault("needs `every`").help("to say how long one event lasts, use `for`"))
        }
        until if until < event.at => Err(node.fault("is before `at`").help("it counts from t = 0, as `at` does")),
        _ => Ok(()),
    }
}

/// The typical gap between repeats. A long tail raises the mean far above it, so a log-normal gives its median.
fn usual_gap(every: &Distribution) -> f64 {
    match every {
        Distribution::LogNormal { .. } => every.quantile(0.5),
        _ => every.mean(),
    }
}
