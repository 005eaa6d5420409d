//! Spring's `DefaultErrorHandler` and its back-off.

use std::rc::Rc;

use toml::Value;

use super::code::{Call, Code};
use crate::config::reader::{Reader, factor, time};
use crate::evidence::Key;
use crate::pattern;

const ATTEMPTS: Key = Key::Errors("attempts");
const BACKOFF: Key = Key::Errors("backoff");
const MULTIPLIER: Key = Key::Errors("multiplier");
const MAX_BACKOFF: Key = Key::Errors("max_backoff");

/// Reads the handler if there is just one. Of several, only the code can tell which listener has which.
pub(crate) fn read(sources: &[Rc<Code>], reader: &mut Reader) {
    let start = pattern!(r"\b(DefaultErrorHandler|SeekToCurrentErrorHandler)\s*\(");
    let mut handlers = sources.iter().flat_map(|code| code.calls(start).map(move |call| (code, call)));
    let (Some((code, handler)), None) = (handlers.next(), handlers.next()) else { return };
    let start = pattern!(r"\b(FixedBackOff|ExponentialBackOff(?:WithMaxRetries)?)\s*\(");
    let backoffs: Vec<Call> = code.calls(start).take(2).collect();
    let mut settings = Vec::new();
    match &backoffs[..] {
        [] if handler.arguments.iter().all(|(text, _)| pattern!(r"(?i)recover|->").is_match(text)) => {}
        [backoff] if !handler.arguments.is_empty() && !code.text.to_lowercase().contains("maxelapsedtime") => {
            let (defaults, parameters): (Vec<(Key, Value)>, &[Key]) = match backoff.name {
                "FixedBackOff" => (vec![(BACKOFF, "5s".into())], &[BACKOFF, ATTEMPTS]),
                name => (
                    vec![(BACKOFF, "2s".into()), (MULTIPLIER, 1.5.into()), (MAX_BACKOFF, "30s".into())],
                    if name == "ExponentialBackOff" { &[BACKOFF, MULTIPLIER] } else { &[ATTEMPTS] },
                ),
            };
            for (key, (text, origin)) in parameters.iter().zip(&backoff.arguments) {
                settings.push((*key, code.entry(backoff.name, text, origin, sources)));
            }
            let setters = pattern!(r"\b(set(?:InitialInterval|Interval|Multiplier|MaxInterval|MaxAttempts))\s*\(");
            let setters =
                code.calls(setters).filter_map(|call| Some((call.name, call.arguments.first()?.0, call.origin)));
            // Kotlin sets them as properties.
            let assigned = pattern!(
                r"(?m)(?:^\s*|\w\.|[{;]\s*)(initialInterval|interval|multiplier|maxInterval|maxAttempts)\s*=\s*([\w.]+)\s*(?:$|[;}])"
            );
            let assigned = assigned.captures_iter(&code.text).filter_map(|found| found.get(1).zip(found.get(2)));
            let assigned = assigned.filter(|(name, _)| !code.text[..name.start()].ends_with("this."));
            let assigned = assigned.map(|(name, value)| (name.as_str(), value.as_str(), code.origin(name.start())));
            for (name, text, origin) in setters.chain(assigned).take(100) {
                let key = match name.trim_start_matches("set").to_lowercase().as_str() {
                    "multiplier" => MULTIPLIER,
                    "maxinterval" => MAX_BACKOFF,
                    "maxattempts" => ATTEMPTS,
                    _ => BACKOFF,
                };
                settings.push((key, code.entry(name, text, &origin, sources)));
            }
            // Half a back-off would mislead, so it is read whole or left to the account.
            if !settings
                .iter()
                .all(|(key, entry)| reader.scope.resolve(entry).ok().and_then(|text| value(*key, &text)).is_some())
            {
                return;
            }
            for (key, value) in defaults.into_iter().chain([(ATTEMPTS, "unlimited".into())]) {
                reader.default(key, value, &backoff.origin, "the back-off's default");
            }
            reader.evidence.account.take(&(&backoff.origin, backoff.name));
        }
        _ => return,
    }
    reader.evidence.account.take(&(&handler.origin, handler.name));
    let pausing = code.calls(pattern!(r"\b(ContainerPausingBackOffHandler)\s*\(")).next();
    pausing.iter().for_each(|call| reader.evidence.account.take(&(&call.origin, call.name)));
    reader.default(
        Key::Errors("retry"),
        if pausing.is_some() { "pause" } else { "seek" },
        &handler.origin,
        handler.name,
    );
    for (key, entry) in settings {
        reader.take(Some(&entry), key, |text| value(key, text));
    }
}

fn value(key: Key, text: &str) -> Option<Value> {
    match key {
        ATTEMPTS if text == "unlimited" => Some(text.into()),
        // Spring counts the retries, and a scenario the first attempt too.
        ATTEMPTS => Some(text.parse::<u32>().ok()?.checked_add(1)?.into()),
        MULTIPLIER => factor(text),
        _ => time(text),
    }
}
