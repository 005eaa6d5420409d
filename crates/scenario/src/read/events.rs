use trace::{PoolId, Time, TopicId};

use super::{Findings, pools, topics};
use crate::document::{Node, Value};
use crate::error::{Checked, quote, suggest};
use crate::kafka::{Broker, Settings};
use crate::traffic::RAMP_STEPS;
use crate::{Action, Distribution, Event, Kind, Named, Scenario, Target, keys, limits};

/// Reads the events in order of time, since a rollout or a topic's growth builds on those before it.
pub(super) fn read(
    scenario: &mut Scenario,
    root: &Node,
    settings: Vec<Settings>,
    broker: &Broker,
    findings: &mut Findings,
) -> Checked<()> {
    let Some(list) = root.get("events") else { return Ok(()) };
    let Value::List(tables) = &list.value else {
        return Err(list
            .fault("must be a list of tables")
            .help("start each event with [[events]], in double brackets"));
    };
    if let Some(extra) = tables.get(limits::EVENTS) {
        return Err(extra.at.fault(format!("there are more events than the limit of {}", limits::EVENTS)));
    }
    let mut order = Vec::new();
    for (index, table) in tables.iter().enumerate() {
        table.only(keys::EVENT)?;
        order.push((table.required("at", "\"30s\"")?.time()?, index));
    }
    order.sort();
    let widths = scenario.topics.iter().map(|topic| topic.partitions).collect();
    let mut reader = Reader { scenario, settings, broker, findings, widths, occurrences: 0.0, listed: 0 };
    let mut events = Vec::new();
    for (at, index) in order {
        events.extend(reader.events(&tables[index], at)?.into_iter().map(|event| (index, event)));
    }
    events.sort_by_key(|&(index, _)| index);
    let (indexes, events): (Vec<_>, Vec<_>) = events.into_iter().unzip();
    scenario.events = events;

    for event in &scenario.events {
        if let Action::Rollout { pool, .. } = event.action {
            scenario.pools[pool.index()].kubernetes.get_or_insert_default();
        }
    }
    if let Some(late) = scenario.events.iter().map(|event| event.at).filter(|&at| at >= scenario.duration).min() {
        findings.note(format!("The run ends at {}, so the events from {late} on never happen.", scenario.duration));
    }
    let numbered = member_numbers(scenario);
    for (event, index) in scenario.events.iter().zip(indexes) {
        if let (Some(Target::Named(names)), Some(node)) = (event.action.target(), tables[index].get("target")) {
            check_members(scenario, names, &numbered, node)?;
        }
    }
    Ok(())
}

struct Reader<'a> {
    scenario: &'a Scenario,
    /// These two are as the events so far have left them.
    settings: Vec<Settings>,
    widths: Vec<u32>,
    broker: &'a Broker,
    findings: &'a mut Findings,
    occurrences: f64,
    listed: usize,
}

