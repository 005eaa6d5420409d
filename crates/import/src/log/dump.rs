//! The `ConsumerConfig values:` block that a Java consumer logs when it is made, and a broker's `KafkaConfig`.

use scenario::broker_properties;

use super::groups::Groups;
use super::line::Line;
use crate::config::property::{self, Spelling};
use crate::evidence::{Evidence, Key, Trust};
use crate::history::What;
use crate::unmodelled::SHARE;
use crate::{Moment, Origin, pattern};

/// Other threads and containers write in between, but a block is over after so many lines that are not its own.
const MOST_OTHER_LINES: u32 = 20;

/// Holds the block that is being read, if there is one.
#[derive(Default)]
pub(super) struct DumpReader(Option<Dump>);

#[derive(Default)]
struct Dump {
    origin: Origin,
    moment: Option<Moment>,
    source: String,
    group: Option<String>,
    client_id: String,
    is_brokers: bool,
    evidence: Evidence,
    other_lines: u32,
}

impl DumpReader {
    pub fn is_open(&self) -> bool {
        self.0.is_some()
    }

    /// Whether the line was part of a block.
    pub(super) fn read(&mut self, groups: &mut Groups, line: &Line) -> bool {
        let mut settings = line.text;
        if let Some((before, after)) = line.text.split_once("Config values:") {
            let is_brokers = before.ends_with("Kafka");
            let opens = is_brokers || before.ends_with("Consumer");
            if opens || self.0.as_ref().is_some_and(|dump| dump.source == line.source) {
                self.end(groups);
            }
            if !opens {
                return true;
            }
            settings = after;
            let (origin, moment, source) = (line.origin.clone(), line.moment, line.source.to_owned());
            let dump = self.0.insert(Dump { origin, moment, source, is_brokers, ..Dump::default() });
            // Its keys tell nothing, as every consumer from 4.1 on logs those of share groups too.
            if before.ends_with("ShareConsumer") {
                dump.evidence.saw_group_type(SHARE, line.origin);
            }
        }
        let Some(dump) = &mut self.0 else { return false };
        // Log shippers that join the block into one line escape its line breaks.
        let settings = pattern!(r"\\[nrt]|#01[125]").replace_all(settings, "\n");
        let (mut found, mut last) = (false, false);
        if line.source == dump.source || line.source.is_empty() {
            for pair in
                pattern!(r"(?:^|\s)([a-z][a-z0-9]*(?:\.[a-z0-9]+)+) = ?(\[[^\]]*\]|\S*)").captures_iter(&settings)
            {
                dump.take(&pair[1], &pair[2], line.origin);
                found = true;
                // Keys come in order, and none that matters follows these.
                last |= &pair[1] == "value.deserializer" || dump.is_brokers && &pair[1] > "h";
            }
        }
        dump.other_lines = if found { 0 } else { dump.other_lines + 1 };
        if last || dump.other_lines > MOST_OTHER_LINES {
            self.end(groups);
        }
        found
    }

    pub(super) fn end(&mut self, groups: &mut Groups) {
        let Some(Dump { origin, moment, source, group, client_id, is_brokers, evidence: mut new, .. }) = self.0.take()
        else {
            return;
        };
        if new.facts.is_empty() && group.is_none() {
            return;
        }
        let line = Line { text: "", origin: &origin, moment, source: &source };
        if is_brokers {
            groups.group(None, &line).into_iter().for_each(|evidence| evidence.merge(new.clone()));
            return;
        }
        new.set(Key::Client, "java", &origin, Trust::Guess);
        let Some(evidence) = groups.group(group.as_deref(), &line) else { return };
        for fact in new.facts.iter().filter(|fact| fact.key != Key::Config("group.instance.id")) {
            let old = evidence.fact(fact.key).filter(|old| old.trust == fact.trust).cloned();
            if let Some((Ok(before), Ok(after))) = old.as_ref().map(|old| (&old.value, &fact.value))
                && before != after
                && evidence.notes.len() < 10
            {
                evidence
                    .warn(&fact.origin, format!("{} changes from {before} to {after}; taking the latest", fact.key));
            }
        }
        evidence.merge(new);
        groups.record_client(group.as_deref(), &line, &client_id, What::Created);
    }
}

impl Dump {
    fn take(&mut self, key: &str, value: &str, origin: &Origin) {
        match key {
            _ if self.is_brokers => {
                let changed = broker_properties().iter().find(|one| one.name == key && one.default != Some(value));
                if let Some((definition, number)) = changed.zip(value.parse::<i64>().ok()) {
                    self.evidence.set(Key::Broker(definition.name), number, origin, Trust::Observed);
                }
            }
            "group.id" => self.group = Some(value.to_owned()),
            "client.id" => value.clone_into(&mut self.client_id),
            _ if matches!(value, "" | "null" | "[]" | "[hidden]") => {}
            "client.rack" => self.evidence.saw_rack(origin),
            "group.instance.id" => self.evidence.saw_instance(value, origin),
            _ => {
                if let Some(name) = property::named(key) {
                    self.evidence.set_property(name, Ok(value), Spelling::Loose, origin, Trust::Observed);
                }
            }
        }
    }
}
