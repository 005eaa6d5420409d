//! The form beside the text: what it shows of a scenario, and what its controls change in the text.
//!
//! It shows the first topic and the first pool. A Kafka property holds for all pools, as with `--set`.

use scenario::{Draft, Scenario, Wanted, format_micros};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use study::Knob;
use trace::{Assignor, Figure, PoolId};

use crate::{Problems, Source};

/// Each knob that has a slider where the client has it, with the slider's ends.
const KNOBS: [(Knob, f64, f64); 8] = [
    (Knob::Replicas(PoolId(0)), 1.0, 200.0),
    (Knob::Session, 6e3, 3e5),
    (Knob::GroupSession, 6e3, 3e5),
    (Knob::Heartbeat, 100.0, 15e3),
    (Knob::GroupHeartbeat, 500.0, 15e3),
    (Knob::PollInterval, 5e3, 18e5),
    (Knob::RebalanceTimeout, 5e3, 6e5),
    (Knob::BatchSize, 1.0, 5e3),
];

type Pair = (&'static str, &'static str);

/// The incidents to add: the action, its name in the form, and the keys that it starts with.
const INCIDENTS: [(&str, &str, &[Pair]); 10] = [
    ("rollout", "Deploy", &[]),
    ("crash", "Crash", &[("target", "random")]),
    ("gc_pause", "GC pause", &[("target", "random"), ("for", "60s")]),
    ("block", "Hung handler", &[("target", "random"), ("for", "60s")]),
    ("stop", "Clean stop", &[("target", "random")]),
    ("scale", "Scale", &[]),
    ("slow", "Slow downstream", &[("factor", "10"), ("for", "30s")]),
    ("disconnect", "Network cut", &[("target", "random"), ("for", "60s")]),
    ("coordinator_outage", "Coordinator moves", &[("for", "5s")]),
    ("broker_restart", "Brokers restart", &[("for", "20s")]),
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    /// Each `KEY=VALUE`, where no value takes the key out.
    Set(Vec<String>),
    /// A place in [`KNOBS`], and the key that it stands for.
    Knob {
        index: usize,
        key: String,
        value: f64,
    },
    Assignor(String),
    Static(bool),
    AddEvent(String),
    RemoveEvent(usize),
}

/// A slider. It changes a knob, if it has one, or else its key alone.
#[derive(Serialize)]
struct Dial {
    label: String,
    knob: Option<usize>,
    key: String,
    value: f64,
    min: f64,
    max: f64,
}

/// Text to type. Its value is empty if a line of the form cannot show it.
#[derive(Serialize)]
struct Field {
    label: &'static str,
    key: String,
    value: String,
    hint: &'static str,
}

/// An answer has the text even if that has problems, since they point at its lines.
pub(crate) fn edit(mut source: Source, change: Option<Change>) -> Result<Value, Problems> {
    if let Some(change) = change {
        source.text = change.made_in(source.draft()?)?.text();
    }
    let draft = source.draft()?;
    let mut answer = json!({ "text": source.text, "events": draft.events() });
    match draft.check() {
        Ok(scenario) => answer["group"] = group(&scenario),
        Err(error) => answer["problems"] = json!(Problems::from(error)),
    }
    Ok(answer)
}

/// The lists that the form chooses from.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn choices() -> Value {
    let label = |assignor: Assignor| match assignor.protocol() {
        trace::Protocol::Consumer => format!("{assignor} (KIP-848)"),
        trace::Protocol::Classic if assignor == Assignor::CooperativeSticky => assignor.to_string(),
        trace::Protocol::Classic => format!("{assignor} (eager)"),
    };
    json!({
        "assignors": Assignor::ALL.map(|assignor| (assignor.to_string(), label(assignor))),
        "clients": scenario::Client::ALL.map(|client| (client.to_string(), client.to_string())),
        "incidents": INCIDENTS.map(|(action, label, _)| (action, label)),
    })
}

/// The one that the first pool prefers.
pub(crate) fn assignor(scenario: &Scenario) -> Assignor {
    *scenario.pools[0].config.assignors.first().unwrap_or(&scenario.broker.consumer_assignors[0])
}