impl Reader<'_> {
    /// One event, or one for each pool or topic if the action takes one and the target lists several.
    fn events(&mut self, table: &Node, at: Time) -> Checked<Vec<Event>> {
        let actions: Vec<_> = keys::ACTIONS.iter().map(|&action| (action.0, action)).collect();
        let (name, takes) = table.required("action", "\"crash\"")?.choice(&actions)?;
        let taken = |key: &str| ["at", "action", "target"].contains(&key) || takes.contains(&key);
        if let Some(stray) = table.children().iter().find(|entry| !taken(&entry.key)) {
            let fault = stray.key_at.fault(format!("`{name}` does not take {}", quote(&stray.key)));
            return Err(fault.help(format!("it takes `{}`", takes.join("`, `"))));
        }
        let lasting =
            table.get("for").filter(|length| !length.says(keys::NEVER)).map(Node::distribution).transpose()?;
        let every = table.optional("every", |node| {
            Some(node.distribution()?).filter(|every| usual_gap(every) >= 1_000.0).ok_or_else(|| node.too_short())
        })?;
        let until = table.optional("until", |node| match node.time()? {
            _ if every.is_none() => Err(node.fault("needs `every`").help("to say how long one event lasts, use `for`")),
            until if until < at => Err(node.fault("is before `at`").help("it counts from t = 0, as `at` does")),
            until => Ok(until),
        })?;
        let actions = self.actions(name, table)?;

        let end = until.unwrap_or(Time::NEVER).min(self.scenario.duration);
        let repeats = every.map_or(0.0, |every| (end - at).micros_f64().max(0.0) / usual_gap(&every));
        let steps = if table.optional("ramp", Node::time)? > Some(Time::ZERO) { RAMP_STEPS } else { 1 };
        self.occurrences += (1.0 + repeats) * steps as f64 * actions.len() as f64;
        self.listed += actions.len();
        if self.occurrences > limits::OCCURRENCES || self.listed > limits::EVENTS {
            let message = format!("the events happen more often than the limit of {} times", limits::OCCURRENCES);
            return Err(table.get("every").unwrap_or(table).at.fault(message).help("lengthen `every`, or set `until`"));
        }
        Ok(actions.into_iter().map(|action| Event { at, action, lasting, every, until }).collect())
    }

    fn actions(&mut self, name: &str, table: &Node) -> Checked<Vec<Action>> {
        let one = match name {
            "stop" => Action::Stop(self.members(table)?),
            "crash" => Action::Crash(self.members(table)?),
            "gc_pause" => Action::GcPause(self.members(table)?),
            "block" => Action::Block(self.members(table)?),
            "disconnect" => Action::Disconnect(self.members(table)?),
            "slow" => Action::Slow {
                target: self.members(table)?,
                factor: table.required("factor", "10")?.number(1.0 / limits::FACTOR..=limits::FACTOR)?,
            },
            "subscribe" => Action::Subscribe {
                target: self.members(table)?,
                topics: topics::list(&self.scenario.topics, table.required("topics", "[\"orders\"]")?)?,
            },
            "coordinator_outage" => Action::CoordinatorOutage,
            "scale" => {
                let count = table.required("count", "6")?.whole(0..=limits::MEMBERS)?;
                return Ok(self.pools(table)?.into_iter().map(|pool| Action::Scale { pool, count }).collect());
            }
            "rollout" => return Ok(self.pools(table)?.into_iter().map(|pool| self.rollout(pool, table)).collect()),
            _ => return self.topics(table)?.into_iter().map(|topic| self.on_topic(name, topic, table)).collect(),
        };
        Ok(vec![one])
    }

    fn rollout(&mut self, pool: PoolId, table: &Node) -> Action {
        let settings = &mut self.settings[pool.index()];
        settings.roll_out(table.get("config"), self.findings);
        let config = settings.config();
        self.findings.faults.extend(settings.refusals(&config, self.broker, &self.scenario.pool(pool).name));
        Action::Rollout { pool, config: Box::new(config), properties: settings.properties() }
    }

    fn on_topic(&mut self, action: &str, topic: TopicId, table: &Node) -> Checked<Action> {
        let (name, width) = (&self.scenario.topic(topic).name, &mut self.widths[topic.index()]);
        match action {
            "add_partitions" => {
                let node = table.required("partitions", "24")?;
                let partitions = node.whole(1..=limits::PARTITIONS)?;
                if partitions <= *width {
                    let fault = node.fault(format!("is the new total, and {name} already has {width}"));
                    return Err(fault.help(format!("to add {partitions}, write {}", *width + partitions)));
                }
                *width = partitions;
                Ok(Action::AddPartitions { topic, partitions })
            }
            "poison" => Ok(Action::Poison {
                topic,
                partition: table.required("partition", "0")?.whole(0..=*width - 1)?,
                cost: match table.required("cost", "\"7m\" or \"forever\"")? {
                    cost if cost.says(keys::NEVER) => Time::NEVER,
                    cost => cost.time()?,
                },
            }),
            _ => Ok(Action::SetRate {
                topic,
                rate: topics::rate(table.required("rate", "1000")?)?,
                ramp: table.or("ramp", Time::ZERO, Node::time)?,
            }),
        }
    }

    /// The target may be left out where there is only one.
    fn topics(&self, table: &Node) -> Checked<Vec<TopicId>> {
        match &self.scenario.topics[..] {
            [_] if table.get("target").is_none() => Ok(vec![TopicId(0)]),
            all => topics::list(all, table.required("target", &format!("\"{}\"", all[0].name))?),
        }
    }

    fn pools(&self, table: &Node) -> Checked<Vec<PoolId>> {
        let all = &self.scenario.pools;
        if all.len() == 1 && table.get("target").is_none() {
            return Ok(vec![PoolId(0)]);
        }
        let pool = |item: &Node| {
            let name = item.text()?;
            pools::named(all, name).ok_or_else(|| item.at.unknown("pool", name, all.iter().map(|pool| &*pool.name)))
        };
        let mut pools = self.targets(table)?.iter().map(pool).collect::<Checked<Vec<_>>>()?;
        pools.sort();
        pools.dedup();
        Ok(pools)
    }

    fn targets(&self, table: &Node) -> Checked<Vec<Node>> {
        let node = table.required("target", &format!("\"{}\"", self.scenario.pools[0].name))?;
        // A pool's name may have a comma in it.
        if node.text().is_ok_and(|name| self.named(name).is_some()) {
            return Ok(vec![node.clone()]);
        }
        Some(node.items()?)
            .filter(|items| !items.is_empty())
            .ok_or_else(|| node.fault("is empty").help("name at least one"))
    }

    fn named(&self, name: &str) -> Option<Named> {
        let member =
            || pools::member(&self.scenario.pools, name).map(|member| Named::Member(member.pool, name.to_owned()));
        pools::named(&self.scenario.pools, name).map(Named::Pool).or_else(member)
    }

    fn members(&self, table: &Node) -> Checked<Target> {
        let named = |item: &Node| {
            let name = item.text()?;
            self.named(name).ok_or_else(|| {
                let pools = || self.scenario.pools.iter().map(|pool| &*pool.name);
                let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
                let fault = item.at.unknown("target", name, pools().chain(["leader", "random"]));
                match (suggest(stem.trim_end_matches(['-', '_', ' ']), pools()), name[stem.len()..].parse::<u32>()) {
                    _ if item.says(&["leader", "random"]) => {
                        fault.help("it cannot stand in a list: give it an event of its own")
                    }
                    (Some(pool), Ok(number)) => fault.help(format!("did you mean `{pool}-{number}`?")),
                    _ => fault,
                }
            })
        };
        match &self.targets(table)?[..] {
            [only] if only.says(&["leader"]) => Ok(Target::Leader),
            [only] if only.says(&["random"]) => Ok(Target::Random),
            items => items.iter().map(named).collect::<Checked<_>>().map(Target::Named),
        }
    }
}

