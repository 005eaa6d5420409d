//! The consumer pools and their `[config]`.

use scenario::{Client, format_micros, parse_assignor};
use toml::Value;
use trace::Protocol;

use super::infer::client_of;
use super::listeners::write_own;
use super::measured;
use super::sheet::{Basis, Sheet, source};
use super::size::Size;
use super::topics::Load;
use super::writer::Writer;
use crate::config::property::{INSTANCE_ID, REBALANCE_TIMEOUT, is_classic_only};
use crate::evidence::{Fact, Key, Severity};

/// These properties are shown at their defaults too, since they decide most outcomes.
const MAIN_PROPERTIES: [&str; 8] = [
    "group.protocol",
    "partition.assignment.strategy",
    "session.timeout.ms",
    "heartbeat.interval.ms",
    "max.poll.interval.ms",
    "max.poll.records",
    "enable.auto.commit",
    "auto.commit.interval.ms",
];

pub(super) fn write_pools(writer: &mut Writer, size: &Size, load: &Load, sheet: &mut Sheet) {
    let (pool, (process_time, time_source)) = (toml_edit::Key::new(&writer.pool), &load.process_time);
    let dynamic = (size.dynamic > 0).then(|| (toml_edit::Key::new(format!("{}-dynamic", writer.pool)), size.dynamic));
    for (name, count) in [(pool.clone(), size.count - size.dynamic)].into_iter().chain(dynamic) {
        sheet.table(format_args!("[consumers.{name}]"), "");
        sheet.set("count", count, size.source.clone());
        let names_client = |fact: &&Fact| fact.key == Key::Client && client_of(fact) == Some(writer.client);
        match writer.evidence.facts.iter().rfind(names_client) {
            _ if writer.options.client.is_some() => {
                sheet.set("client", writer.client.to_string(), Basis::flag("--client"))
            }
            Some(fact) => {
                let version = writer.evidence.fact(Key::Version).zip(writer.evidence.text(Key::Version));
                let version =
                    version.map_or(String::new(), |(fact, version)| format!("; version {version} ({})", fact.origin));
                sheet.set("client", writer.client.to_string(), source(fact).and(version));
            }
            None => sheet.set("client", writer.client.to_string(), writer.assume("--client")),
        }
        let first = writer.evidence.listeners.first().filter(|_| size.has_guests);
        if let Some(listener) = first {
            sheet.set("topics", listener.topics.clone(), "the first listener's");
        } else if let Some(topics) = &load.topics {
            sheet.set("topics", topics.clone(), "no member reads the others");
        }
        sheet.set("process_time", process_time.clone(), time_source.clone().before("for each record; "));
        write_start_and_stop(writer, size, sheet);
        write_own(&name, writer.evidence, first, sheet);
        if let Some(fact) = writer.evidence.fact(Key::Config(INSTANCE_ID)).filter(|_| size.dynamic > 0 && name == pool)
        {
            sheet.table(format_args!("[consumers.{name}.config]"), "");
            write_instance_id(writer, fact, size, sheet);
        }
    }

    let is_pods = |key| matches!(key, Key::Kubernetes(_));
    let has_pods = writer.evidence.facts.iter().any(|fact| fact.value.is_ok() && is_pods(fact.key));
    if has_pods || writer.model.pace.is_some() {
        sheet.table(format_args!("[consumers.{pool}.kubernetes]"), "");
        sheet.state_all(writer.evidence, is_pods);
        writer.model.pace.iter().for_each(|pace| measured::write_pace(pace, has_pods, sheet));
    }
    if let Some((per_pod, source)) = &size.per_pod {
        sheet.set("consumers_per_pod", *per_pod, source.clone());
    }
    let is_scaler = |key| matches!(key, Key::Autoscale(_));
    if !size.replays {
        sheet.state_table(format_args!("[consumers.{pool}.autoscale]"), writer.evidence, is_scaler);
    } else if writer.evidence.facts.iter().any(|fact| is_scaler(fact.key)) {
        let text = "the autoscaler is left out, since the replay has when pods came and went; --no-replay keeps it";
        writer.note(Severity::Info, text);
    }
}

