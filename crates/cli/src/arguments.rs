//! The command line, with its secrets taken out before anything reads it.
//!
//! People paste whole client configurations after `--set`. The model reads no password, so a command runs the same on
//! a mask, and what never comes in cannot reach a message, a report or a shard.

use std::ffi::OsString;
use std::path::Path;

use itertools::Itertools;
use report::escape;
use scenario::Client;
use study::Axis;

use crate::bundled;

pub const MASK: &str = "REDACTED";
/// Flags whose values are needed as they are, and so are fetched past the parser with [`unmasked`].
const PRIVATE: [&str; 2] = ["--prometheus", "--header"];
/// These flags alone take an `=` or a `:` in a name of the user's.
const NAMING: [&str; 5] = ["--out", "--rate", "--partitions", "--group", "--selector"];

/// The words of this command, from the program's name on.
pub fn words() -> Vec<OsString> {
    masked(std::env::args_os())
}

/// Each value of a private flag, as it was typed.
pub fn unmasked(flag: &str) -> Vec<String> {
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).take_while(|word| word != "--");
    let value = |(previous, word): (String, String)| match word.split_once('=') {
        _ if previous == flag => Some(word),
        Some((name, value)) if name == flag => Some(value.to_owned()),
        _ => None,
    };
    words.tuple_windows().filter_map(value).collect()
}

/// This command as it was typed, less the flags that only say where its output goes.
pub fn command_line() -> String {
    let mut kept = vec!["rebalance-sim".to_owned()];
    let mut words = words().into_iter().skip(1).map(|word| word.to_string_lossy().into_owned());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--out" => drop(words.next()),
            "--open" | "--no-files" | "--json" | "--markdown" => {}
            _ if word.starts_with("--out=") => {}
            _ => kept.push(escape::shell(&word)),
        }
    }
    kept.join(" ")
}

/// Earlier versions stored a sweep's command and axes as they were typed.
pub fn mask_stored(command: &mut String, axes: &mut [Axis]) {
    let words = masked(shlex::split(command).unwrap_or_default().into_iter().map(OsString::from));
    *command = words.iter().map(|word| escape::shell(&word.to_string_lossy())).collect::<Vec<_>>().join(" ");
    for Axis { key, values } in axes {
        *values = masked_values(key, &values.iter().map(String::as_str).collect::<Vec<_>>());
    }
}

fn masked(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut previous, mut after_secret) = (String::new(), false);
    let mask = |word: OsString| {
        let text = word.to_string_lossy().into_owned();
        let is_file = text.ends_with(".toml") || Path::new(&word).exists() || bundled::find(&text).is_some();
        let (new, is_secret) = match (previous.as_str(), text.split_once('=')) {
            (flag @ ("--set" | "--vary"), _) => setting(flag, &text),
            (_, Some((flag @ ("--set" | "--vary"), rest))) => {
                let (rest, is_secret) = setting(flag, rest);
                (format!("{flag}={rest}"), is_secret)
            }
            (flag, _) if PRIVATE.contains(&flag) && !text.starts_with("--") => (MASK.to_owned(), flag == "--header"),
            (_, Some((flag, _))) if PRIVATE.contains(&flag) => (format!("{flag}={MASK}"), flag == "--header"),
            _ if text.starts_with('-') || is_file => (text.clone(), false),
            // The rest of a value that lacked its quotes.
            _ if after_secret => (MASK.to_owned(), true),
            // A URL or a header whose flag is missing or mistyped.
            (flag, _) if !NAMING.contains(&flag) && is_private(&text) => (MASK.to_owned(), true),
            // A setting whose flag is missing or mistyped.
            (flag, Some(_)) if !NAMING.contains(&flag) => setting("--set", &text),
            _ => (text.clone(), false),
        };
        let word = if new == text { word } else { new.into() };
        (previous, after_secret) = (text, is_secret);
        word
    };
    words.map(mask).collect()
}

fn is_private(text: &str) -> bool {
    let (name, rest) = text.split_once(':').unwrap_or_default();
    let is_name = !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    is_name && (rest.starts_with(' ') || rest.contains(['@', '?']) || name.eq_ignore_ascii_case("authorization"))
}

/// What follows `flag`, and whether its key may have a secret.
fn setting(flag: &str, text: &str) -> (String, bool) {
    let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key, Some(value)));
    let is_secret = !is_read(key.trim());
    let new = match (value, key.trim().split_once([' ', ':'])) {
        // Kafka's properties files take these in place of `=`.
        (_, Some((name, _))) if is_secret && (value.is_none() || !name.starts_with("consumers.")) => {
            format!("{name} {MASK}")
        }
        (None, _) => text.to_owned(),
        (Some(value), _) => {
            let values = if flag == "--vary" { Axis::items(value).collect() } else { vec![value] };
            let masked = masked_values(key.trim(), &values);
            if masked == values { text.to_owned() } else { format!("{key}={}", masked.join(",")) }
        }
    };
    let was_masked = new != text;
    (new, is_secret && (was_masked || flag == "--set" && value.is_none_or(str::is_empty)))
}

fn is_read(key: &str) -> bool {
    key == Axis::ASSIGNOR || scenario::is_read(key)
}

/// A number, a range or a switch, under a property that a client lists by its whole name. Kafka's secrets are all in
/// families, such as `sasl.*`, and a password may be a number too.
fn is_harmless(key: &str, value: &str) -> bool {
    let in_pool = key.strip_prefix("consumers.").and_then(|rest| rest.split_once(".config."));
    let name = in_pool.map(|(_, name)| name).or(key.strip_prefix("config.")).unwrap_or(key);
    let is_plain =
        ["true", "false"].contains(&value) || value.chars().all(|it| it.is_ascii_digit() || "-.:".contains(it));
    is_plain && Client::ALL.into_iter().flat_map(Client::names).any(|known| known == name)
}

/// Several are numbered, since the values of an axis must differ.
fn masked_values(key: &str, values: &[&str]) -> Vec<String> {
    let mut after_setting = false;
    let one = |(index, &value): (usize, &&str)| {
        let mask = if values.len() == 1 { MASK.to_owned() } else { format!("{MASK}-{}", index + 1) };
        match value.split_once('=') {
            _ if after_setting => mask,
            // A further setting, after a comma. Under any other key, the `=` may be part of a secret.
            Some((name, _)) if index > 0 && is_read(key) && !name.contains(['{', '[', '"', '\'']) => {
                after_setting = true;
                format!("{name}={mask}")
            }
            _ if key == Axis::ASSIGNOR || is_harmless(key, value) => value.to_owned(),
            _ => scenario::without_secrets(key, value, &mask),
        }
    };
    values.iter().enumerate().map(one).collect()
}
