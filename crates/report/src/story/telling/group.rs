//! What happened to the group as a whole: rollouts, scaling, traffic and the coordinator.

use itertools::Itertools;
use scenario::{Action, Named, Ready, Strategy, Target};
use trace::{PoolId, Time, Unit};

use super::{lasting, lengths, names, when, who};
use crate::number::{Show, capitalised, counted, length, moment, significant};
use crate::story::Run;
use crate::story::incident::Incident;

/// More turns up and down than this are told by their extremes.
const MOST_LEGS: usize = 4;

pub fn rollout(run: Run, pool: PoolId, series: &[Incident]) -> String {
    let scenario::Pool { name, kubernetes, .. } = run.scenario.pool(pool);
    let pods = kubernetes.clone().unwrap_or_default();
    let last = &series[series.len() - 1];
    match (series.len(), last.over, lengths(series, Incident::length)) {
        (1, Some(_), _) if pods.strategy == Strategy::Recreate => {
            format!("The rollout of {name} recreated all pods at {}.", moment(last.at))
        }
        (1, Some(over), _) if over - last.at < Time::from_secs(1) && pods.ready == Ready::Started => {
            format!(
                "The rollout of {name} replaced all pods at once at {}, as each was ready on starting.",
                moment(last.at)
            )
        }
        (1, Some(over), _) => {
            format!("The rollout of {name} began at {} and took {}.", moment(last.at), length(over - last.at))
        }
        (1, None, _) if run.is_rollout_stuck(pool, last.at) => {
            format!(
                "The rollout of {name} began at {} and is stuck at the end: a new pod gets no partition, so it is not ready.",
                moment(last.at)
            )
        }
        (1, None, _) => format!("The rollout of {name} began at {} and had not finished by the end.", moment(last.at)),
        (_, Some(_), Some((took, _))) => format!("Rollouts of {name} began {} and took {took}.", when(series, 1)),
        _ => format!("Rollouts of {name} began {}; not all finished.", when(series, 1)),
    }
}

pub fn autoscale(run: Run, pool: PoolId, steps: &[Incident]) -> String {
    let (name, at) = (&run.scenario.pool(pool).name, moment(steps[0].at));
    let course = course(steps, |pods| counted(pods as i64, "pod"));
    let opening = if course.contains(&format!(" {at}")) { "The".to_owned() } else { format!("From {at} the") };
    let count = if steps.len() > 1 { format!(", in {}", counted(steps.len(), "step")) } else { String::new() };
    format!("{opening} autoscaler took {name} {course}{count}.")
}

pub fn traffic(run: Run, steps: &[Incident]) -> String {
    let subject = match &run.scenario.topics[..] {
        [only] => format!("Traffic on {}", only.name),
        _ => "Traffic on all topics together".to_owned(),
    };
    format!("{subject} went {}.", course(steps, |rate| format!("{} records a second", Unit::Count.show(rate))))
}

/// "from 24 pods to 4 by 300.0 s, then to 12 at 400.0 s". The first value is shown `with_unit`.
fn course(steps: &[Incident], with_unit: impl Fn(f64) -> String) -> String {
    let change = |step: &Incident| step.change.unwrap_or_default();
    let rises = |step: &Incident| change(step).1 > change(step).0;
    // The scenario's own events may set another value between two steps.
    let follows = |one: &Incident, next: &Incident| change(one).1 == change(next).0;
    let legs: Vec<&[Incident]> = steps.chunk_by(|one, next| rises(one) == rises(next) && follows(one, next)).collect();
    let to = |step: &Incident, word: &str| format!("{} {word} {}", Unit::Count.show(change(step).1), moment(step.at));
    let end = |leg: &[Incident]| to(&leg[leg.len() - 1], if leg.len() == 1 { "at" } else { "by" });
    let start = with_unit(change(&steps[0]).0);
    if legs.len() <= MOST_LEGS {
        let later = legs.iter().tuple_windows().map(|(last, leg)| match follows(&last[last.len() - 1], &leg[0]) {
            true => format!(", then to {}", end(leg)),
            false => format!(", then from {} to {}", Unit::Count.show(change(&leg[0]).0), end(leg)),
        });
        return format!("from {start} to {}{}", end(legs[0]), later.collect::<String>());
    }
    // An extreme is news only if it lies beyond both the first value and the last.
    let last = &steps[steps.len() - 1];
    let extreme = |sign: f64, words: &str| {
        let height = |step: &Incident| sign * change(step).1;
        let (index, step) = steps.iter().enumerate().min_by(|a, b| height(b.1).total_cmp(&height(a.1)))?;
        let is_news = height(step) > height(last).max(sign * change(&steps[0]).0);
        is_news.then(|| (index, format!(", to as {words} as {}", to(step, "at"))))
    };
    let extremes = [extreme(1.0, "many"), extreme(-1.0, "few")].into_iter().flatten().sorted().map(|(_, text)| text);
    format!("up and down from {start}{}, and last to {}", extremes.format(""), to(last, "at"))
}