fn group(scenario: &Scenario) -> Value {
    let (pool, topic) = (&scenario.pools[0], &scenario.topics[0]);
    let of = |label: &str, name: &str, among: usize| if among > 1 { format!("{label} ({name})") } else { label.into() };
    let dial = |(index, &(knob, min, max)): (usize, &(Knob, f64, f64))| {
        let (pool, value) = knob.today(scenario)?;
        let label = match knob {
            Knob::Replicas(_) if pool.kubernetes.is_some() => of("Pods", &pool.name, scenario.pools.len()),
            Knob::Replicas(_) => of("Members", &pool.name, scenario.pools.len()),
            _ => of(knob.place(pool).1, "all pools", scenario.pools.len()),
        };
        let key = study::Change::Number(knob, value).edits(scenario).into_iter().next()?.key;
        Some(Dial { label, knob: Some(index), key, value: value as f64, min, max })
    };
    let mut dials: Vec<_> = KNOBS.iter().enumerate().filter_map(dial).collect();
    if let [(_, value)] = topic.rates[..] {
        let (label, key) =
            (of("Records a second", &topic.name, scenario.topics.len()), format!("topics.{}.rate", topic.name));
        dials.insert(0, Dial { label, knob: None, key, value, min: 1.0, max: 1e6 });
    }

    let field =
        |label, key: String, value: Option<String>, hint| Field { label, key, value: value.unwrap_or_default(), hint };
    let goal = |label, figure: Figure, hint| {
        let value = scenario.own_goal().iter().find_map(|line| match line.wanted {
            Wanted::Between { max: Some(max), .. } if line.figure == figure => {
                Some(if figure.is_time() { format_micros(max * 1e3) } else { max.to_string() })
            }
            _ => None,
        });
        field(label, format!("goal.{}.max", figure.key()), value, hint)
    };
    let cost = pool.process_time.constant().map(format_micros);
    json!({
        "assignor": assignor(scenario).to_string(),
        "client": [format!("consumers.{}.client", pool.name), pool.client.to_string()],
        "is_static": pool.config.instance_id.is_some(),
        "dials": dials,
        "fields": [
            field("Partitions", format!("topics.{}.partitions", topic.name), Some(topic.partitions.to_string()), ""),
            field("Time for a record", format!("consumers.{}.process_time", pool.name), cost, "varies"),
            field("Length of the run", "duration".into(), Some(format_micros(scenario.duration.micros_f64())), ""),
        ],
        "goals": [goal("Longest stall, at most", Figure::LongestStall, "seconds"), goal("Peak lag, at most", Figure::PeakLag, "records")],
    })
}

impl Change {
    fn made_in(self, mut draft: Draft) -> Result<Draft, Problems> {
        match self {
            Self::Set(settings) => {
                for (key, value) in settings.iter().map(|setting| setting.split_once('=').unwrap_or((setting, ""))) {
                    match value.trim() {
                        // A line of the goal needs some bound.
                        "" => {
                            draft.unset(key.strip_suffix(".max").filter(|_| key.starts_with("goal.")).unwrap_or(key))?
                        }
                        // A bare number in a scenario's goal is in milliseconds.
                        value if key.ends_with("_ms.max") && value.parse::<f64>().is_ok() => {
                            draft.set(key, &format!("{value}s"))?
                        }
                        value => draft.set(key, value)?,
                    }
                }
            }
            Self::Knob { index, key, value } => match (draft.check(), KNOBS.get(index)) {
                (Ok(scenario), Some(&(knob, least, _))) if value >= least => {
                    let changes = study::Change::Number(knob, value as i64).with_needs(&scenario);
                    draft = study::Change::apply(&changes, &draft, &scenario)?.0;
                }
                // The slider may be what mends the scenario, and a value below its end brings no other change.
                _ => draft.set(&key, &(value as i64).to_string())?,
            },
            Self::Assignor(name) => draft.set_assignor(scenario::parse_assignor(&name).map_err(Problems::of)?),
            Self::Static(true) => draft.make_static(),
            Self::Static(false) => draft.unset("group.instance.id")?,
            Self::AddEvent(action) => {
                let fields = incident(&action, &draft.check()?).ok_or_else(|| Problems::of("no such incident"))?;
                draft.add_event(&fields);
            }
            Self::RemoveEvent(index) => draft.remove_event(index)?,
        }
        Ok(draft)
    }
}

/// It comes halfway between the last event and the end, or early if it is the first.
fn incident(action: &str, scenario: &Scenario) -> Option<Vec<(&'static str, String)>> {
    let &(action, _, given) = INCIDENTS.iter().find(|incident| incident.0 == action)?;
    let (pool, end) = (&scenario.pools[0], scenario.duration.ms());
    let at = scenario.events.iter().map(|event| event.at.ms()).max().map_or(end / 10, |last| last.midpoint(end));
    let mut fields = vec![("at", format!("{}s", at / 1_000)), ("action", action.to_owned())];
    fields.extend(matches!(action, "rollout" | "scale" | "slow").then(|| ("target", pool.name.clone())));
    fields.extend((action == "scale").then(|| ("count", (pool.count + 2).to_string())));
    fields.extend(given.iter().map(|&(key, value)| (key, value.to_owned())));
    Some(fields)
}
