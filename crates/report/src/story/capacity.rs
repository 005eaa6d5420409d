//! Lag that no stall explains, or a stall that no incident does: the group had too few members.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use measure::{Baseline, Life, Share};
use scenario::{Pool, Scenario, Start};
use study::Baselines;
use trace::{ConsumerId, Event, OffsetReset, PartitionId, PoolId, Time};

use super::{Line, Run};
use crate::number::{count, counted, load, moment};

/// Each costs a baseline for every kind of member.
const MOST_SPANS: usize = 3;

/// Each with the moment that it begins.
pub fn lines(run: Run) -> impl Iterator<Item = (Time, Line)> {
    let pools = (0..).map(PoolId).zip(&run.scenario.pools);
    let asleep = pools.filter_map(move |(id, pool)| Some((Time::ZERO..run.end(), never_woken(run, id, pool)?)));
    let line = |(span, text): (Range<Time>, String)| {
        (span.start, Line { text, detail: String::new(), weight: Time::NEVER + (span.end - span.start) })
    };
    asleep.chain(overload(run)).map(line)
}

/// KEDA's `offsetResetPolicy` can hide any backlog of a group that has never committed.
fn never_woken(run: Run, id: PoolId, pool: &Pool) -> Option<String> {
    let Run { scenario, history } = run;
    let scaler = pool.autoscale.as_ref().filter(|it| it.offset_reset_policy == OffsetReset::Latest)?;
    if scenario.start != Start::Cold || study::desired_pods(scenario, run.history, id, run.end()) > 0 {
        return None;
    }
    let (logs, end, mut hidden) = (&history.setup.logs, run.end(), None);
    for (trigger, topics) in scaler.effective_triggers().iter().zip(scenario.watched_topics(id)) {
        let partitions = topics.iter().flat_map(|&topic| logs.partitions_of(topic, end)).collect_vec();
        let was_held = partitions.iter().any(|&one| history.holdings.of(one).next().is_some());
        if was_held || partitions.len() as i64 > trigger.activation_lag {
            return None;
        }
        if partitions.iter().map(|&one| logs.end(one, end)).sum::<i64>() > trigger.activation_lag {
            hidden.get_or_insert((partitions.len() as i64, trigger.activation_lag));
        }
    }
    let (lag, activation) = hidden?;
    Some(format!(
        "KEDA left {} at no pods: under offset_reset_policy (latest) a partition with no commit has a lag of 1, \
         so it saw {}, which is not above activation_lag ({}).",
        pool.name,
        count(lag),
        count(activation)
    ))
}

/// The span in which lag grew most because members were missing, if that makes a quarter of its peak.
fn overload(run: Run) -> Option<(Range<Time>, String)> {
    let Run { scenario, history } = run;
    let peak = history.timeline.iter().map(|point| point.lag).max()?;
    let growth = |span: &Range<Time>| lag_at(run, span.end) - lag_at(run, span.start);
    let spans = changes(run).into_iter().tuple_windows().map(|(start, end)| start..end);
    let spans = spans.filter(|span| growth(span) * 4 > peak).sorted_by_key(|span| -growth(span));
    spans.take(MOST_SPANS).find_map(|span| {
        let runs = |life: &&Life| life.started <= span.start && life.exit.is_none_or(|(at, _)| at >= span.end);
        let left = history.lives.iter().filter(runs).count();
        if left >= scenario.members() as usize {
            return None;
        }
        let busiest = highest_load(run, &span).filter(|&percent| percent > 100.0)?;
        let text = format!(
            "From {} to {} only {} of {} ran; {} got {} of the traffic that it can process, and lag grew by {}.",
            moment(span.start),
            moment(span.end),
            count(left as i64),
            counted(scenario.members(), "consumer"),
            if left == 1 { "it" } else { "the busiest" },
            load(busiest),
            counted(growth(&span), "record")
        );
        Some((span, text))
    })
}

/// The moments at which some member's load may change, in order.
fn changes(run: Run) -> Vec<Time> {
    let (history, logs) = (run.history, &run.history.setup.logs);
    let rebalances = history.rebalances.iter().flat_map(|it| [it.start, it.end]);
    let lives = history.lives.iter().flat_map(|it| [it.started, it.exit.map_or(run.end(), |(at, _)| at)]);
    let paces = history.events.iter().filter(|it| matches!(it.1, Event::PaceChanged { .. })).map(|it| it.0);
    let rates = logs.topics().flat_map(|topic| logs.plan(topic).rates.iter().map(|step| step.0));
    let all = rebalances.chain(lives).chain(paces).chain(rates).chain([run.end()]);
    all.map(|at| at.clamp(Time::ZERO, run.end())).sorted().dedup().collect()
}

fn lag_at(run: Run, at: Time) -> i64 {
    let points = &run.history.timeline;
    let next = points.partition_point(|point| point.at < at).min(points.len() - 1);
    let (before, after) = (points[next.saturating_sub(1)], points[next]);
    let share = (at - before.at).micros_f64() / (after.at - before.at).micros_f64().max(1.0);
    before.lag + ((after.lag - before.lag) as f64 * share.clamp(0.0, 1.0)).round() as i64
}

/// In percent, among the members that ran and held partitions throughout.
fn highest_load(run: Run, span: &Range<Time>) -> Option<f64> {
    let history = run.history;
    let mut held: BTreeMap<ConsumerId, Vec<PartitionId>> = BTreeMap::new();
    for holding in history.holdings.iter().filter(|it| it.start <= span.start && span.end <= it.end) {
        if run.exited_at(holding.consumer).is_none_or(|at| at >= span.end) {
            held.entry(holding.consumer).or_default().push(holding.partition);
        }
    }
    let mut slowdowns = vec![1.0; history.lives.len()];
    for (_, event) in history.events.iter().take_while(|it| it.0 <= span.start) {
        if let Event::Started { consumer, pace, .. } | Event::PaceChanged { consumer, pace } = event {
            slowdowns[consumer.index()] = pace.slowdown;
        }
    }
    // A baseline has the traffic of its scenario's end.
    let then = Scenario { duration: span.start, ..run.scenario.clone() };
    let baselines = Baselines::new(&then, &history.setup.logs);
    let loads = held.iter().map(|(consumer, partitions)| {
        let Life { pool, started, .. } = history.lives[consumer.index()];
        baselines.load(Share { pool, started, slowdown: slowdowns[consumer.index()], partitions }) * 100.0
    });
    loads.reduce(f64::max)
}
