//! How the first line opens: the worst that happened, and what was missed.

use itertools::Itertools;
use measure::{Diagnosis, History, Outcome, Summary};
use scenario::{Expectation, Scenario, Wanted};
use study::{Miss, SeedRun};
use trace::{Event, Exit, PartitionId, Setup, Time};

use super::ending::STILL_LOOPING;
use super::{LOOP_TURNS, NOTICEABLE, Run, failures};
use crate::number::{Show, counted, length};

/// A shorter delay is no news, unless a still shorter stall would be told in its place.
const LONG_DELAY: Time = Time::from_secs(1);
/// A partition is hot if it gets this many times as much as the others of its topic do on average.
const HOT: f64 = 2.0;

/// Each is a clause. `loose_ends` are those that the verdict would otherwise hide.
pub fn harm(scenario: &Scenario, outcome: &Outcome, run: Option<Run>, loose_ends: &[String]) -> Vec<String> {
    let summary = &outcome.summary;
    let lost = match summary.lost {
        0 => None,
        1 => Some("1 record was lost".to_owned()),
        lost => Some(format!("{} were lost", counted(lost, "record"))),
    };
    let mut lasting = loose_ends.to_vec();
    let crash_loop = run.and_then(|run| crash_loop(run.history, &outcome.diagnosis)).map(|clause| {
        lasting.retain(|end| end != STILL_LOOPING);
        if lasting.len() < loose_ends.len() { clause + " to the end" } else { clause }
    });

    // Partitions that nobody holds while a pool is scaled to zero are no incident.
    let stall =
        if run.and_then(Run::pool_at_zero).is_some() { Time::ZERO } else { Time::from_ms(summary.longest_stall_ms) };
    let delay = Time::from_ms(summary.max_delay_ms.max(summary.oldest_waiting_ms));
    // A stall delays records by as much, and by a little more while they drain.
    let wait = if (delay >= LONG_DELAY || stall >= NOTICEABLE) && delay > stall * 5 / 4 {
        let hot = run.and_then(|run| hot_partition(&run.history.setup, summary, run.history.most_delayed?));
        Some(format!("records waited up to {}{}", length(delay), hot.map_or(String::new(), |hot| format!(" on {hot}"))))
    } else {
        (stall >= NOTICEABLE).then(|| format!("partitions stalled for up to {}", length(stall)))
    };
    let gone = run.filter(|_| crash_loop.is_none()).and_then(|run| gone_for_good(run.history));
    let records = lost.into_iter().chain(failures::given_up(scenario, summary));
    records.chain(crash_loop).chain(gone).chain(lasting).chain(wait).collect()
}

/// The members whose loop exited on a client error, and that nothing has started again.
pub fn gone_for_good(history: &History) -> Option<String> {
    let has_successor = |place: usize| history.lives[place + 1..].iter().any(|it| it.name == history.lives[place].name);
    let told = history.events.iter().filter_map(|(_, event)| match *event {
        Event::ClientError { consumer, error } => Some((consumer.index(), error)),
        _ => None,
    });
    let died = told.filter(|&(place, error)| history.lives[place].exit.is_some_and(|it| it.1 == Exit::Fatal(error)));
    let who = match died.map(|(place, _)| place).unique().filter(|&place| !has_successor(place)).collect_vec()[..] {
        [] => return None,
        [place] => history.lives[place].name.clone(),
        ref several => counted(several.len(), "consumer"),
    };
    Some(format!("{who} exited on a client error and did not come back"))
}

/// The application ended by itself, so a restart may well end in the same way.
pub fn is_error(exit: Exit) -> bool {
    matches!(exit, Exit::Fatal(_) | Exit::NoOffset | Exit::GaveUp)
}

fn crash_loop(history: &History, diagnosis: &Diagnosis) -> Option<String> {
    let errors = history.lives.iter().filter(|life| life.exit.is_some_and(|(_, exit)| is_error(exit)));
    let probes = history.events.iter().filter_map(|(_, event)| match event {
        Event::LivenessFailed { consumer } => Some(&history.lives[consumer.index()]),
        _ => None,
    });
    let failures = errors.chain(probes).map(|life| (life.name.as_str(), life.started)).sorted().dedup();
    let names = failures.map(|(name, _)| name).dedup_with_count().collect_vec();
    let is_looping = |name: &str| matches!(diagnosis, Diagnosis::CrashLoop { member, .. } if member == name);
    // A loop may pass from member to member, so once there is one, all that failed again are in it.
    let is_loop = names.iter().any(|&(failures, name)| failures >= LOOP_TURNS || is_looping(name));
    match names.into_iter().filter(|&(failures, name)| is_loop && failures > 1 || is_looping(name)).collect_vec()[..] {
        [] => None,
        [(_, name)] => Some(format!("{name} crash-looped")),
        ref several => Some(format!("{} crash-looped", counted(several.len(), "consumer"))),
    }
}

/// "the hot partition orders-0", if it is one. Where a key alone is too much for a member, it says so.
pub fn hot_partition(setup: &Setup, summary: &Summary, partition: PartitionId) -> Option<String> {
    let logs = &*setup.logs;
    let (topic, share) = (logs.topic_of(partition), |one| logs.share(one, Time::NEVER));
    let others = logs.partitions_of(topic, Time::NEVER).filter(|&other| other != partition);
    let (count, rest) = others.fold((0.0, 0.0), |(count, sum), other| (count + 1.0, sum + share(other)));
    match (study::overloading_key(logs, partition, setup.duration, summary), logs.name_of(partition)) {
        (Some(_), name) => Some(format!("{name} (a hot key, which more partitions do not split)")),
        (_, name) => {
            (count > 0.0 && share(partition) * count >= HOT * rest).then(|| format!("the hot partition {name}"))
        }
    }
}

/// "[goal] missed (max_delay_ms at most 60 s)", for each table that these runs miss.
pub fn missed(scenario: &Scenario, runs: &[SeedRun]) -> Vec<String> {
    let table = |(name, lines): (&str, &[Expectation])| {
        let misses = study::misses(lines, runs);
        let line = |Miss { expectation, seeds, figure, .. }: &Miss| {
            let by = if *figure == expectation.figure { "" } else { ", by a record that still waits" };
            match runs.len() {
                1 => format!("{}{by}", wanted(expectation)),
                all => format!("{}{by}, on {seeds} of {all} seeds", wanted(expectation)),
            }
        };
        (!misses.is_empty()).then(|| format!("{name} missed ({})", misses.iter().map(line).join("; ")))
    };
    [("[expect]", &scenario.expect[..]), ("[goal]", scenario.own_goal())].into_iter().filter_map(table).collect()
}

fn wanted(expectation: &Expectation) -> String {
    match expectation.wanted {
        Wanted::Between { min: None, max: Some(max) } => {
            format!("{} at most {}", expectation.figure, expectation.figure.unit().show(max))
        }
        _ => expectation.to_string(),
    }
}
