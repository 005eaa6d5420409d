use std::collections::BTreeMap;

use trace::Time;

use super::line::Line;
use crate::evidence::{Evidence, name};
use crate::history::{History, LogEvent, What};
use crate::{MOST_GROUPS, Options, pattern};

/// How many of the latest events are kept: for one group, and for all of a file's groups together.
const MOST_OF_A_GROUP: usize = 5_000;
const MOST_OF_A_FILE: usize = 100_000;
/// How many topics are kept for all of a file's groups together.
const MOST_TOPICS: usize = 100_000;

/// What one log has said so far about each group.
pub(super) struct Groups<'a> {
    options: &'a Options,
    /// The key is `None` for librdkafka's warnings, which name no group.
    pub by_id: BTreeMap<Option<String>, Evidence>,
    latest: Option<Time>,
    events: usize,
    topics: usize,
}

impl<'a> Groups<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, by_id: BTreeMap::new(), latest: None, events: 0, topics: 0 }
    }

    /// The evidence for a group. `None` if the group is not wanted, or the line comes after `--until`.
    pub fn group(&mut self, group: Option<&str>, line: &Line) -> Option<&mut Evidence> {
        let group = match group {
            Some(text) => Some(name(text).filter(|name| *name != "null")?.to_owned()),
            None => None,
        };
        if self.by_id.len() >= MOST_GROUPS && !self.by_id.contains_key(&group) && group != self.options.group {
            return None;
        }
        let wanted = self.options.group.is_none() || group.is_none() || group == self.options.group;
        let evidence = self.by_id.entry(group).or_insert_with_key(|group| Evidence {
            group: group.clone().map(|group| (group, line.origin.clone())),
            ..Evidence::default()
        });
        let late = self.options.until.zip(line.moment).is_some_and(|(until, now)| until.is_before(&now));
        (wanted && !late).then_some(evidence)
    }

    /// As [`Self::group`], and `None` before `--since` too. Settings from before then still hold.
    pub fn history(&mut self, group: Option<&str>, line: &Line) -> Option<&mut History> {
        let early = self.options.since.zip(line.moment).is_some_and(|(since, now)| now.is_before(&since));
        self.group(group, line).filter(|_| !early).map(|evidence| &mut evidence.history)
    }

    pub fn record(
        &mut self,
        by_broker: bool,
        group: Option<&str>,
        line: &Line,
        who: &str,
        what: What,
    ) -> Option<&mut LogEvent> {
        let when = line.moment.map(|moment| (moment.absolute(self.latest), moment));
        self.latest = when.map(|(at, _)| at).or(self.latest);
        self.history(group, line)?;
        self.events += 1;
        let crowded = self.events > MOST_OF_A_FILE;
        let history = self.history(group, line)?;
        let list = if by_broker { &mut history.by_broker } else { &mut history.by_clients };
        // Once the file has used its share, each list keeps only a few events.
        if list.len() >= if crowded { 20 } else { MOST_OF_A_GROUP } {
            list.pop_front();
            history.truncated = true;
        }
        let who = who[..who.floor_char_boundary(300)].to_owned();
        Some(list.push_back_mut(LogEvent { when, origin: line.origin.clone(), who, instance: None, what }))
    }

    pub fn record_client(&mut self, group: Option<&str>, line: &Line, client: &str, what: What) {
        self.record(false, group, line, &line.identity(client), what);
    }

    /// Notes and counts the partitions in a message. A partition's number follows the last `-` of its name.
    pub fn saw_partitions(&mut self, group: Option<&str>, text: &str, complete: bool, line: &Line) -> u64 {
        let mut count = 0;
        let lists = pattern!(r"partitions=\[[^\]]*").find_iter(text).map(|list| list.as_str());
        for list in lists.filter(|_| complete).chain((!complete).then_some(text)) {
            for (topic, number) in list.split([' ', ',', '[', ']', '{', '}']).filter_map(|word| word.rsplit_once('-')) {
                if let Ok(number) = number.trim_end().parse() {
                    self.saw_topic(group, topic, Some((number, complete)), line);
                    count += 1;
                }
            }
        }
        count
    }

    pub fn saw_topic(
        &mut self,
        group: Option<&str>,
        topic: &str,
        partition: Option<(u32, bool)>,
        line: &Line,
    ) -> Option<()> {
        let has_room = self.topics < MOST_TOPICS;
        let evidence = self.group(group, line)?;
        let is_new = !evidence.topics.contains_key(topic);
        if has_room || !is_new {
            evidence.topic(topic, line.origin)?;
            if let Some((number, complete)) = partition {
                evidence.saw_partition(topic, number, complete, line.origin);
            }
            self.topics += usize::from(is_new);
        }
        Some(())
    }
}
