//! What follows from all the files together, and where they disagree.

use scenario::{Client, parse_assignor};
use toml::Value;
use trace::{Assignor, Protocol};

use crate::Options;
use crate::evidence::{Evidence, Fact, Flaw, Key, Note, Severity, Trust};
use crate::replay::Story;

const PROTOCOL: Key = Key::Config("group.protocol");
const STRATEGY: Key = Key::Config("partition.assignment.strategy");
const POLL_INTERVAL: Key = Key::Config("max.poll.interval.ms");

pub(super) fn client_of(fact: &Fact) -> Option<Client> {
    fact.value.clone().ok()?.try_into().ok()
}

pub(super) fn client(evidence: &Evidence, options: &Options) -> Client {
    let told = || evidence.facts.iter().filter(|fact| fact.key == Key::Client).filter_map(client_of);
    options.client.unwrap_or_else(|| match evidence.fact(Key::Client).and_then(client_of) {
        // Spring wraps the Java client, so signs of both are no conflict.
        Some(Client::Java) if told().any(|client| client == Client::Spring) => Client::Spring,
        client => client.unwrap_or(Client::Java),
    })
}

pub(super) fn infer(evidence: &mut Evidence, client: Client) {
    infer_assignor(evidence);
    if let Some(version) = evidence.fact(Key::Version).cloned()
        && client.is_java()
        && evidence
            .text(Key::Version)
            .is_some_and(|version| ["0.", "1.", "2."].iter().any(|major| version.starts_with(major)))
    {
        for (key, value) in [(Key::Config("session.timeout.ms"), Value::from(10_000)), (STRATEGY, "range".into())] {
            if evidence.fact(key).is_none() {
                evidence.set(key, value, &version.origin, Trust::Guess).remark("the default before Kafka 3.0");
            }
        }
    }
    if let Some((bound, origin)) = Story::poll_interval_bound(&evidence.history)
        && evidence.fact(POLL_INTERVAL).is_none()
        && (1_000..300_000).contains(&bound.ms())
    {
        let fact = evidence.set(POLL_INTERVAL, bound.ms() / 1_000 * 1_000, &origin, Trust::Guess);
        fact.remark(format!("an estimate: the poll timeout came {bound} after the last sign of a poll"));
    }
    if let Some((processes, each, origin)) = Story::processes(&evidence.history) {
        if each > 1 && evidence.fact(Key::Concurrency).is_none() {
            evidence.set(Key::Concurrency, each.min(1_000), &origin, Trust::Guess).remark("the consumers in the log");
        }
        if evidence.fact(Key::Replicas).is_none() && evidence.workload.is_none() {
            evidence.set(Key::Replicas, processes, &origin, Trust::Guess).remark("the processes in the log");
        }
    }
}

/// A running group shows the assignor that won the vote, and not the lists that voted.
fn infer_assignor(evidence: &mut Evidence) -> Option<()> {
    let (origin, name) = (evidence.fact(Key::Assignor)?.origin.clone(), evidence.text(Key::Assignor)?.to_owned());
    let Ok(assignor) = parse_assignor(&name) else {
        evidence.warn(&origin, format!("the group's assignor, {name}, is not modelled"));
        return None;
    };
    if assignor == Assignor::Uniform && evidence.protocol() == Protocol::Classic {
        evidence.set(PROTOCOL, "consumer", &origin, Trust::Observed);
    }
    let key = if evidence.protocol() == Protocol::Consumer { Key::Config("group.remote.assignor") } else { STRATEGY };
    let name = assignor.to_string();
    if !evidence.text(key).is_some_and(|list| list.split(',').any(|one| one == name)) {
        evidence.set(key, name, &origin, Trust::Observed).remark("the assignor in use");
    }
    Some(())
}

/// The files' own notes, their flaws and their conflicts.
pub(super) fn notes(evidence: &Evidence, client: Client) -> Vec<Note> {
    let mut notes = evidence.notes.clone();
    for fact in &evidence.facts {
        let mut note = |severity, text| notes.push(Note { severity, origin: Some(fact.origin.clone()), text });
        let (key, winner) = (fact.key, evidence.fact(fact.key));
        match (&fact.value, winner.map(|winner| (&winner.value, winner))) {
            (Err(Flaw(Severity::Warning, _)), Some((_, winner))) if winner.trust > fact.trust => {}
            (Err(Flaw(severity, text)), _) => note(*severity, format!("{key} {text}")),
            (Ok(_), _) if fact.trust == Trust::Guess => {}
            (Ok(_), _)
                if key == Key::Client && client_of(fact).is_some_and(|one| one.is_java() && client.is_java()) => {}
            (Ok(ours), Some((Ok(theirs), winner))) if ours != theirs && winner.origin.file != fact.origin.file => {
                note(
                    Severity::Warning,
                    format!("conflict: {key} is {ours} here and {theirs} at {}, which is taken", winner.origin),
                );
            }
            (Ok(_), _) if key == Key::Config("max.poll.records") && client.property("max.poll.records").is_none() => {
                note(Severity::Warning, format!("{key} has no effect on the {client} client"));
            }
            _ => {}
        }
    }
    notes
}
