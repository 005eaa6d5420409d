//! From evidence to a commented scenario that is sure to run.

mod events;
mod settle;
mod sheet;
mod size;
mod topics;

use std::collections::BTreeSet;

use scenario::{Client, Scenario, format_micros, parse_assignor, toml_key};
use toml::Value;
use trace::{Protocol, Time};

use self::sheet::{Sheet, source};
use self::size::Size;
use self::topics::Load;
use crate::config::property::{INSTANCE_ID, is_classic_only};
use crate::evidence::{Evidence, Fact, Key, Note, Severity, Trust};
use crate::{Error, Imported, Options};

/// Shown at their defaults too, since they decide most outcomes.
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

/// The scenario's own checks find what the real client or broker would refuse. Each such fact is set aside with the
/// reason, and the scenario is written again without it.
pub(crate) fn scenario(mut evidence: Evidence, options: &Options) -> Result<Imported, Error> {
    let client = settle::client(&evidence, options);
    settle::infer(&mut evidence, client);
    loop {
        let mut writer = Writer::new(&evidence, options, client);
        let (sheet, notes) = writer.write()?;
        let (text, assumed) = (sheet.text(), writer.assumed);
        let error = match Scenario::parse("imported.toml", &text) {
            Ok(scenario) => return Ok(Imported { text, scenario, notes, assumed }),
            Err(error) => error,
        };
        let facts = evidence.facts.len();
        for problem in error.problems() {
            let Some((key, origin)) = problem.line.and_then(|line| sheet.source_of(line)) else { continue };
            let is_blamed = |fact: &mut Fact| fact.key == *key && fact.origin == *origin;
            let guesses = evidence.facts.extract_if(.., is_blamed).filter(|fact| fact.trust == Trust::Guess).count();
            if guesses == 0 {
                let help = problem.help.as_ref().map_or(String::new(), |help| format!("; {help}"));
                evidence.note(Severity::Refused, Some(origin), format!("{}{help}", problem.message));
            }
        }
        if evidence.facts.len() == facts {
            return Err(Error::Unusable(error.problems()[0].clone().into()));
        }
    }
}

struct Writer<'a> {
    evidence: &'a Evidence,
    options: &'a Options,
    client: Client,
    pool: String,
    /// Holds the notes that come up in writing.
    remarks: Evidence,
    assumed: Vec<&'static str>,
}

impl<'a> Writer<'a> {
    fn new(evidence: &'a Evidence, options: &'a Options, client: Client) -> Self {
        let usable = |name: &&str| {
            !matches!(*name, "" | "leader" | "random") && name.len() < 100 && !name.contains(['{', '}', ':', '/', '+'])
        };
        let pool = evidence.workload.as_deref().filter(usable).unwrap_or("worker").to_owned();
        Self { evidence, options, client, pool, remarks: Evidence::default(), assumed: Vec::new() }
    }

    fn write(&mut self) -> Result<(Sheet, Vec<Note>), Error> {
        let replay = self.replay();
        let size = self.size(replay.as_ref());
        let replay = replay.filter(|_| size.replays);
        if replay.is_none() && !self.options.no_replay && self.options.since.or(self.options.until).is_some() {
            self.remarks.note(Severity::Warning, None, "the logs have nothing to replay within --since and --until");
        }
        let mut body = Sheet::default();
        let group = self.evidence.group_name().or(self.options.group.as_deref());
        let description =
            group.map_or("An imported consumer group".to_owned(), |group| format!("Consumer group {group}"));
        body.set(
            "description",
            description,
            self.evidence.group.as_ref().map_or(String::new(), |(_, origin)| origin.to_string()),
        );
        self.write_duration(&size, replay.as_ref(), &mut body);
        let load = self.write_topics(&size, &mut body)?;
        self.write_pools(&size, load, &mut body);
        self.write_config(&size, &mut body);
        self.write_table("[broker]", &mut body, |key| matches!(key, Key::Broker(_)));
        self.write_events(&size, replay.as_ref(), &mut body);

        let mut notes = settle::notes(self.evidence, self.client);
        notes.append(&mut self.remarks.notes);
        notes.sort_by(|one, other| (one.severity, &one.origin).cmp(&(other.severity, &other.origin)));
        let mut sheet = Sheet::default();
        sheet.comment("Made by `rebalance-sim import`. Replace what is marked as assumed with your own figures.");
        for note in &notes {
            sheet.comment(format_args!("{}: {note}", note.severity));
        }
        sheet.blank();
        sheet.append(body);
        Ok((sheet, notes))
    }

    fn assume(&mut self, flag: &'static str) -> String {
        if !self.assumed.contains(&flag) {
            self.assumed.push(flag);
        }
        format!("assumed; set it with {flag}")
    }

    /// As given, or else the client's default.
    fn milliseconds(&self, name: &'static str) -> Time {
        let default = || self.client.property(name)?.default?.parse().ok();
        Time::from_ms(self.evidence.number(Key::Config(name)).or_else(default).unwrap_or(0).clamp(0, i32::MAX.into()))
    }

    fn keys(&self, wanted: impl Fn(Key) -> bool) -> BTreeSet<Key> {
        self.evidence.facts.iter().filter(|fact| fact.value.is_ok() && wanted(fact.key)).map(|fact| fact.key).collect()
    }

    fn write_table(&self, header: &str, sheet: &mut Sheet, wanted: impl Fn(Key) -> bool + Copy) {
        if !self.keys(wanted).is_empty() {
            sheet.table(header, "");
            self.write_facts(sheet, wanted);
        }
    }

