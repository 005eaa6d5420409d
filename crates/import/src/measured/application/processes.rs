//! Each run of a process with consumers of the group, and how long it took to start.

use std::collections::{BTreeMap, BTreeSet};

use trace::Time;

use super::target::Target;
use super::threads::Thread;
use super::{Life, Series, Store, Subject, Told, from_seconds, metrics, told};
use crate::measured::metrics::client_id;

/// For so long a query repeats the last sample of a series that nobody marked as stale, as after a federation.
const LOOKBACK: Time = Time::from_secs(300);
/// A start time that is worked out from the system's uptime wavers.
const SAME_START: Time = Time::from_secs(2);
/// A consumer that is made later than this was not made by the start of its process.
const LONGEST_STARTUP: Time = Time::from_secs(900);

/// Times are since the Unix epoch.
pub struct Process<'a> {
    pub target: Target<'a>,
    pub started: Option<Time>,
    seen: Span,
    /// When each consumer was there.
    consumers: BTreeMap<&'a str, Span>,
}

#[derive(Clone, Copy)]
struct Span {
    first: Time,
    last: Time,
}

impl Span {
    fn at(time: Time) -> Self {
        Self { first: time, last: time }
    }

    fn with(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

/// A part of a target's time, up to the next.
#[derive(Clone, Copy)]
struct Run {
    from: Time,
    started: Option<Time>,
}

fn by_target<'a>(store: &'a Store, metrics: &[&str]) -> BTreeMap<Target<'a>, Vec<&'a Series>> {
    let mut targets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for series in metrics.iter().flat_map(|metric| store.series(metric)) {
        targets.entry(Target::of(series)).or_default().push(series);
    }
    targets
}

/// `members` are in the order of their targets.
pub fn find<'a>(store: &'a Store, subject: &Subject, members: &[Thread<'a>]) -> Vec<Process<'a>> {
    let (starts, pulses) = (by_target(store, &[metrics::PROCESS_START]), by_target(store, metrics::PULSES));
    let all = members.iter().flat_map(|one| &one.series);
    let latest = all.flat_map(|(_, series)| subject.samples(series)).map(|(at, _)| at).max();
    let mut processes = Vec::new();
    for threads in members.chunk_by(|a, b| a.target == b.target) {
        let target = threads[0].target;
        let runs = starts.get(&target).map_or_else(|| runs_by_resets(threads), |series| runs_by_starts(series));
        let run_at = |at: Time| runs.partition_point(|run| run.from <= at).saturating_sub(1);

        let mut consumers = vec![BTreeMap::new(); runs.len()];
        for thread in threads {
            for (at, _) in thread.series.iter().flat_map(|(_, series)| subject.samples(series)) {
                let span = consumers[run_at(at)].entry(thread.name).or_insert(Span::at(at));
                *span = span.with(Span::at(at));
            }
        }
        let own: Vec<_> = threads.iter().flat_map(|one| &one.series).map(|&(_, series)| series).collect();
        let pulse = pulses.get(&target);
        let changes = changes(subject, pulse.unwrap_or(&own));
        for (number, consumers) in consumers.into_iter().enumerate() {
            let Some(mut seen) = consumers.values().copied().reduce(Span::with) else { continue };
            let next = runs.get(number + 1);
            let changes = Vec::from_iter(changes.range(seen.first..=seen.last).copied());
            if pulse.is_some() || Some(seen.last) < latest {
                seen.last = last_alive(seen, &changes, pulse.is_some());
            }
            seen.last = seen.last.min(next.and_then(|next| next.started).unwrap_or(Time::NEVER)).max(seen.first);
            let started = runs[number].started.map(|started| started.min(seen.first));
            processes.push(Process { target, started, seen, consumers });
        }
    }
    processes
}

fn runs_by_starts(series: &[&Series]) -> Vec<Run> {
    let mut seen: BTreeMap<Time, Span> = BTreeMap::new();
    for (at, seconds) in series.iter().flat_map(|one| one.samples()) {
        let started = from_seconds(seconds);
        let same = seen.range(started - SAME_START..=started + SAME_START).next().map_or(started, |(&same, _)| same);
        let span = seen.entry(same).or_insert(Span::at(at));
        *span = span.with(Span::at(at));
    }
    let mut before = Run { from: Time::ZERO, started: None };
    let mut last_of_before = Time::ZERO;
    let run = |(started, span): (Time, Span)| {
        // What is seen after the start may still be the last scrape of the run before.
        let from = started.max(last_of_before + Time(1)).min(span.first).max(before.from);
        (before, last_of_before) = (Run { from, started: Some(started) }, span.last);
        before
    };
    let runs: Vec<_> = seen.into_iter().map(run).collect();
    if runs.is_empty() { vec![before] } else { runs }
}

fn runs_by_resets(threads: &[Thread]) -> Vec<Run> {
    let mut resets: Vec<_> = threads.iter().flat_map(|one| &one.done).filter(|step| step.is_reset).collect();
    resets.sort_by_key(|step| step.to);
    resets.dedup_by(|later, earlier| later.from < earlier.to);
    let starts = resets.iter().map(|step| step.to);
    [Time::ZERO].into_iter().chain(starts).map(|from| Run { from, started: None }).collect()
}

/// When any of the series took a new value.
fn changes(subject: &Subject, series: &[&Series]) -> BTreeSet<Time> {
    let of_one = |one: &&Series| {
        let mut last = None;
        Vec::from_iter(subject.samples(one).filter(|&(_, value)| last.replace(value) != Some(value)).map(|(at, _)| at))
    };
    series.iter().flat_map(of_one).collect()
}

/// Takes the repeats of a dead process's last scrape off the end.
fn last_alive(seen: Span, changes: &[Time], is_pulse: bool) -> Time {
    let changed = changes.last().copied().unwrap_or(seen.first);
    let (still, scrape) = (seen.last - changed, (changed - seen.first) / (changes.len() as i64 - 1).max(1));
    match is_pulse {
        true if changes.len() > 1 && still > scrape * 2 => changed,
        // A counter also stands still in a process that is idle or hung, so it takes about a whole lookback.
        _ if still + scrape.min(LOOKBACK / 10) * 2 >= LOOKBACK => changed.max(seen.last - LOOKBACK),
        _ => seen.last,
    }
}

pub fn lives(subject: &Subject, members: &[Thread], processes: &[Process]) -> Option<Told<Vec<Life>>> {
    let life = |process: &Process| {
        // A container that is started again has new client ids.
        let spans = || process.consumers.values();
        let at_once = |one: &Span| spans().filter(|other| (other.first..=other.last).contains(&one.first)).count();
        Life {
            started: process.started.map(|started| started - subject.start),
            first_seen: process.seen.first - subject.start,
            last_seen: process.seen.last - subject.start,
            consumers: spans().map(at_once).max().unwrap_or(1) as u32,
        }
    };
    // One scrape, or one process's own page, does not show who came and went.
    processes.iter().find(|one| one.seen.first < one.seen.last && !one.target.is_given)?;
    let mut lives = Vec::from_iter(processes.iter().map(life));
    lives.sort_by_key(|life| life.first_seen);
    let (metric, series) = members.first()?.series[0];
    Some(told(lives, series, metric))
}

/// Until the first consumer was made, or else as Spring Boot counts, which leaves out the start of the JVM.
pub fn startups(store: &Store, subject: &Subject, processes: &[Process]) -> Option<Told<Vec<Time>>> {
    let told_by = |metric: &str, startup: &dyn Fn(&Process, &Series, f64) -> Option<Time>| {
        let targets = by_target(store, &[metric]);
        let of_process = |process: &Process| {
            let series = targets.get(&process.target)?.iter();
            let each = series.filter_map(|one| {
                let (_, value) = one.samples().find(|(at, _)| (process.seen.first..=process.seen.last).contains(at))?;
                startup(process, one, value)
            });
            Some((process.started.unwrap_or(process.seen.first), each.min()?))
        };
        let startups = latest_starts(processes.iter().filter_map(of_process), subject)?;
        Some(told(startups, processes.iter().find_map(|one| targets.get(&one.target))?[0], metric))
    };
    let of_clients = metrics::CLIENT_STARTS.iter().find_map(|&(metric, unit)| {
        told_by(metric, &|process, series, value| {
            // Producers and other groups' consumers have the same metric.
            process.consumers.get(client_id(series))?;
            Some(from_seconds(value * unit) - process.started?)
        })
    });
    of_clients
        .or_else(|| metrics::BOOT_TIMES.iter().find_map(|metric| told_by(metric, &|_, _, s| Some(from_seconds(s)))))
}

/// Of starts and their lengths, the lengths of those within the range, in order. Failing any, those of the earlier ones.
pub fn latest_starts(starts: impl Iterator<Item = (Time, Time)>, subject: &Subject) -> Option<Vec<Time>> {
    let mut starts: Vec<_> = starts.filter(|&(_, took)| Time::ZERO < took && took <= LONGEST_STARTUP).collect();
    starts.sort();
    if starts.last()?.0 > subject.start {
        starts.retain(|&(at, _)| at > subject.start);
    }
    Some(starts.into_iter().map(|(_, took)| took).collect())
}
