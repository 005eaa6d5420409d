//! What `kafka-topics.sh --describe` prints. It tells how many partitions topics have, and not who reads them.

use std::collections::BTreeMap;

use crate::evidence::{Evidence, Severity};
use crate::{Options, Origin, pattern};

#[derive(Default)]
pub(crate) struct TopicList(BTreeMap<String, (u32, Origin)>);

impl TopicList {
    /// Whether the text describes any topic.
    pub fn read(&mut self, text: &str, file: &Origin) -> bool {
        let mut has_topics = false;
        for (line, number) in text.lines().zip(1..) {
            if let Some(found) = pattern!(r"^\s*Topic: ?(\S+)\s.*PartitionCount: ?([0-9]+)").captures(line)
                && let Ok(partitions @ 1..) = found[2].parse::<u32>()
            {
                has_topics = true;
                if !found[1].starts_with("__") {
                    self.0.insert(found[1].to_owned(), (partitions, file.at(number)));
                }
            }
        }
        has_topics
    }

    /// Sizes the group's topics. If no file names them, they are those that the flags name, or the list's only one.
    pub fn fill_in(&self, evidence: &mut Evidence, options: &Options) {
        let is_read = |name: &String| match evidence.topics.is_empty() {
            true => self.0.len() == 1 || options.rates.iter().any(|(topic, _)| topic.as_ref() == Some(name)),
            false => evidence.topics.contains_key(name),
        };
        let mut sizes = Evidence::default();
        for (name, (partitions, origin)) in self.0.iter().filter(|(name, _)| is_read(name)) {
            sizes.saw_partition(name, partitions - 1, true, origin);
        }
        if let Some((_, origin)) = self.0.values().next().filter(|_| sizes.topics.is_empty()) {
            let help = if evidence.topics.is_empty() { "; name those that it reads with --rate TOPIC=N" } else { "" };
            let text = format!("{} is left out: none of its topics is known to be the group's{help}", origin.file);
            sizes.note(Severity::Warning, None, text);
        }
        evidence.merge(sizes);
    }
}
