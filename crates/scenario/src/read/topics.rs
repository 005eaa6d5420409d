use trace::{Time, TopicId};

use crate::document::{Node, Value};
use crate::error::{Checked, quote};
use crate::kafka::is_legal_name;
use crate::rate_csv::RateFiles;
use crate::{Topic, keys, limits};

pub(super) fn read(root: &Node, files: &RateFiles) -> Checked<Vec<Topic>> {
    let (mut topics, mut steps) = (Vec::new(), 0);
    for table in super::named_tables(root, "topics", limits::TOPICS, "[topics.orders] with partitions = 12")? {
        let topic = topic(table, files)?;
        steps += topic.rates.len() - 1;
        if steps > limits::RATE_STEPS {
            return Err(table.at.fault(format!("the rates have more than the limit of {} steps", limits::RATE_STEPS)));
        }
        topics.push(topic);
    }
    topics.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(topics)
}

fn topic(table: &Node, files: &RateFiles) -> Checked<Topic> {
    table.only(keys::TOPIC).map_err(|fault| match table.children() {
        [inner, ..] if inner.is_table() && table.get("partitions").is_none() => fault.help(format!(
            "a name with dots needs quotes: {}",
            quote(&format!("[topics.\"{}.{}\"]", table.key, inner.key))
        )),
        _ => fault,
    })?;
    if !is_legal_name(&table.key) {
        let fault = table.key_at.fault(format!("the broker refuses {} as a topic's name", quote(&table.key)));
        return Err(fault.help("use 1 to 249 letters, digits, dots, dashes and underscores"));
    }
    let partitions = table.required("partitions", "12")?.whole(1..=limits::PARTITIONS)?;
    Ok(Topic {
        name: table.key.clone(),
        partitions,
        rates: table.or("rate", vec![(Time::ZERO, 0.0)], |rate| rates(rate, files))?,
        weights: table.or("weights", Vec::new(), |list| weights(list, partitions))?,
        backlog: table.or("backlog", 0, |backlog| backlog.whole(0..=limits::RECORDS as i64))?,
        record_size: table.or("record_size", 1_000, |size| {
            let bytes = Some(size.size()? as u64).filter(|bytes| (1..=limits::RECORD_BYTES).contains(bytes));
            bytes.ok_or_else(|| size.fault("is out of range").help("give from \"1B\" to the limit of \"1GiB\""))
        })?,
        retention: table.or("retention", None, Node::limit)?,
        transaction_interval: table.or("transaction_interval", None, Node::limit)?,
    })
}

fn weights(list: &Node, partitions: u32) -> Checked<Vec<f64>> {
    let weight = |item: &Node| item.number(0.0..=limits::FACTOR).map(snap);
    let weights = list.items()?.iter().map(weight).collect::<Checked<Vec<_>>>()?;
    if weights.len() > partitions as usize {
        let fault = list.fault(format!("has {} entries for {partitions} partitions", weights.len()));
        return Err(fault.help("give at most one for each partition"));
    }
    if weights.len() == partitions as usize && weights.iter().all(|&weight| weight == 0.0) {
        return Err(list.fault("are all zero").help("for a topic with no traffic, set rate = 0"));
    }
    Ok(weights)
}

/// Rates and weights are divided by, so one that is as good as zero becomes zero.
fn snap(number: f64) -> f64 {
    if number < 1e-8 { 0.0 } else { number }
}

pub(super) fn rate(node: &Node) -> Checked<f64> {
    node.number(0.0..=limits::RATE).map(snap)
}

fn rates(node: &Node, files: &RateFiles) -> Checked<Vec<(Time, f64)>> {
    let example = "write steps such as [[\"0s\", 100], [\"1m\", 500]]";
    match &node.value {
        Value::Scalar(_) => Ok(vec![(Time::ZERO, rate(node)?)]),
        Value::List(steps) if steps.is_empty() => Err(node.fault("is empty").help(example)),
        Value::List(steps) => {
            let mut rates: Vec<(Time, f64)> = Vec::new();
            for step in steps {
                let ([from, level], false) = (step.children(), step.is_table()) else {
                    return Err(step.fault("has a step that is not a time and a rate").help(example));
                };
                let at = from.time()?;
                if rates.last().map_or(at != Time::ZERO, |&(last, _)| at <= last) {
                    return Err(from.fault("has times that do not rise from \"0s\"").help(example));
                }
                rates.push((at, rate(level)?));
            }
            Ok(rates)
        }
        Value::Table(_) => {
            let scale = node.or("scale", 1.0, |scale| scale.number(0.0..=limits::FACTOR))?;
            let rates: Vec<_> = files.get(node)?.iter().map(|&(at, rate)| (at, snap(rate * scale))).collect();
            if rates.iter().any(|&(_, rate)| rate > limits::RATE) {
                return Err(node.fault(format!("goes above the limit of {} records a second", limits::RATE)));
            }
            Ok(rates)
        }
    }
}

pub(super) fn find(topics: &[Topic], name: &str, at: &crate::error::Origin) -> Checked<TopicId> {
    let index = topics.binary_search_by(|topic| topic.name.as_str().cmp(name));
    index
        .map(|index| TopicId(index as u32))
        .map_err(|_| at.unknown("topic", name, topics.iter().map(|topic| &*topic.name)))
}

/// A list of topics, in order and each once.
pub(super) fn list(topics: &[Topic], names: &Node) -> Checked<Vec<TopicId>> {
    let mut ids =
        names.items()?.iter().map(|name| find(topics, name.text()?, &name.at)).collect::<Checked<Vec<_>>>()?;
    ids.sort();
    ids.dedup();
    if ids.is_empty() { Err(names.fault("is empty").help("name at least one topic")) } else { Ok(ids) }
}
