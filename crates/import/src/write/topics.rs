//! The topics, and the load that no file tells.

use scenario::format_micros;
use toml::Value;

use super::measured;
use super::sheet::{Basis, Sheet, source};
use super::size::Size;
use super::writer::Writer;
use crate::Error;
use crate::evidence::{Key, Severity, Topic, short_list};
use crate::fit::model::rounded;

/// An assumed load keeps the members this busy, so that it causes no trouble of its own.
const LIGHT_LOAD: f64 = 0.2;
const USUAL_PROCESS_MICROS: f64 = 2_000.0;
const LEAST_PARTITIONS: u32 = 12;

/// What the topics mean for the pool.
pub(super) struct Load {
    /// The topics that the pool reads, if not all.
    pub topics: Option<Vec<String>>,
    /// The time for a record, and where that is from.
    pub process_time: (Value, Basis),
}

/// The last flag for this topic, or else the last for all.
pub(super) fn flag_for<T: Copy>(flags: &[(Option<String>, T)], topic: &str) -> Option<T> {
    let find = |name: Option<&str>| flags.iter().rfind(|flag| flag.0.as_deref() == name).map(|flag| flag.1);
    find(Some(topic)).or(find(None))
}

fn rough(number: f64) -> f64 {
    rounded(number, 2).min(scenario::limits::RATE)
}

pub(super) fn write_topics(writer: &mut Writer, size: &Size, sheet: &mut Sheet) -> Result<Load, Error> {
    let (options, model) = (writer.options, writer.model);
    let mut topics: Vec<(&str, Option<&Topic>)> =
        writer.evidence.topics.iter().map(|(name, topic)| (name.as_str(), Some(topic))).collect();
    let flagged = options.rates.iter().map(|flag| &flag.0).chain(options.partitions.iter().map(|flag| &flag.0));
    for name in flagged.flatten() {
        if topics.iter().any(|topic| topic.0 == name) {
            continue;
        }
        if !writer.evidence.topics.is_empty() {
            let known = writer.evidence.topics.keys().cloned().collect();
            return Err(Error::Topics { unknown: Some(name.clone()), known });
        }
        topics.push((name, None));
    }
    let is_unnamed = topics.is_empty();
    if is_unnamed {
        topics.push(("records", None));
    }
    let is_read = |topic: Option<&Topic>| topic.is_none_or(|topic| !topic.abandoned);
    let partitions: Vec<_> = topics.iter().map(|&(name, topic)| partitions(writer, name, topic, size)).collect();

    let read = || topics.iter().zip(&partitions).filter(|((_, topic), _)| is_read(*topic));
    let widest = read().map(|(_, partitions)| partitions.0).max().unwrap_or(1);
    // The listener with the fewest members has the least time to spare.
    let listeners = writer.evidence.listeners.iter().filter(|_| size.has_guests);
    let fewest = listeners.map(|listener| listener.concurrency(writer.evidence).saturating_mul(size.pods)).min();
    let working = f64::from(fewest.unwrap_or(size.members).min(widest).max(1));
    let measured = |name: &str| model.topics.get(name)?.rate.value.iter().map(|step| step.1).reduce(f64::max);
    let given: f64 = read().filter_map(|((name, _), _)| flag_for(&options.rates, name).or(measured(name))).sum();
    let light = rough(USUAL_PROCESS_MICROS.min(LIGHT_LOAD * working * 1e6 / given.max(1.0)));
    let process_time = match (options.process_time, &model.cost) {
        (Some(micros), _) => (format_micros(micros).into(), Basis::flag("--process-time")),
        (_, Some(cost)) => (measured::cost(cost.value), writer.basis_of(cost, "--process-time")),
        _ => (format_micros(light).into(), writer.assume("--process-time")),
    };
    let consumed: Vec<String> = read().map(|((name, _), _)| (*name).to_owned()).collect();
    let light_rate =
        LIGHT_LOAD * 1e6 / options.process_time.unwrap_or(0.0).max(USUAL_PROCESS_MICROS) / consumed.len().max(1) as f64;

    for (&(name, topic), (partitions, partitions_source)) in topics.iter().zip(&partitions) {
        let named_by =
            topic.map_or(if is_unnamed { "assumed: the files name no topic" } else { "" }.to_owned(), |topic| {
                if topic.origin.line == 0 { "assumed".to_owned() } else { topic.origin.to_string() }
            });
        let named_by =
            model.topics.get(name).iter().fold(named_by, |file, traffic| format!("{file}, {}", traffic.metric));
        sheet.table(format_args!("[topics.{}]", toml_edit::Key::new(name)), named_by);
        sheet.set("partitions", *partitions, partitions_source.clone());
        if !is_read(topic) {
            continue;
        }
        let mut write_rate =
            |rate, basis: Basis| sheet.set("rate", measured::number(rate), basis.before("records a second; "));
        match (flag_for(&options.rates, name), model.topics.get(name)) {
            (Some(rate), _) => write_rate(rate, Basis::flag("--rate")),
            (_, Some(traffic)) => measured::write_rate(traffic, sheet),
            _ => write_rate(rough(light_rate * working.min(f64::from(*partitions))), writer.assume("--rate")),
        }
        if let Some(traffic) = model.topics.get(name) {
            measured::write_spread(traffic, *partitions, sheet);
            continue;
        }
        let Some(topic) = topic else { continue };
        if let Some((lag, origin)) = topic.lag.as_ref().filter(|(lag, _)| lag.total > 0 && !size.replays) {
            sheet.set("backlog", lag.backlog(*partitions), Basis::from(origin).and(", the lag at that moment"));
        }
        if !topic.never_committed.is_empty() {
            let partitions = short_list(&topic.never_committed, 10);
            sheet.comment(format_args!("Never committed, so with no known lag: partition {partitions}."));
        }
    }
    Ok(Load { topics: (consumed.len() < topics.len()).then_some(consumed), process_time })
}

fn partitions(writer: &mut Writer, name: &str, topic: Option<&Topic>, size: &Size) -> (u32, Basis) {
    if let Some(flag) = flag_for(&writer.options.partitions, name) {
        if let Some(topic) = topic.filter(|topic| topic.partitions > flag || topic.complete && topic.partitions != flag)
        {
            let text = format!(
                "conflict: {name} has {} partitions here, and {flag} by --partitions, which is taken",
                topic.partitions
            );
            writer.remarks.note(Severity::Warning, Some(&topic.origin), text);
        }
        return (flag, Basis::flag("--partitions"));
    }
    let held = writer.evidence.fact(Key::Partitions).zip(writer.evidence.number(Key::Partitions));
    match (topic, held) {
        (Some(topic), _) if topic.complete => (topic.partitions, Basis::from(&topic.origin)),
        (_, Some((fact, held))) if writer.evidence.topics.len() <= 1 => {
            (held as u32, source(fact).and(", those that the members hold"))
        }
        (Some(topic), _) if topic.partitions >= size.most.max(1) => (
            topic.partitions,
            writer.assume("--partitions").before(format_args!("{}; at least so many, and ", topic.origin)),
        ),
        // A multiple of the members, so that the assumption brings no skew.
        _ => {
            ((2 * size.most).max(LEAST_PARTITIONS).next_multiple_of(size.members.max(1)), writer.assume("--partitions"))
        }
    }
}
