//! Client and broker logs, a line at a time and in bounded memory.

mod broker;
mod client;
mod dump;
mod groups;
mod line;
mod process;

use std::borrow::Cow;

use serde_json::Value;

use self::client::ClientReader;
use self::dump::DumpReader;
use self::groups::Groups;
use self::line::Line;
use crate::config::property::with_whole_ids;
use crate::evidence::{Evidence, Key, Severity, Trust};
use crate::{MOST_GROUPS, Moment, Options, Origin, pattern};

pub(crate) struct Log<'a> {
    groups: Groups<'a>,
    clients: ClientReader,
    dump: DumpReader,
}

/// Whether a line may matter. Nearly all of a big log gets no further, so this is a search for plain strings.
fn is_of_interest(text: &str) -> bool {
    pattern!(
        "Config values:|Kafka version|GroupCoordinator|GroupMetadataManager|GroupId[ =]|\\[Group |\
         to rebalance group|Stabilized group|joins group|in group |left group|removed dynamic|is now empty|\
         Subscribed to |joined group|joining group|Finished assignment|assigned partitions|poll timeout|LeaveGroup|\
         UNKNOWN_MEMBER_ID|is not valid|transitioned |OffsetCommit|commit failed|App info kafka\\.consumer|\
         maximum poll interval|session timed out|changed join state|received heartbeat interval|Static member |\
         entering loop for|Joined group|balancer to assign|found topic/partition|subscribed to topics and|\
         heartbeat for group|partition watcher for|Leaving group|Failed to join group|\
         Updating subscribed topics|Elected group leader|Metadata for topic has|member_id was not recognized"
    )
    .is_match(text)
}

pub(crate) fn uncoloured(text: &str) -> Cow<'_, str> {
    if text.contains('\x1b') { pattern!("\x1b\\[[0-9;]*[mK]").replace_all(text, "") } else { text.into() }
}

pub(crate) fn has_time(line: &str) -> bool {
    Moment::find(line).is_some()
}

impl<'a> Log<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { groups: Groups::new(options), clients: ClientReader::default(), dump: DumpReader::default() }
    }

    /// Whether the line may tell of a group.
    pub fn read(&mut self, text: &str, origin: &Origin) -> bool {
        let may_matter = is_of_interest(text);
        // A comment in a settings file may quote a log.
        if (self.dump.is_open() || may_matter) && !text.trim_start().starts_with(['#', '!']) {
            self.read_message(text, origin, None, "");
        }
        may_matter
    }

    pub fn finish(mut self) -> Vec<Evidence> {
        self.dump.end(&mut self.groups);
        let overflowed = self.groups.by_id.len() >= MOST_GROUPS;
        for evidence in self.groups.by_id.values_mut() {
            if let Some((version, origin)) =
                self.clients.version.as_ref().filter(|_| !evidence.history.by_clients.is_empty())
            {
                evidence.set(Key::Version, version.as_str(), origin, Trust::Observed);
            }
            if overflowed {
                evidence.note(Severity::Warning, None, format!("only a log's first {MOST_GROUPS} groups are read"));
            }
        }
        self.groups.by_id.into_values().collect()
    }

    /// Takes the message out of any JSON around it. Docker's wraps the application's own, so there can be two layers.
    fn read_message(&mut self, text: &str, origin: &Origin, moment: Option<Moment>, source: &str) {
        let json = text.find("{\"").and_then(|start| {
            let record = serde_json::from_str::<Value>(text[start..].trim_end().trim_end_matches(',')).ok()?;
            Some((source_in(&text[..start]), record))
        });
        if let Some((prefix, record)) = json {
            let pod = ["/kubernetes/pod_name", "/kubernetes/pod/name", "/resource/labels/pod_name", "/pod"];
            let pod = pod.into_iter().find_map(|path| record.pointer(path)?.as_str());
            if let Some(message) = message_of(&record) {
                let source = [source, prefix].into_iter().chain(pod).find(|one| !one.is_empty()).unwrap_or("");
                self.read_message(message, origin, moment_of(&record).or(moment), source);
            }
            return;
        }
        let text = uncoloured(text);
        let text = &*with_whole_ids(&text);
        let head = &text[..text.floor_char_boundary(200)];
        let own = Moment::find(head);
        let source = if source.is_empty() { source_in(head) } else { source };
        let line = Line { text, origin, moment: moment.or(own), source };
        if !self.dump.read(&mut self.groups, &line) && !self.clients.read(&mut self.groups, &line) {
            broker::read(&mut self.groups, &line);
        }
    }
}

fn source_in(head: &str) -> &str {
    // Compose, `kubectl logs --prefix`, and `grep` over several files.
    pattern!(r"^(?:[\w.-]+\s+\||\[pod/\S+\]|[\w./-]+\.log:)").find(head).map_or("", |found| found.as_str())
}

fn message_of(record: &Value) -> Option<&str> {
    let keys = ["message", "msg", "log", "textPayload", "jsonPayload", "_source", "body", "Message", "@m", "line"];
    keys.into_iter().find_map(|key| record.get(key).and_then(|value| value.as_str().or_else(|| message_of(value))))
}

fn moment_of(record: &Value) -> Option<Moment> {
    if let Some(instant) = record.get("instant") {
        let (secs, nanos) = (instant.get("epochSecond")?.as_i64()?, instant.get("nanoOfSecond")?.as_i64()?);
        return Moment::from_epoch_ms(secs.saturating_mul(1_000).saturating_add(nanos / 1_000_000));
    }
    let keys = ["@timestamp", "timestamp", "time", "ts", "timeMillis", "@t", "Timestamp", "date"];
    let moment = keys.into_iter().find_map(|key| match record.get(key)? {
        Value::String(text) => Moment::find(text),
        // Seconds since 1970 pass 10^11 in the year 5138, and milliseconds did in 1973.
        number => number.as_f64().and_then(|n| Moment::from_epoch_ms(if n < 1e11 { n * 1e3 } else { n } as i64)),
    });
    moment.or_else(|| moment_of(record.get("_source")?))
}
