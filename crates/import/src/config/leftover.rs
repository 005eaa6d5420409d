//! The fate of a setting that no reader took. If it may bear on the consumer it is not modelled, unless a row here
//! says why it has no effect.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use scenario::Client;

use super::document::{Entry, normalize};
use super::keys::{self, Meaning};
use crate::account::{Account, Table, UNKNOWN};
use crate::evidence::Evidence;
use crate::{Fate, pattern};

static HARMLESS: LazyLock<Table> = LazyLock::new(|| {
    let rows = [
        (
            r"\b(producers?|outgoing|template|admin|out\.\d+|linger\.ms|serializer|replication|auto\.create\.topics)\b
            | (^|kafka\.|properties\.)acks$",
            "it concerns what the application writes or sets up",
        ),
        (
            r"\b(bootstrap(\.?servers?)?|brokers|broker\.list|ssl|tls|sasl|security|jaas|(trust|key)\.?store|password|username|secret
            |basic\.auth|client\.id)\b | kafka\.(hosts?|port|url|servers?|broker|address|user|key)$
            | \b((api|access|private|secret)\.?key(\.id)?|token|credentials?|pass(wd|phrase)?|pwd|user\.(name|info)
            |cert(ificate)?|connection\.?string)(\.(file|path))?$",
            "it says how the client connects",
        ),
        (
            r"\b(deserializer|spring\.(json|deserializer)|avro|converter|content\.type|schema\.registry|native\.decoding)\b",
            "decoding is part of `process_time`",
        ),
        (
            r"^(logging|quarkus\.log)\b | \b(metrics?|tracing|observation|devservices|log\.container|idle\.event
            |monitor\.interval|no\.poll\.threshold|missing\.topics)\b",
            "it is for logs, monitoring or development",
        ),
        (r"^spring\.cloud\.(stream\.)?function\.definition$", "it names functions, whose bindings have the settings"),
        (r"\.(opts|options|args)$|^spring\.application\.json$", "the settings in it are listed by their own names"),
    ];
    Table::new(&[], &rows)
});

static DIRECTIONS: LazyLock<Table> = LazyLock::new(|| {
    let rows = [
        (
            r"^spring\.(config\.(import|(additional\.)?location)|cloud\.config)",
            "settings from elsewhere may replace any here",
        ),
        (r"\b(retry|retries|dlq|dlt|dead\.letter|back\.?off)\b", "retries can lengthen stalls; see `errors`"),
        (
            r"\b(replicas?|autoscaling|keda|probe|grace\.period|pre\.stop|rolling\.update|disruption|env\.\d+)\b",
            "pods and their variables are read from manifests only; if these are a chart's values, render it",
        ),
        (r"\bshutdown\b", "it can lengthen a stop; see --shutdown-time"),
    ];
    Table::new(&rows, &[])
});

const OWN_KEY: &str = "only the application's code can tell whether this is the consumer's; if it is, set it here";

/// Enters all of one application's entries, which are in rising order of precedence. `read` is what the readers made
/// of them. With `is_all_kafkas`, a client may be handed the whole file.
pub(super) fn enter(entries: &[&Entry], read: &[Evidence], is_all_kafkas: bool, account: &mut Account) {
    let section = |entry: &Entry| entry.key.rsplit_once('.').map(|(section, _)| section.to_owned());
    let is_taken = |entry: &&&Entry| read.iter().any(|one| one.account.is_taken(**entry));
    let sections: BTreeSet<String> = entries.iter().filter(is_taken).filter_map(|entry| section(entry)).collect();
    let last: BTreeMap<String, &Entry> = entries.iter().map(|&entry| (normalize(&entry.key), entry)).collect();
    for &entry in entries {
        let winner = last[&normalize(&entry.key)];
        let is_beside_kafkas = is_all_kafkas || section(entry).is_some_and(|section| sections.contains(&section));
        let fate = match () {
            () if winner.origin != entry.origin => Fate::NoEffect(format!("{} wins over it", winner.origin)),
            () if is_beside_kafkas || bears_on_consumer(entry) => fate(&entry.key),
            () => Fate::NoEffect("it is under no prefix of Kafka's or of a framework's".into()),
        };
        account.enter(entry, fate);
    }
}

fn bears_on_consumer(entry: &Entry) -> bool {
    let dotted = keys::words(&entry.key).join(".");
    let names_variable = entry.value.as_ref().is_ok_and(|value| pattern!(r"^\w*KAFKA_\w+$").is_match(value));
    let is_bare_name = keys::split(&entry.key).is_some_and(|(section, _)| section.is_empty());
    names_variable || is_bare_name || pattern!(
        r"(?x) kafka | \b(?:consumers?|listeners?|topics?|group\.id|poll)\b | ^(?:\w+\.)?(?:mp|smallrye|quarkus)\.messaging
        | ^spring\.(?:cloud\.(?:stream|function|config)|lifecycle|config\.(?:import|location|additional))
        | ^(?:server|quarkus)\.shutdown | ^java\.(?:tool\.)?opt | ^spring\.(?:application\.json|main\.lazy)
        | \b(?:replica\.count|replicas|autoscaling|keda|probe|grace\.period|pre\.stop|rolling\.update|disruption)\b"
    )
    .is_match(&dotted)
}

/// The fate of a key that bears on the consumer.
pub(crate) fn fate(key: &str) -> Fate {
    let words = keys::words(key);
    let dotted = words.join(".");
    let is_ignored = |start| Client::ALL.iter().any(|client| client.ignores(&words[start..].join(".")));
    let is_alike = keys::split(key).is_some_and(|(_, meaning)| meaning != Meaning::Servers)
        && !dotted.ends_with("auto.create.topics");
    // A binding or a channel may have any name, so only what follows that is judged.
    let setting = pattern!(r"^.*\b(?:consumers?|listener|incoming\.\w+|in\.\d+)\.").replace(&dotted, "");
    match HARMLESS.fate(if dotted.starts_with("logging.") { &dotted } else { &setting }) {
        Some(fate) if !is_alike || keys::is_output(key) => fate,
        _ if is_alike => Fate::NotModelled(OWN_KEY.into()),
        _ if (0..words.len().saturating_sub(1)).any(is_ignored) => {
            Fate::NoEffect("it is a client's property that nothing simulated depends on".into())
        }
        _ => DIRECTIONS.fate(&dotted).unwrap_or(Fate::NotModelled(UNKNOWN.into())),
    }
}