    /// In the order that they were read.
    fn write_facts(&self, sheet: &mut Sheet, wanted: impl Fn(Key) -> bool) {
        let mut keys = self.keys(wanted);
        for fact in self
            .evidence
            .facts
            .iter()
            .filter(|fact| keys.remove(&fact.key))
            .filter_map(|fact| self.evidence.fact(fact.key))
        {
            sheet.state(&fact.key.to_string(), fact);
        }
    }

    fn write_pools(&mut self, size: &Size, Load { topics: consumed, process_time }: Load, sheet: &mut Sheet) {
        let pool = toml_key(&self.pool);
        let dynamic = (size.dynamic > 0).then(|| (toml_key(&format!("{}-dynamic", self.pool)), size.dynamic));
        for (name, count) in [(pool.clone(), size.count - size.dynamic)].into_iter().chain(dynamic) {
            sheet.table(format_args!("[consumers.{name}]"), "");
            sheet.set("count", count, &size.source);
            match self
                .evidence
                .facts
                .iter()
                .rfind(|fact| fact.key == Key::Client && settle::client_of(fact) == Some(self.client))
            {
                _ if self.options.client.is_some() => sheet.set("client", self.client.to_string(), "--client"),
                Some(fact) => {
                    let version = self.evidence.fact(Key::Version).zip(self.evidence.text(Key::Version));
                    let version = version
                        .map_or(String::new(), |(fact, version)| format!("; version {version} ({})", fact.origin));
                    sheet.set("client", self.client.to_string(), source(fact) + &version);
                }
                None => sheet.set("client", self.client.to_string(), self.assume("--client")),
            }
            if let Some(topics) = &consumed {
                sheet.set("topics", topics.clone(), "no member reads the others");
            }
            sheet.set(
                "process_time",
                format_micros(process_time.0),
                format_args!("for each record; {}", process_time.1),
            );
            self.write_facts(sheet, |key| matches!(key, Key::Pool(_)));
            if let Some(fact) =
                self.evidence.fact(Key::Config(INSTANCE_ID)).filter(|_| size.dynamic > 0 && name == pool)
            {
                sheet.table(format_args!("[consumers.{name}.config]"), "");
                self.write_instance_id(fact, size, sheet);
            }
        }

        let is_pods = |key| matches!(key, Key::Kubernetes(_));
        self.write_table(&format!("[consumers.{pool}.kubernetes]"), sheet, is_pods);
        if let Some((per_pod, source)) = &size.per_pod {
            sheet.set("consumers_per_pod", *per_pod, source);
        }
        let is_scaler = |key| matches!(key, Key::Autoscale(_));
        if !size.replays {
            self.write_table(&format!("[consumers.{pool}.autoscale]"), sheet, is_scaler);
        } else if !self.keys(is_scaler).is_empty() {
            self.remarks.note(
                Severity::Info,
                None,
                "the autoscaler is left out, since the log says when pods came and went; --no-replay keeps it",
            );
        }
    }

    fn write_config(&mut self, size: &Size, sheet: &mut Sheet) {
        sheet.table("[config]", "");
        let mut defaults = Vec::new();
        for definition in self.client.properties() {
            let name = definition.name;
            // An application's own key may use Java's name whatever its client.
            let by_role =
                || self.evidence.fact(Key::Config(definition.role)).filter(|_| !self.client.ignores(definition.role));
            match (self.evidence.fact(Key::Config(name)).or_else(by_role), definition.default) {
                (Some(_), _) if name == INSTANCE_ID && size.dynamic > 0 => {}
                (Some(fact), _) if name == INSTANCE_ID => self.write_instance_id(fact, size, sheet),
                (Some(fact), _) => sheet.state(name, fact),
                (None, _) if name == "auto.offset.reset" && size.cold => {
                    sheet.set(name, "earliest", "assumed, so that the cold start skips no records");
                }
                (None, Some(default)) if MAIN_PROPERTIES.contains(&name) => defaults.push((name, default)),
                (None, _) => {}
            }
        }
        for (name, default) in defaults
            .into_iter()
            .filter(|(name, _)| self.evidence.protocol() == Protocol::Classic || !is_classic_only(name))
        {
            let short = |word| parse_assignor(word).map_or(word.to_owned(), |assignor| assignor.to_string());
            let value = default
                .parse::<Value>()
                .unwrap_or_else(|_| default.split(',').map(short).collect::<Vec<_>>().join(",").into());
            sheet.mention(name, &value, "the client's default");
        }
        if self.evidence.protocol() == Protocol::Consumer {
            let (session, heartbeat) = (self.timeouts().session.ms(), self.timeouts().heartbeat.ms());
            sheet.comment(format_args!(
                "The broker sets the session timeout ({session}) and the heartbeat interval ({heartbeat})."
            ));
        }
    }

    fn write_instance_id(&mut self, fact: &Fact, size: &Size, sheet: &mut Sheet) {
        let Ok(Value::String(id)) = &fact.value else { return };
        if id.contains("{member}") {
            return sheet.state(INSTANCE_ID, fact);
        }
        if size.most <= 1 {
            return sheet.set(
                INSTANCE_ID,
                id.as_str(),
                format_args!("{}; with more members, put {{member}} in it", source(fact)),
            );
        }
        if size.pods > 1 && self.evidence.workload.is_some() {
            let text = format!(
                "all {} pods have the {INSTANCE_ID} {id}, so they fence each other; put the pod's name in it",
                size.pods
            );
            self.remarks.note(Severity::Refused, Some(&fact.origin), text);
        }
        let own = format!("{}-{{member}}", &id[..id.len().min(100)]);
        sheet.set(INSTANCE_ID, own, format_args!("{}; each member is given its own", source(fact)));
    }
}
