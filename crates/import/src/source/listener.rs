//! `@KafkaListener`, after `KafkaListenerAnnotationBeanPostProcessor`.

use std::rc::Rc;

use super::code::{Call, Code, list, split};
use crate::account::UNKNOWN;
use crate::config::document::Entry;
use crate::config::leftover;
use crate::config::property::{self, Spelling, concurrency};
use crate::config::reader::Reader;
use crate::evidence::{Evidence, Key};
use crate::listener::{MOST_LISTENERS, PATTERN};
use crate::{Fate, pattern};

/// A listener for each annotation, on top of what the reader holds.
pub(crate) fn read(sources: &[Rc<Code>], reader: &mut Reader) -> Vec<Evidence> {
    let start = pattern!(r"(@KafkaListener)\s*\(");
    let calls = sources.iter().flat_map(|code| code.calls(start).map(move |call| (code, call)));
    let read = |(code, call): (&Rc<Code>, Call)| match reader.branch(|reader| read_one(&call, code, sources, reader)) {
        (evidence, true) => evidence.into_listener(),
        (Evidence { account, .. }, false) => Evidence { account, ..Evidence::default() },
    };
    calls.take(MOST_LISTENERS).map(read).collect()
}

/// Whether the listener joins a group.
fn read_one(call: &Call, code: &Code, all: &[Rc<Code>], reader: &mut Reader) -> bool {
    let mut attributes: Vec<(&str, &str, Entry)> = Vec::new();
    for (argument, origin) in &call.arguments {
        let (name, expression) =
            argument.split_once('=').map_or(("value", *argument), |(name, rest)| (name.trim(), rest.trim()));
        let entry = code.entry(&format!("@KafkaListener.{name}"), expression, origin, all);
        let fate = match name {
            "id" | "clientIdPrefix" | "beanRef" | "info" => Fate::NoEffect("it only names the listener".into()),
            "containerFactory" => Fate::NotModelled("the factory's own settings may replace Boot's".into()),
            _ => Fate::NotModelled(UNKNOWN.into()),
        };
        reader.evidence.account.enter(&entry, fate);
        attributes.push((name, expression, entry));
    }
    let find = |name: &str| attributes.iter().find(|attribute| attribute.0 == name);
    let get = |name: &str| find(name).map(|attribute| &attribute.2);
    if let Some(entry) = get("topicPartitions") {
        reader.evidence.account.not_modelled(entry, "a listener with partitions of its own choice joins no group");
        return false;
    }
    reader.evidence.account.take(&(&call.origin, call.name));
    reader.choice(get("autoStartup"), |text| (text == "true").then_some(()));

    let mut group_property = None;
    if let Some((_, expression, whole)) = find("properties") {
        reader.evidence.account.take(whole);
        for (_, item) in split(list(expression).unwrap_or(expression), ',') {
            let item = code.entry(&whole.key, item, &whole.origin, all);
            let pair =
                item.value.as_ref().ok().and_then(|text| pattern!(r"^\s*([\w.]+)\s*[=: ]\s*(.*)$").captures(text));
            let Some(pair) = pair else {
                reader.evidence.account.not_modelled(whole, UNKNOWN);
                continue;
            };
            let entry = Entry::new(&pair[1], &pair[2], whole.origin.clone());
            reader.evidence.account.enter(&entry, leftover::fate(&entry.key));
            match property::named(&entry.key) {
                Some(name) => reader.property(name, &entry, Spelling::Java),
                None if entry.key == "group.id" => group_property = Some(entry),
                None => {}
            }
        }
    }
    let id_is_group = reader.switch(get("idIsGroup")) != Some(false);
    let named_by = find("groupId").or(find("id").filter(|_| id_is_group));
    if let Some(entry) = named_by.map(|attribute| &attribute.2).or(group_property.as_ref()) {
        reader.evidence.group = None;
        reader.group(entry);
        // Listeners whose groups are not known must still be told apart.
        if reader.evidence.group.is_none() {
            let words = pattern!(r"(?-u)\w[\w.-]*").find_iter(named_by.map_or("", |attribute| attribute.1));
            let name = words.map(|word| word.as_str()).collect::<Vec<_>>().join(".");
            let name = if name.is_empty() || crate::config::is_secret(&name) { "unknown" } else { &name };
            reader.evidence.name_group(&format!("{{{name:.200}}}"), &entry.origin);
        }
    }
    get("topics").into_iter().for_each(|entry| reader.topics(entry));
    get("topicPattern").into_iter().for_each(|entry| reader.evidence.account.not_modelled(entry, PATTERN));
    reader.take(get("concurrency"), Key::Concurrency, concurrency);
    let is_batch = reader.switch(get("batch"));
    crate::config::spring::check_acks(is_batch.unwrap_or(false), reader);
    true
}
