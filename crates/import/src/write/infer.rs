//! What follows from all the files together, and where they disagree.

use scenario::{Client, parse_assignor};
use toml::Value;
use trace::{Assignor, BrokerConfig, Protocol, Time};

use crate::Options;
use crate::config::property::is_classic_only;
use crate::evidence::{Evidence, Fact, Key, Note, Severity, Trust, Unusable, release};
use crate::history::What;
use crate::replay::Timeline;
use crate::source::go_module;

const PROTOCOL: Key = Key::Config("group.protocol");
const STRATEGY: Key = Key::Config("partition.assignment.strategy");
const REMOTE_ASSIGNOR: Key = Key::Config("group.remote.assignor");
const SESSION: Key = Key::Config("session.timeout.ms");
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

pub(super) fn settings(evidence: &mut Evidence, client: Client) {
    infer_assignor(evidence);
    let is_saramas = |fact: &mut Fact| fact.key == Key::Pool("client_version") && client != Client::Sarama;
    for fact in evidence.facts.extract_if(.., is_saramas) {
        evidence.account.overrule(&(&fact.origin, go_module::SARAMA), "another client is played");
    }
    // A client logs every key, those of the other protocol too.
    let protocol = evidence.protocol();
    evidence.facts.retain(|fact| match (fact.key, protocol) {
        _ if fact.trust != Trust::Observed => true,
        (Key::Config(name), Protocol::Consumer) => !is_classic_only(name),
        (key, _) => key != REMOTE_ASSIGNOR,
    });
    if let Some(version) = evidence.fact(Key::Version).cloned()
        && client.is_java()
        && evidence.text(Key::Version).is_some_and(|text| matches!(text.split_once('.'), Some(("0" | "1" | "2", _))))
    {
        for (key, value) in [(SESSION, Value::from(10_000)), (STRATEGY, "range".into())] {
            if evidence.fact(key).is_none() {
                evidence.set(key, value, &version.origin, Trust::Guess).remark("the default before Kafka 3.0");
            }
        }
    }
    if let Some((fact, release)) =
        evidence.fact(Key::Version).cloned().zip(evidence.text(Key::Version).and_then(release))
        && client.is_java()
    {
        evidence.set(Key::Pool("client_version"), release, &fact.origin, Trust::Guess);
    }
    infer_timeouts(evidence, client);
    evidence.allow_what_ran(client);
    if let Some((each @ 2.., origin)) = Timeline::concurrency(&evidence.history) {
        evidence.set(Key::Concurrency, each.min(1_000), &origin, Trust::Guess).remark("the consumers in the log");
    }
}

pub(super) fn default_number(client: Client, name: &str) -> Option<i64> {
    client.property(name)?.default?.parse().ok()
}

/// A timeout that came sooner than the default allows shows that the setting is lower.
fn infer_timeouts(evidence: &mut Evidence, client: Client) {
    let timeline = Timeline::new(&evidence.history);
    let estimate = |timeout, least: i64, default: Time| {
        let (bound, origin) = timeline.bound(timeout)?;
        // A line is logged a little after its timer starts.
        let rounded = (bound.ms() + 100) / 1_000 * 1_000;
        let remark =
            format!("an estimate, and the most that it can be: this timeout came {bound} after a sign of life");
        (rounded < default.ms()).then_some((rounded.max(least), origin, remark))
    };
    let default = |key: Key| Time::from_ms(default_number(client, &key.to_string()).unwrap_or(0));
    let broker = BrokerConfig::default();
    let mut guesses = vec![(POLL_INTERVAL, estimate(What::PollTimeout, 0, default(POLL_INTERVAL)))];
    let session = estimate(What::SessionExpired, broker.min_session_timeout.ms(), default(SESSION))
        .or_else(|| estimate(What::Expelled, broker.min_session_timeout.ms(), default(SESSION)));
    if evidence.protocol() == Protocol::Classic {
        guesses.push((SESSION, session));
    } else if let Some((ms, origin, remark)) = session
        && evidence.facts.iter().all(|fact| !matches!(fact.key, Key::Broker(_)) || fact.trust == Trust::Guess)
    {
        evidence.guess_broker_interval("session.timeout.ms", ms, &origin, &remark);
    }
    for (key, guess) in guesses {
        if let Some((ms, origin, remark)) = guess.filter(|_| evidence.fact(key).is_none()) {
            evidence.set(key, ms, &origin, Trust::Guess).remark(remark);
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
    let key = if evidence.protocol() == Protocol::Consumer { REMOTE_ASSIGNOR } else { STRATEGY };
    let name = assignor.to_string();
    if !evidence.text(key).is_some_and(|list| list.split(',').any(|one| one == name)) {
        evidence.set(key, name, &origin, Trust::Observed).remark("the assignor in use");
    }
    Some(())
}

/// The readers' notes, and a note for each unusable setting and each conflict.
pub(super) fn notes(evidence: &Evidence, client: Client) -> Vec<Note> {
    let mut notes = evidence.notes.clone();
    for fact in &evidence.facts {
        let mut note = |severity, text| notes.push(Note { severity, origin: Some(fact.origin.clone()), text });
        let (key, winner) = (fact.key, evidence.fact(fact.key));
        match (&fact.value, winner.map(|winner| (&winner.value, winner))) {
            (Err(Unusable(Severity::Warning, _)), Some((_, winner))) if winner.trust >= fact.trust => {}
            (Err(Unusable(severity, text)), _) => note(*severity, format!("{key} {text}")),
            (Ok(_), _) if fact.trust == Trust::Guess => {}
            (Ok(_), _)
                if key == Key::Client && client_of(fact).is_some_and(|one| one.is_java() && client.is_java()) => {}
            (Ok(ours), Some((Ok(theirs), winner))) if ours != theirs && winner.origin.file != fact.origin.file => {
                let text = format!("conflict: {key} is {ours} here and {theirs} at {}, which is taken", winner.origin);
                note(Severity::Warning, text);
            }
            (Ok(_), _) if key == Key::Config("max.poll.records") && client.property("max.poll.records").is_none() => {
                note(Severity::Warning, format!("{key} has no effect on the {client} client"));
            }
            _ => {}
        }
    }
    notes
}
