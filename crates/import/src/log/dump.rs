//! The `ConsumerConfig values:` block that a Java consumer logs when it is made, and a broker's `KafkaConfig`.

use scenario::broker_properties;

use super::{Line, Log, Moment, What};
use crate::config::property::{self, Spelling};
use crate::evidence::{Evidence, Key, Origin, Trust};
use crate::pattern;

/// Other threads and containers write in between, but a block is over after so many lines that are not its own.
const PATIENCE: u32 = 20;

pub(super) struct Dump {
    origin: Origin,
    moment: Option<Moment>,
    source: String,
    group: Option<String>,
    client_id: String,
    is_brokers: bool,
    evidence: Evidence,
    strangers: u32,
}

impl Log<'_> {
    /// Whether the line was part of a block.
    pub(super) fn read_dump(&mut self, line: &Line) -> bool {
        let mut settings = line.text;
        if let Some((before, after)) = line.text.split_once("Config values:") {
            let is_brokers = before.ends_with("Kafka");
            let opens = is_brokers || before.ends_with("Consumer");
            if opens || self.dump.as_ref().is_some_and(|dump| dump.source == line.source) {
                self.end_dump();
            }
            if !opens {
                return true;
            }
            settings = after;
            self.dump = Some(Dump {
                origin: line.origin.clone(),
                moment: line.moment,
                source: line.source.to_owned(),
                group: None,
                client_id: String::new(),
                is_brokers,
                evidence: Evidence::default(),
                strangers: 0,
            });
        }
        let Some(dump) = &mut self.dump else { return false };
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
        dump.strangers = if found { 0 } else { dump.strangers + 1 };
        if last || dump.strangers > PATIENCE {
            self.end_dump();
        }
        found
    }

    pub(super) fn end_dump(&mut self) {
        let Some(Dump { origin, moment, source, group, client_id, is_brokers, evidence: mut new, .. }) =
            self.dump.take()
        else {
            return;
        };
        if new.facts.is_empty() && group.is_none() {
            return;
        }
        let line = Line { text: "", origin: &origin, moment, source: &source };
        if is_brokers {
            self.group(None, &line).into_iter().for_each(|evidence| evidence.absorb(new.clone()));
            return;
        }
        new.set(Key::Client, "java", &origin, Trust::Guess);
        let Some(evidence) = self.group(group.as_deref(), &line) else { return };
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
        evidence.absorb(new);
        self.record_client(group.as_deref(), &line, &client_id, What::Created);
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
            "group.instance.id" => self.evidence.saw_instance(value, origin),
            _ => {
                if let Some(name) = property::named(key) {
                    self.evidence.set_property(name, Ok(value), Spelling::Loose, origin, Trust::Observed);
                }
            }
        }
    }
}
