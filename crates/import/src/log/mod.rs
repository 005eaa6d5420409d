//! Client and broker logs, a line at a time and in bounded memory.

mod broker;
mod client;
mod clock;
mod dump;
mod history;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use trace::Time;

pub(crate) use broker::without_uuid;
pub use clock::Moment;
pub(crate) use history::{Happening, History, What};

use crate::evidence::{Evidence, Key, Origin, Severity, Trust, name};
use crate::{MOST_GROUPS, Options, pattern};

/// The latest so many happenings are kept: for one group, and for all of a file's groups together.
const MOST_OF_A_GROUP: usize = 5_000;
const MOST_OF_A_FILE: usize = 100_000;

pub(crate) struct Log<'a> {
    options: &'a Options,
    /// librdkafka's warnings name no group.
    groups: BTreeMap<Option<String>, Evidence>,
    librdkafka_group: Option<String>,
    dump: Option<dump::Dump>,
    version: Option<(String, Origin)>,
    latest: Option<Time>,
    happenings: usize,
    topics: usize,
}

/// A message that has passed the first look.
struct Line<'a> {
    text: &'a str,
    origin: &'a Origin,
    moment: Option<Moment>,
    /// What `docker compose logs` or `kubectl logs --prefix` put before it, which tells processes apart.
    source: &'a str,
}

/// Whether a line may matter. Nearly all of a big log gets no further, so this is a search for plain strings.
fn is_of_interest(text: &str) -> bool {
    pattern!(
        "Config values:|Kafka version|GroupCoordinator|GroupMetadataManager|GroupId[ =]|\\[Group |\
         to rebalance group|Stabilized group|joins group|in group |left group|removed dynamic|is now empty|\
         Subscribed to |joined group|joining group|Finished assignment|assigned partitions|poll timeout|LeaveGroup|\
         UNKNOWN_MEMBER_ID|is not valid|transitioned |OffsetCommit|commit failed|App info kafka\\.consumer|\
         maximum poll interval|session timed out|changed join state|received heartbeat interval"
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
        Self {
            options,
            groups: BTreeMap::new(),
            librdkafka_group: None,
            dump: None,
            version: None,
            latest: None,
            happenings: 0,
            topics: 0,
        }
    }

    /// Whether the line may tell of a group.
    pub fn read(&mut self, text: &str, origin: &Origin) -> bool {
        let may_matter = is_of_interest(text);
        // A comment in a settings file may quote a log.
        if (self.dump.is_some() || may_matter) && !text.trim_start().starts_with(['#', '!']) {
            self.unwrap(text, origin, None, "");
        }
        may_matter
    }

    pub fn finish(mut self) -> Vec<Evidence> {
        self.end_dump();
        let overflowed = self.groups.len() >= MOST_GROUPS;
        for evidence in self.groups.values_mut() {
            if let Some((version, origin)) = self.version.as_ref().filter(|_| !evidence.history.by_clients.is_empty()) {
                evidence.set(Key::Version, version.as_str(), origin, Trust::Observed);
            }
            if overflowed {
                evidence.note(Severity::Warning, None, format!("only a log's first {MOST_GROUPS} groups are read"));
            }
        }
        self.groups.into_values().collect()
    }

    /// Takes the message out of any JSON around it. Docker's wraps the application's own, so there can be two layers.
    fn unwrap(&mut self, text: &str, origin: &Origin, moment: Option<Moment>, source: &str) {
        let json = text.find("{\"").and_then(|start| {
            let record = serde_json::from_str::<Value>(text[start..].trim_end().trim_end_matches(',')).ok()?;
            Some((source_in(&text[..start]), record))
        });
        if let Some((prefix, record)) = json {
            let pod = ["/kubernetes/pod_name", "/kubernetes/pod/name", "/resource/labels/pod_name", "/pod"];
            let pod = pod.into_iter().find_map(|path| record.pointer(path)?.as_str());
            if let Some(message) = message_of(&record) {
                let source = [source, prefix].into_iter().chain(pod).find(|one| !one.is_empty()).unwrap_or("");
                self.unwrap(message, origin, moment_of(&record).or(moment), source);
            }
            return;
        }
        let text = &*uncoloured(text);
        let head = &text[..text.floor_char_boundary(200)];
        let own = Moment::find(head);
        let source = if source.is_empty() { source_in(head) } else { source };
        let line = Line { text, origin, moment: moment.or(own), source };
        if !self.read_dump(&line) && !self.read_client(&line) {
            self.read_broker(&line);
        }
    }

    /// `None` if the line is about a group that is not wanted, or is outside the wanted time.
    fn group(&mut self, group: Option<&str>, line: &Line) -> Option<&mut Evidence> {
        let group = match group {
            Some(text) => Some(name(text).filter(|name| *name != "null")?.to_owned()),
            None => None,
        };
        if self.groups.len() >= MOST_GROUPS && !self.groups.contains_key(&group) && group != self.options.group {
            return None;
        }
        let wanted = self.options.group.is_none() || group.is_none() || group == self.options.group;
        let evidence = self.groups.entry(group).or_insert_with_key(|group| Evidence {
            group: group.clone().map(|group| (group, line.origin.clone())),
            ..Evidence::default()
        });
        let late = self.options.until.zip(line.moment).is_some_and(|(until, now)| until.is_before(&now));
        (wanted && !late).then_some(evidence)
    }

    /// As [`Self::group`], and `None` before `--since` too. Settings from before then still hold.
    fn history(&mut self, group: Option<&str>, line: &Line) -> Option<&mut History> {
        let early = self.options.since.zip(line.moment).is_some_and(|(since, now)| now.is_before(&since));
        self.group(group, line).filter(|_| !early).map(|evidence| &mut evidence.history)
    }

    fn record(
        &mut self,
        by_broker: bool,
        group: Option<&str>,
        line: &Line,
        who: &str,
        what: What,
    ) -> Option<&mut Happening> {
        let when = line.moment.map(|moment| (moment.absolute(self.latest), moment));
        self.latest = when.map(|(at, _)| at).or(self.latest);
        self.history(group, line)?;
        self.happenings += 1;
        let crowded = self.happenings > MOST_OF_A_FILE;
        let history = self.history(group, line)?;
        let list = if by_broker { &mut history.by_broker } else { &mut history.by_clients };
        // Past the file's share, a list grows no more once it is long enough to tell a story.
        if list.len() >= if crowded { 20 } else { MOST_OF_A_GROUP } {
            list.pop_front();
            history.truncated = true;
        }
        let who = who[..who.floor_char_boundary(300)].to_owned();
        Some(list.push_back_mut(Happening { when, origin: line.origin.clone(), who, instance: None, what }))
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
