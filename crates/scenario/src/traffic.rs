//! Folds the events that change a topic into its plan, so that the logs are functions of time alone.

use std::sync::Arc;

use trace::{Logs, Setup, Time, TopicPlan};

use crate::steps::Steps;
use crate::{Action, Scenario, Topic};

/// A ramp is a staircase of this many steps, each at the ramp's mean over the step.
pub(crate) const RAMP_STEPS: i64 = 60;

impl Scenario {
    /// What a [`trace::Sink`] must know before the first event.
    pub fn setup(&self, seed: u64) -> Setup {
        Setup {
            duration: self.duration,
            logs: Arc::new(self.logs(seed)),
            pools: self.pools.iter().map(|pool| pool.name.clone()).collect(),
            alert: self.alert,
        }
    }

    pub fn logs(&self, seed: u64) -> Logs {
        Logs::new(self.plans(seed))
    }

    /// All that will happen to each topic.
    pub fn plans(&self, seed: u64) -> Vec<TopicPlan> {
        let mut plans: Vec<TopicPlan> = self.topics.iter().map(Topic::plan).collect();
        let mut changes = vec![Vec::new(); plans.len()];
        let on_topic = |action: &Action| {
            matches!(action, Action::CreateTopic(_) | Action::AddPartitions { .. } | Action::SetRate { .. })
        };
        for occurrence in self.timetable_of(seed, on_topic) {
            // A plan's first entry also stands for the past, which an event at t = 0 must not change.
            let at = occurrence.at.max(Time(1));
            match self.events[occurrence.event].action {
                Action::CreateTopic(topic) => plans[topic.index()].widths.push((at, self.topic(topic).partitions)),
                Action::AddPartitions { topic, partitions } => plans[topic.index()].widths.push((at, partitions)),
                Action::SetRate { topic, rate, ramp } => {
                    let until = occurrence.until().unwrap_or(Time::NEVER);
                    changes[topic.index()].push(Change { at, until, rate, ramp });
                }
                _ => {}
            }
        }
        for ((plan, topic), changes) in plans.iter_mut().zip(&self.topics).zip(changes) {
            plan.rates = overlay(&topic.rates, &changes, self.duration);
            if !topic.exists {
                let created = plan.widths.get(1).map_or(Time::NEVER, |&(at, _)| at);
                let later = plan.rates.split_off(plan.rates.partition_point(|&(at, _)| at <= created));
                let first = plan.rates.pop().filter(|_| created < Time::NEVER).map(|(_, rate)| (created, rate));
                plan.rates = [(Time::ZERO, 0.0)].into_iter().chain(first).chain(later).collect();
            }
        }
        plans
    }
}

#[derive(Clone, Copy)]
struct Change {
    at: Time,
    until: Time,
    rate: f64,
    ramp: Time,
}

/// A change in force, with the rate that its ramp set out from.
struct Layer {
    change: Change,
    from: f64,
}

impl Layer {
    /// The rate at `now`, and when it next changes.
    fn step(&self, now: Time) -> (f64, Time) {
        let Change { at, until, rate, ramp } = self.change;
        if now >= at + ramp {
            return (rate, until);
        }
        let width = (ramp.0 + RAMP_STEPS - 1) / RAMP_STEPS;
        let start = Time((now - at).0 / width * width);
        let end = (start + Time(width)).min(ramp);
        let progress = (start + end).micros_f64() / 2.0 / ramp.micros_f64();
        (self.from + (rate - self.from) * progress, (at + end).min(until))
    }
}

/// The latest change that is still in force sets the rate; under them all lies the topic's own. The rate at the `end`
/// holds ever after.
fn overlay(base: &[(Time, f64)], changes: &[Change], end: Time) -> Steps {
    let mut rates = Steps::new();
    let mut layers: Vec<Layer> = Vec::new();
    let mut coming = changes.iter().copied().peekable();
    let mut now = Time::ZERO;
    while now < end {
        while layers.pop_if(|layer| layer.change.until <= now).is_some() {}
        let (rate, next) = layers.last().map(|layer| layer.step(now)).unwrap_or_else(|| {
            let after = base.partition_point(|&(from, _)| from <= now);
            (base[after - 1].1, base.get(after).map_or(Time::NEVER, |&(from, _)| from))
        });
        if let Some(change) = coming.next_if(|change| change.at <= now) {
            layers.push(Layer { change, from: rate });
            continue;
        }
        if rates.last().is_none_or(|&(_, last)| last != rate) {
            rates.push((now, rate));
        }
        now = coming.peek().map_or(next, |change| change.at.min(next));
    }
    rates
}
