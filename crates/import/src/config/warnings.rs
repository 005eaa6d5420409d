//! Keys that do not do what their author may think.

use scenario::Client;

use super::{keys, property};
use crate::pattern;

/// A warning for a key that is nearly a property's name. If a Java client is handed the whole file, then another
/// spelling of the name is lost on it too.
pub(super) fn misspelt(key: &str, is_loaded_whole: bool) -> Option<String> {
    let is_real = Client::ALL.into_iter().any(|client| client.property(key).is_some() || client.ignores(key));
    if is_real || key == "group" {
        return None;
    }
    let is_near = |name: &&str| key.len().abs_diff(name.len()) <= 2 && strsim::damerau_levenshtein(key, name) <= 2;
    let meant = match keys::property_like(key) {
        Some(name) => Some(name).filter(|_| is_loaded_whole),
        None => property::definitions().map(|definition| definition.name).find(is_near),
    }?;
    Some(format!("`{key}` has no effect unless the application reads it itself: Kafka's name is `{meant}`"))
}

/// A warning for a key of Alpakka, which drives the Java client in its own way.
pub(super) fn own_defaults(key: &str) -> Option<&'static str> {
    pattern!(r"(?i)^(?:akka|pekko)\.kafka\.consumer").is_match(key).then_some(
        "these look like settings of Alpakka or Pekko, which by default turns enable.auto.commit off and polls apart \
         from the work; the Java client's defaults stand in, so set `commit` and `workers` to match the application",
    )
}
