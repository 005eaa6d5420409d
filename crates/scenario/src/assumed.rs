//! `assumed`: the values that were guessed and not measured.

use toml_edit::{Array, Item};

use crate::document::{Node, Value};
use crate::error::{Checked, quote};
use crate::format::Format;
use crate::keys::{Key, Shape};
use crate::pool::POOL;
use crate::{Scenario, is_read, kafka};

pub(crate) const KEY: &str = "assumed";

pub(crate) fn paths() -> Format<Vec<String>> {
    let write = |paths: &Vec<String>| if paths.is_empty() { Item::None } else { Array::from_iter(paths).into() };
    Format::new(Shape::Names, read, write)
}

fn read(list: &Node) -> Checked<Vec<String>> {
    let mut paths = Vec::new();
    for item in list.items()? {
        let path = item.text()?.to_owned();
        if !paths.contains(&path) {
            paths.push(path);
        }
    }
    Ok(paths)
}

/// Each must be a property or a whole path, so that there is no doubt which value it marks.
pub(crate) fn check(scenario: &Scenario, root: &Node) -> Checked<()> {
    for item in root.or(KEY, Vec::new(), Node::items)? {
        let path = item.text()?;
        let is_there = match path.split_once('.') {
            Some(("topics", rest)) => scenario.topics.iter().any(|topic| leads_to(&topic.name, rest)),
            Some(("consumers", rest)) => scenario.pools.iter().any(|pool| leads_to(&pool.name, rest)),
            Some(("config" | "broker" | "network" | "alert" | "events", _)) => true,
            _ => kafka::is_consumer_property(path) || kafka::is_broker_property(path),
        };
        if !is_there || !is_read(path) {
            let example = format!("consumers.{}.startup_time", scenario.pools[0].name);
            let fault = item.fault(format!("lists {}, which is no value of this scenario", quote(path)));
            return Err(fault.help(format!("give a Kafka property, or a whole path such as {example}")));
        }
    }
    Ok(())
}

impl Scenario {
    /// The words that the pool's key at this whole path takes, if it takes one of a few.
    pub fn words_for(&self, path: &str) -> &'static [&'static str] {
        fn find(keys: &[Key], path: &str) -> Option<&'static [&'static str]> {
            let (head, rest) = path.split_once('.').unwrap_or((path, ""));
            match keys.iter().find(|key| key.name == head)?.shape {
                Shape::Choice(words) => Some(words),
                Shape::Table(inner) => find(inner, rest),
                _ => None,
            }
        }
        let in_pool = |name: &str| find(&POOL.keys, path.strip_prefix(&format!("consumers.{name}."))?);
        self.pools.iter().find_map(|pool| in_pool(&pool.name)).unwrap_or_default()
    }
}

/// A value that the user gives, or gives a part of, is assumed no longer.
pub(crate) fn strike(root: &mut Node, given: &str) {
    let Some(list) = root.get_mut(KEY) else { return };
    let Ok(mut items) = list.items() else { return };
    let (given, is_shared) = (short(given), kafka::is_consumer_property(short(given)));
    items.retain(|item| {
        let path = short(item.text().unwrap_or_default());
        let is_pools_own = is_shared && path.rsplit_once(".config.").is_some_and(|(_, name)| name == given);
        !leads_to(given, path) && !leads_to(path, given) && !is_pools_own
    });
    list.value = Value::List(items);
}

/// A property has one name with its table and one without.
pub(crate) fn short(path: &str) -> &str {
    let name = path.strip_prefix("config.").or(path.strip_prefix("broker."));
    name.filter(|name| kafka::is_consumer_property(name) || kafka::is_broker_property(name)).unwrap_or(path)
}

/// Whether `path` is `outer` or lies within it.
pub(crate) fn leads_to(outer: &str, path: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