fn write_start_and_stop(writer: &mut Writer, size: &Size, sheet: &mut Sheet) {
    let replays = size.replays && writer.model.replay.is_none();
    let basis = match writer.options.startup_time {
        None if let Some(startup) = &writer.model.startup => writer.basis_of(startup, "--startup-time"),
        Some(_) => Basis::flag("--startup-time"),
        None if replays => writer.assume("--startup-time").before("a replay's events are the joins themselves; "),
        None => writer.assume("--startup-time").before("from the start of the process to its first poll; "),
    };
    sheet.set("startup_time", measured::length(writer.startup_time(replays)), basis);
    if let Some(micros) = writer.options.shutdown_time {
        sheet.set("shutdown_time", format_micros(micros), Basis::flag("--shutdown-time"));
    }
}

pub(super) fn write_config(writer: &mut Writer, size: &Size, sheet: &mut Sheet) {
    sheet.table("[config]", "");
    let mut defaults = Vec::new();
    for definition in writer.client.properties() {
        let name = definition.name;
        // An application's own key may use Java's name whatever its client.
        let by_role =
            || writer.evidence.fact(Key::Config(definition.role)).filter(|_| !writer.client.ignores(definition.role));
        // A client with no limit on its polls has that name for its rebalance timeout.
        let is_rebalance_timeout = name == "max.poll.interval.ms"
            && matches!(writer.client, Client::FranzGo | Client::Sarama | Client::Kafkajs | Client::KafkaGo);
        let by_own_name = || writer.evidence.fact(Key::Config(REBALANCE_TIMEOUT)).filter(|_| is_rebalance_timeout);
        match (writer.evidence.fact(Key::Config(name)).or_else(by_role).or_else(by_own_name), definition.default) {
            (Some(_), _) if name == INSTANCE_ID && size.dynamic > 0 => {}
            (Some(fact), _) if name == INSTANCE_ID => write_instance_id(writer, fact, size, sheet),
            (Some(fact), _) => sheet.state(name, fact),
            (None, _) if let Some(session) = writer.model.session.as_ref().filter(|_| name == "session.timeout.ms") => {
                sheet.set(name, session.value.ms(), session);
            }
            (None, _) if name == "auto.offset.reset" && size.cold => {
                sheet.set(name, "earliest", Basis::assumed("assumed, so that the cold start skips no records"));
            }
            (None, Some(default)) if MAIN_PROPERTIES.contains(&name) => defaults.push((name, default)),
            (None, _) => {}
        }
    }
    defaults.retain(|(name, _)| writer.evidence.protocol() == Protocol::Classic || !is_classic_only(name));
    for (name, default) in defaults {
        let short = |word| parse_assignor(word).map_or(word.to_owned(), |assignor| assignor.to_string());
        let value = default
            .parse::<Value>()
            .unwrap_or_else(|_| default.split(',').map(short).collect::<Vec<_>>().join(",").into());
        sheet.mention(name, &value, "the client's default");
    }
    if writer.evidence.protocol() == Protocol::Consumer {
        let (session, heartbeat) = (writer.timeouts().session.ms(), writer.timeouts().heartbeat.ms());
        sheet.comment(format_args!(
            "The broker sets the session timeout ({session}) and the heartbeat interval ({heartbeat})."
        ));
    }
}

fn write_instance_id(writer: &mut Writer, fact: &Fact, size: &Size, sheet: &mut Sheet) {
    let Ok(Value::String(id)) = &fact.value else { return };
    if id.contains("{member}") {
        return sheet.state(INSTANCE_ID, fact);
    }
    if size.most <= 1 {
        let comment = source(fact).and("; with more members, put {member} in it");
        return sheet.set(INSTANCE_ID, id.as_str(), comment);
    }
    if size.pods > 1 && writer.evidence.workload.is_some() {
        let text = format!(
            "all {} pods have the {INSTANCE_ID} {id}, so they fence each other; put the pod's name in it",
            size.pods
        );
        writer.remarks.note(Severity::Refused, Some(&fact.origin), text);
    }
    let own = format!("{}-{{member}}", &id[..id.len().min(100)]);
    sheet.set(INSTANCE_ID, own, source(fact).and("; each member is given its own"));
}
