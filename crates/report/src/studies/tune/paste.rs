//! The changes as they go into the user's own files.

use itertools::Itertools;
use scenario::{Client, Errors, Kind, Pool, Property, Retry, Scenario, UNLIMITED, format_micros};
use serde::Serialize;
use study::{Change, Home, TunedFile, Tuning};
use trace::Time;

use super::clients::{self, Setting};
use super::manifests;
use super::yaml::Yaml;
use crate::number::{counted, length};

/// Lines that go into one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Snippet {
    /// `application.yml`, `the Deployment`.
    pub place: String,
    pub lines: Vec<String>,
}

/// Where pools differ in their client or have manifests of their own, a place names its pool.
pub fn snippets(tuning: &Tuning) -> Vec<Snippet> {
    let mut all = Vec::new();
    for TunedFile { before, after, .. } in &tuning.files {
        let several = before.pools.len() > 1;
        let pairs = || before.pools.iter().zip(&after.pools);
        // Listeners of one process share a file, so what is not for all of them has to name its own.
        let differ = before.pools.iter().any(|pool| pool.runs_in.is_some()) && !pairs().map(client_lines).all_equal();
        let mixed = differ || !before.pools.iter().map(|pool| pool.client).all_equal();
        for (old, new) in pairs() {
            let mut add = |place: &str, is_own: bool, lines: Vec<String>| {
                all.push(Snippet {
                    place: if is_own { format!("{place} of {}", new.name) } else { place.into() },
                    lines,
                });
            };
            add(clients::place(new.client), mixed, client_lines((old, new)));
            add("the error handler", several, error_handler(&old.errors, new));
            add("the application", several, application(&tuning.changes, [(before, old), (after, new)]));
            let is_stateful = new.kubernetes.as_ref().is_some_and(|pods| pods.kind == Kind::StatefulSet);
            add(if is_stateful { "the StatefulSet" } else { "the Deployment" }, several, manifests::workload(old, new));
            add("the PodDisruptionBudget", several, manifests::disruption_budget(old, new));
            add("KEDA's ScaledObject", several, manifests::scaled_object(after, old, new));
        }
        let lines = settings(&before.broker_properties, &after.broker_properties).into_iter().map(clients::property);
        all.push(Snippet { place: "the brokers' properties".into(), lines: lines.collect() });
    }
    all.into_iter().filter(|snippet| !snippet.lines.is_empty()).unique().collect()
}

fn client_lines((old, new): (&Pool, &Pool)) -> Vec<String> {
    let mut yaml = Yaml::default();
    let lines = clients::write(new.client, &settings(&old.properties, &new.properties), &mut yaml);
    let changed = container(new).into_iter().filter(|it| new.client == Client::Spring && !container(old).contains(it));
    changed.for_each(|(path, line)| yaml.add(path, line));
    [lines, yaml.lines()].concat()
}

/// Spring Boot's keys for the listener container, each under its path.
fn container(pool: &Pool) -> [(&'static str, String); 5] {
    let (listener, time) = ("spring.kafka.listener", |time: Time| format_micros(time.micros_f64()));
    [
        (listener, format!("ack-time: {}", time(pool.usage.ack_time))),
        (listener, format!("ack-count: {}", pool.ack_count)),
        (listener, format!("immediate-stop: {}", pool.immediate_stop)),
        (listener, format!("idle-between-polls: {}", time(pool.idle_between_polls))),
        ("spring.lifecycle", format!("timeout-per-shutdown-phase: {}", time(pool.shutdown_phase))),
    ]
}

/// In words, since it is code in every client.
fn error_handler(old: &Errors, pool: &Pool) -> Vec<String> {
    let lines = |errors: &Errors| {
        let attempts = match errors.attempts {
            UNLIMITED => "no limit on attempts".to_owned(),
            attempts => format!("{} for each record, the first included", counted(attempts, "attempt")),
        };
        let retry = match (errors.retry, pool.client) {
            (Retry::Seek, Client::Spring) => "retry by seeking back: DefaultErrorHandler with seekAfterError = true",
            (Retry::Pause, Client::Spring) => {
                "retry while paused: seekAfterError = false, and a ContainerPausingBackOffHandler"
            }
            (Retry::Seek, _) => "retry by seeking back to the record, and polling again",
            (Retry::Pause, _) => "retry while paused: keep the batch, pause the consumer, and go on polling",
            (Retry::InPlace, _) => "retry in place, with no poll",
        };
        let longest = errors
            .max_backoff
            .map_or("no limit on a back-off".to_owned(), |most| format!("{} at most for any back-off", length(most)));
        [attempts, format!("{} of back-off before the second attempt", length(errors.backoff)), longest, retry.into()]
    };
    lines(&pool.errors).into_iter().filter(|line| !lines(old).contains(line)).collect()
}

/// The lines of a properties file, whatever the client. What has to go or belongs elsewhere is a comment.
pub fn properties(tuning: &Tuning) -> Vec<String> {
    let mut lines = Vec::new();
    for TunedFile { before, after, .. } in &tuning.files {
        for (old, new) in before.pools.iter().zip(&after.pools) {
            lines.extend(settings(&old.properties, &new.properties).into_iter().map(clients::property));
        }
        for setting in settings(&before.broker_properties, &after.broker_properties) {
            lines.push(format!("# On the brokers: {}", clients::property(setting)));
        }
    }
    lines.into_iter().unique().collect()
}

fn settings<'a>(old: &[Property], new: &'a [Property]) -> Vec<Setting<'a>> {
    let is_changed = |new: &&Property| !old.iter().any(|old| (old.name, &old.value) == (new.name, &new.value));
    let is_gone = |old: &&Property| old.given && !new.iter().any(|new| new.name == old.name && new.given);
    let changed = new.iter().filter(|new| new.given).filter(is_changed).map(|new| (new.name, Some(&*new.value)));
    changed.chain(old.iter().filter(is_gone).map(|old| (old.name, None))).collect()
}

/// What no file of settings has a key for, in words.
fn application(changes: &[Change], [(before, old), (after, new)]: [(&Scenario, &Pool); 2]) -> Vec<String> {
    let line = |change: &Change| {
        let &Change::Number(knob, _) = change else { return None };
        let value = knob.value(after, new).filter(|&value| knob.value(before, old) != Some(value))?;
        let what = match knob.place(new) {
            (_, "count") if new.runs_in.is_some() => "consumers in each process",
            (Home::Application, "count") if new.kubernetes.is_none() => "consumers",
            (Home::Application, "batch_size") => "records at most from each call to consume",
            (Home::Application, "queue") => "records at most waiting for a worker",
            (Home::Application, "drain_timeout") => "at most for the workers to finish in a revoke",
            _ => return None,
        };
        Some(format!("{} {what}", knob.write(new, value)))
    };
    changes.iter().filter_map(line).collect()
}