/// A long tail raises the mean far above what most gaps are.
fn usual_gap(every: &Distribution) -> f64 {
    match every {
        Distribution::LogNormal { .. } => every.quantile(0.5),
        _ => every.mean(),
    }
}

/// For each pool, how many numbers its members can get. A Deployment gives each new pod a new one.
fn member_numbers(scenario: &Scenario) -> Vec<u32> {
    let mut numbers = scenario.largest_counts();
    let mut renew = |pool: usize| {
        if scenario.pools[pool].kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::Deployment) {
            numbers[pool] = u32::MAX;
        }
    };
    (0..scenario.pools.len()).filter(|&pool| scenario.pools[pool].autoscale.is_some()).for_each(&mut renew);
    for event in &scenario.events {
        match &event.action {
            Action::Scale { pool, .. } | Action::Rollout { pool, .. } => renew(pool.index()),
            Action::Stop(Target::Named(names)) => names.iter().for_each(|named| renew(named.pool().index())),
            Action::Stop(_) => (0..scenario.pools.len()).for_each(&mut renew),
            _ => {}
        }
    }
    numbers
}

fn check_members(scenario: &Scenario, names: &[Named], numbers: &[u32], node: &Node) -> Checked<()> {
    for named in names {
        if let Named::Member(id, name) = named
            && pools::member(&scenario.pools, name).is_some_and(|member| member.number >= numbers[id.index()])
        {
            let pool = &scenario.pool(*id).name;
            return Err(node.at.fault(format!("there is never a member {}", quote(name))).help(
                match numbers[id.index()] {
                    0 => format!("the pool {pool} stays empty"),
                    count => format!("the members are {pool}-0 to {pool}-{}", count - 1),
                },
            ));
        }
    }
    Ok(())
}
