//! What kafka-go and aiokafka log. Their lines name no client id and often no group, so each process counts as one
//! member, of the group that it named last.

use std::collections::BTreeMap;

use scenario::Client;

use super::groups::Groups;
use super::line::Line;
use crate::config::property::Spelling;
use crate::evidence::{Key, Trust, name};
use crate::history::{What, widen};
use crate::{MOST_GROUPS, Moment, Origin, pattern};

/// How many topics a process keeps until it names its group.
const MOST_PENDING: usize = 1_000;

#[derive(Default)]
pub(super) struct ProcessReader {
    by_source: BTreeMap<String, Process>,
}

#[derive(Default)]
struct Process {
    group: Option<String>,
    /// When and where it began to consume, until it has joined.
    started: Option<(Option<Moment>, Origin)>,
    has_joined: bool,
    has_left: bool,
    /// Its topics and their sizes, which aiokafka logs before its group.
    topics: Vec<(String, Option<u32>)>,
}

impl ProcessReader {
    /// `None` if the line was neither library's, or is not wanted.
    pub(super) fn read(&mut self, groups: &mut Groups, line: &Line) -> Option<()> {
        if self.by_source.len() >= MOST_GROUPS && !self.by_source.contains_key(line.source) {
            return None;
        }
        let process = self.by_source.entry(line.source.to_owned()).or_default();
        process.read_kafka_go(groups, line).or_else(|| process.read_aiokafka(groups, line))
    }
}