pub fn outage(run: Run, series: &[Incident]) -> String {
    let gave_up = series[0].fate.gave_up.map(|(_, session)| {
        let pools = run.scenario.pools.iter().filter(|pool| pool.config.policies.membership.gives_up_when_cut_off);
        let clients = pools.map(|pool| pool.client.to_string()).unique().join(" or ");
        format!("; after {session}, {clients} gave up its partitions and member ids")
    });
    let (when, lasting) = (when(series, 1), lasting(run, series));
    let still = if series[series.len() - 1].over.is_none() { ", and was not back by the end" } else { "" };
    let verb = match series[0].fate.follows_broker {
        true if run.scenario.broker.count > 1 && still.is_empty() => "moved between brokers, and was away",
        true => "went away with its broker",
        false => "went away",
    };
    format!("The coordinator {verb} {when}{lasting}{still}{}.", gave_up.unwrap_or_default())
}

pub fn scripted(run: Run, index: usize, series: &[Incident]) -> String {
    let (Run { scenario, .. }, names) = (run, names(run, series));
    let (topic, when) = (|id| scenario.topic(id).name.as_str(), when(series, names.len().max(1)));
    let from = when.strip_prefix("at ").map_or(when.clone(), |at| format!("from {at}"));
    let whole = |target: &Target| match target {
        Target::Named(named) if matches!(named[..], [Named::Pool(_)]) => {
            format!("every member of {}", scenario.pool(named[0].pool()).name)
        }
        _ => "several consumers".to_owned(),
    };
    let what = match scenario.events[index].action {
        Action::Slow { ref target, factor } => {
            let who = if names.is_empty() { capitalised(&whole(target)) } else { who(&names) };
            format!("{who} took {factor} times as long over each record {from}")
        }
        Action::Fail { ref target, share } => {
            let who = if names.is_empty() { whole(target) } else { who(&names) };
            let share = if share < 1.0 { format!("{}% of", significant(share * 100.0, 6)) } else { "all".to_owned() };
            format!("A downstream outage failed {share} attempts by {who} {from}")
        }
        Action::Poison { topic: id, partition, .. } => {
            format!("A record that always fails came to {}-{partition} {when}", topic(id))
        }
        Action::CreateTopic(id) => {
            let partitions = counted(run.history.setup.logs.width(id, series[0].at), "partition");
            let noticed = series[0].length().map_or("had not taken it up by the end".to_owned(), |wait| {
                format!("took it up {} later", length(wait))
            });
            return format!("The topic {} was created with {partitions} {when}, and the group {noticed}.", topic(id));
        }
        Action::AddPartitions { topic: id, partitions } => {
            format!("{} grew to {partitions} partitions {when}", topic(id))
        }
        Action::SetRate { topic: id, rate, ramp } => {
            let (verb, when) = if ramp > Time::ZERO { ("ramped", from) } else { ("went", when) };
            format!("Traffic on {} {verb} to {} records a second {when}", topic(id), Unit::Count.show(rate))
        }
        ref other => format!("{} {when}", other.name()),
    };
    format!("{what}{}.", lasting(run, series))
}
