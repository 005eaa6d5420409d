//! Which values may be secrets: all that the model does not read.
//!
//! A list of the properties that are secret would miss the next one, and every mistyped key. So a value is kept only
//! if its key is known to be one of ours.

use crate::document::{Node, Value};
use crate::error::Origin;
use crate::keys::{self, Key, Shape};
use crate::parameters::PARAMETERS;
use crate::pool::POOL;
use crate::scenario::TOP;
use crate::topic::TOPIC;
use crate::{broker_properties, kafka};

/// The value of a `--set KEY=VALUE`, with `mask` for each part that the model does not read. It sets the same scenario.
pub fn without_secrets(key: &str, value: &str, mask: &str) -> String {
    let text = value.trim();
    match text.starts_with(['[', '{']).then(|| Node::parse_value(text, &Origin::Whole)).flatten() {
        Some(node) if has_secret(key, &node) => masked(key, &node, mask).to_string(),
        Some(_) => value.to_owned(),
        None if text.is_empty() || text == "null" => value.to_owned(),
        None if !is_read(key) => mask.to_owned(),
        None => {
            // Helm's --set takes several settings with commas between them, and people try that here.
            let is_setting = |&(end, _): &(usize, &str)| {
                value[..end].rsplit_once(',').is_some_and(|(_, next)| next.contains('.') && !is_read(next.trim()))
            };
            let second = value.match_indices('=').find(is_setting).filter(|_| key != "description");
            second.map_or_else(|| value.to_owned(), |(end, _)| format!("{}={mask}", &value[..end]))
        }
    }
}

/// Whether the model reads a plain value under this key of [`crate::Draft::set`].
pub fn is_read(key: &str) -> bool {
    let is_own = || [&TOP.keys, &TOPIC.keys, &POOL.keys].into_iter().any(|table| in_table(table, key));
    kafka::is_modelled(key) || is_modelled_on_broker(key) || !kafka::is_consumer_property(key) && is_own()
}

fn is_modelled_on_broker(name: &str) -> bool {
    broker_properties().iter().any(|definition| definition.name == name)
}

fn in_table(table: &[Key], path: &str) -> bool {
    let (head, rest) = path.split_once('.').unwrap_or((path, ""));
    table.iter().find(|key| key.name == head).is_some_and(|key| match key.shape {
        Shape::Table(inner) => in_table(inner, rest),
        // The names of topics and pools may have dots in them.
        Shape::Named(inner) | Shape::List(inner) => {
            let names =
                rest.match_indices('.').map(|(end, _)| end).take_while(|&end| !rest[..end].contains(".config."));
            names.take(80).any(|end| in_table(inner, &rest[end + 1..]))
        }
        Shape::ConsumerProperties => kafka::is_modelled(rest),
        Shape::Broker(own) => keys::has(own, rest) || is_modelled_on_broker(rest),
        Shape::Distribution => rest.is_empty() || keys::has(&PARAMETERS.keys, rest),
        Shape::Names | Shape::Numbers | Shape::Backlog | Shape::Rate(_) | Shape::Holds | Shape::Expectations => true,
        _ => rest.is_empty(),
    })
}

/// Each entry or item with its key. The items of a property's list share the property's.
fn children<'a>(key: &'a str, node: &'a Node) -> impl Iterator<Item = (String, &'a Node)> {
    node.children().iter().enumerate().map(move |(index, child)| match node.value {
        Value::Table(_) => (format!("{key}.{}", child.key), child),
        _ if child.is_table() => (format!("{key}.{index}"), child),
        _ => (key.to_owned(), child),
    })
}

fn has_secret(key: &str, node: &Node) -> bool {
    match node.value {
        Value::Scalar(_) => !is_read(key),
        _ => children(key, node).any(|(key, child)| has_secret(&key, child)),
    }
}

/// The value less each secret.
pub(crate) fn read_part(key: &str, node: &Node) -> Option<Node> {
    let parts = || children(key, node).filter_map(|(key, child)| read_part(&key, child)).collect();
    let value = match &node.value {
        Value::Scalar(_) => is_read(key).then(|| node.value.clone())?,
        Value::List(items) => Value::List(Some(parts()).filter(|kept: &Vec<_>| kept.len() == items.len())?),
        Value::Table(_) => Value::Table(parts()),
    };
    Some(Node::new(&node.key, &node.at, value))
}

/// The value, with `mask` in place of each secret.
fn masked(key: &str, node: &Node, mask: &str) -> toml_edit::Value {
    let parts = children(key, node).map(|(key, child)| (&child.key, masked(&key, child, mask)));
    match &node.value {
        Value::Scalar(text) => if is_read(key) { text } else { mask }.into(),
        Value::List(_) => parts.map(|(_, item)| item).collect(),
        Value::Table(_) => parts.collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_model_reads_is_kept() {
        for (key, value) in [
            ("session.timeout.ms", "10000"),
            ("group.consumer.session.timeout.ms", "45000"),
            ("broker.count", "3"),
            ("consumers.metrics.count", "3"),
            ("topics.ssl.events.rate", r#"[["0s", 1], ["5s", 2]]"#),
            ("consumers.a.b.config.max.poll.records", "5"),
            ("autoscale.scale_up", r#"[{ pods = 1, every = "1m" }]"#),
            ("process_time", r#"{p50="1ms",p99="9ms"}"#),
            ("events.0.for", "5s"),
            ("goal.lost.max", "0"),
            ("members.a-0.holds", "{ orders = [1, 2] }"),
            ("sasl.password", "null"),
        ] {
            assert_eq!(without_secrets(key, value, "X"), value, "{key}");
        }
    }

    #[test]
    fn all_else_is_masked() {
        for key in [
            "sasl.password",
            "sasl.pasword",
            "client.secret",
            "config.providers",
            "broker.ssl.key.password",
            "consumers.a.config.sasl.oauthbearer.client",
            "consumers.a.confg.sasl.password",
            "events.0.config.ssl.key.password",
        ] {
            assert_eq!(without_secrets(key, "hunter2", "X"), "X", "{key}");
        }
        let masked = |key, value| without_secrets(key, value, "X");
        assert_eq!(
            masked("events", r#"[{ at = "1s", config = { sasl.password = "hunter2", "max.poll.records" = 5 } }]"#),
            r#"[{ at = "1s", config = { sasl = { password = "X" }, "max.poll.records" = "5" } }]"#
        );
        assert_eq!(masked("config", r#"{ "sasl.password" = "hunter2""#), "X");
        assert_eq!(masked("count", "3,sasl.password=hunter2"), "3,sasl.password=X");
    }
}