impl Process {
    fn read_kafka_go(&mut self, groups: &mut Groups, line: &Line) -> Option<()> {
        let (text, origin) = (line.text, line.origin);
        if let Some(found) = pattern!(r"Joined group (\S+) as member .* in generation (\d+)").captures(text) {
            return self.joined(Client::KafkaGo, &found[1], found[2].parse().ok()?, groups, line);
        }
        let names_group = pattern!(
            r"(?x) (?: entering\ loop\ for\ consumer\ group, | balancer\ to\ assign\ group, | Failed\ to\ join\ group
            | started\ (?:heartbeat|partition\ watcher)\ for\ group, | Leaving\ group ) \ ([^\s,]*[^\s,:])"
        );
        if let Some(found) = names_group.captures(text) {
            self.group = name(&found[1]).map(str::to_owned);
        }
        let group = self.group.clone();
        let group = Some(group.as_deref()?);
        let timer = pattern!(r"started (heartbeat|partition watcher) for group, .* \[([\w.]+)\]").captures(text);
        if text.contains("entering loop for consumer group") {
            self.started = Some((line.moment, origin.clone()));
        } else if let Some(found) = timer {
            let name = if &found[1] == "heartbeat" { "heartbeat.interval.ms" } else { "metadata.max.age.ms" };
            groups.group(group, line)?.set_property(name, Ok(&found[2]), Spelling::Loose, origin, Trust::Observed);
        } else if let Some(found) = pattern!(r"using '([\w-]+)' balancer to assign").captures(text) {
            groups.group(group, line)?.set(Key::Assignor, &found[1], origin, Trust::Observed);
        } else if text.contains("found topic/partition: ") || text.contains("subscribed to topics and partitions: ") {
            let partitions = pattern!(r"(?:partition: |\{topic:)([\w.-]+)(/| partition:)(\d+)");
            for found in partitions.captures_iter(text) {
                groups.saw_topic(group, &found[1], Some((found[3].parse().ok()?, &found[2] == "/")), line);
            }
        } else if pattern!(r"Failed to join group .*Unknown Member ID").is_match(text) {
            self.record(What::Expelled, groups, line);
        } else if pattern!(r"Leaving group \S+, member ").is_match(text) {
            self.record(What::Left, groups, line);
        } else {
            return None;
        }
        Some(())
    }

    /// kafka-python has some of the same words, so nothing counts until a line that only aiokafka has names the group.
    fn read_aiokafka(&mut self, groups: &mut Groups, line: &Line) -> Option<()> {
        let text = line.text;
        if let Some(found) = pattern!(r"Joined group '([^']+)' \(generation (\d+)\) with member_id").captures(text) {
            return self.joined(Client::Aiokafka, &found[1], found[2].parse().ok()?, groups, line);
        }
        let subscribed = text.split_once("Updating subscribed topics to: ").map(|(_, topics)| topics);
        let resized = pattern!(r"Metadata for topic has changed from .* to (.*)").captures(text);
        if let Some(topics) = subscribed.or(resized.and_then(|found| Some(found.get(1)?.as_str()))) {
            let each = pattern!(r"'([\w.-]+)'(?:: (\d+))?").captures_iter(topics);
            self.topics.extend(each.map(|one| (one[1].to_owned(), one.get(2).and_then(|n| n.as_str().parse().ok()))));
            self.topics.truncate(MOST_PENDING);
            if subscribed.is_some() {
                self.started = Some((line.moment, line.origin.clone()));
            }
            return Some(());
        }
        let group = self.group.clone();
        let group = Some(group.as_deref()?);
        if let Some(found) = pattern!(r"performing partition assignments using ([\w-]+)").captures(text) {
            groups.group(group, line)?.set(Key::Assignor, &found[1], line.origin, Trust::Observed);
        } else if text.contains("Setting newly assigned partitions") {
            for found in pattern!(r"topic='([\w.-]+)', partition=(\d+)").captures_iter(text) {
                groups.saw_topic(group, &found[1], Some((found[2].parse().ok()?, false)), line);
            }
        } else if text.contains("LeaveGroup request succeeded") {
            self.record(What::Left, groups, line);
        } else if text.contains("Revoking previously assigned") && self.has_left && self.started.is_none() {
            // It leaves in the same words at a poll timeout and at a stop, but only the former goes on to revoke.
            let (who, events) = (line.identity(""), &mut groups.history(group, line)?.by_clients);
            events.iter_mut().rfind(|one| one.who == who && one.what == What::Left)?.what = What::PollTimeout;
        } else if text.contains("(Re-)joining group") && self.started.is_none() && self.has_left {
            self.has_left = false;
            self.record(What::Polled, groups, line);
        } else if text.contains("local member_id was not recognized") {
            self.record(What::Expelled, groups, line);
        } else if pattern!(r"OffsetCommit failed for group \S+ due to group error").is_match(text) {
            groups.history(group, line)?.failed_commits += 1;
            if text.contains("UnknownMemberId") {
                self.record(What::Expelled, groups, line);
            }
        } else {
            return None;
        }
        Some(())
    }

    fn joined(&mut self, client: Client, group: &str, generation: u32, groups: &mut Groups, line: &Line) -> Option<()> {
        self.group = name(group).map(str::to_owned);
        let (group, was_out) = (Some(group), std::mem::take(&mut self.has_left));
        for (topic, size) in std::mem::take(&mut self.topics) {
            groups.saw_topic(group, &topic, size.and_then(|size| Some((size.checked_sub(1)?, true))), line);
        }
        if let Some((moment, origin)) = self.started.take() {
            let start = Line { moment, origin: &origin, ..*line };
            // It starts again with no word of an end, so it had crashed.
            if self.has_joined && !was_out {
                self.record(What::Created, groups, &start);
            }
            self.record(What::Joined, groups, &start);
        } else if was_out {
            self.record(What::Joined, groups, line);
        }
        self.has_joined = true;
        self.record(What::Polled, groups, line);
        groups.group(group, line)?.set(Key::Client, client.to_string(), line.origin, Trust::Observed);
        widen(&mut groups.history(group, line)?.generations, generation);
        Some(())
    }

    /// Once it has left, it can neither leave again nor be expelled.
    fn record(&mut self, what: What, groups: &mut Groups, line: &Line) {
        if !(self.has_left && matches!(what, What::Left | What::Expelled)) {
            self.has_left |= what == What::Left;
            groups.record_client(self.group.as_deref(), line, "", what);
        }
    }
}
