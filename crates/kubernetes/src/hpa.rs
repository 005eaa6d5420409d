//! The HorizontalPodAutoscaler, for external metrics with a target for each pod.

use std::collections::VecDeque;

use scenario::{Amount, Autoscale, Policy};
use trace::Time;

pub(crate) const SYNC_PERIOD: Time = Time::from_secs(15);
const DOWN_WINDOW: Time = Time::from_secs(300);
const DEFAULT_UP: [Policy; 2] = [
    Policy { change: Amount::Pods(4), every: SYNC_PERIOD },
    Policy { change: Amount::Percent(100), every: SYNC_PERIOD },
];
const DEFAULT_DOWN: [Policy; 1] = [Policy { change: Amount::Percent(100), every: SYNC_PERIOD }];

#[derive(Debug)]
pub(crate) struct Hpa {
    min: u32,
    max: u32,
    /// Without a `behavior` block the controller takes an older path, with other limits.
    has_behavior: bool,
    up: Rules,
    down: Rules,
    recommendations: VecDeque<(Time, u32)>,
    /// The pods that the HPA added or removed, as far back as any policy looks.
    changes: VecDeque<(Time, i64)>,
}

#[derive(Debug)]
struct Rules {
    window: Time,
    policies: Vec<Policy>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Metric {
    pub value: u64,
    pub target: u64,
}

impl Metric {
    fn recommend(self, pods: u32) -> u32 {
        let capacity = u128::from(self.target) * u128::from(pods);
        let within_tolerance = (capacity * 9..=capacity * 11).contains(&(u128::from(self.value) * 10));
        if within_tolerance { pods } else { self.value.div_ceil(self.target).try_into().unwrap_or(u32::MAX) }
    }
}

impl Hpa {
    pub fn new(spec: &Autoscale) -> Self {
        let rules = |window: Option<Time>, policies: &Option<Vec<Policy>>, usual_window, usual: &[Policy]| Rules {
            window: window.unwrap_or(usual_window),
            policies: policies.as_deref().unwrap_or(usual).to_vec(),
        };
        Self {
            min: spec.min.max(1),
            max: spec.max.max(spec.min).max(1),
            has_behavior: spec.scale_up_window.or(spec.scale_down_window).is_some()
                || spec.scale_up.is_some()
                || spec.scale_down.is_some(),
            up: rules(spec.scale_up_window, &spec.scale_up, Time::ZERO, &DEFAULT_UP),
            down: rules(spec.scale_down_window, &spec.scale_down, DOWN_WINDOW, &DEFAULT_DOWN),
            recommendations: VecDeque::new(),
            changes: VecDeque::new(),
        }
    }

    /// The history starts with the count that the HPA finds.
    pub fn start(&mut self, replicas: u32) {
        self.recommendations.push_back((Time::ZERO, replicas));
    }

    /// The new desired count. `pods` are those that are not terminating, so it takes in a rollout's surge.
    pub fn sync(&mut self, now: Time, metrics: &[Metric], replicas: u32, pods: u32) -> u32 {
        if replicas == 0 {
            return 0;
        }
        let wanted = if !(self.min..=self.max).contains(&replicas) {
            replicas
        } else {
            self.record(now, metrics.iter().map(|metric| metric.recommend(pods)).max().unwrap_or(replicas));
            if self.has_behavior { self.follow_behavior(now, replicas) } else { self.follow_peak(replicas) }
        };
        let wanted = wanted.clamp(self.min, self.max);
        if wanted != replicas {
            self.changes.push_back((now, i64::from(wanted) - i64::from(replicas)));
        }
        wanted
    }

    fn record(&mut self, now: Time, recommendation: u32) {
        let window = self.up.window.max(self.down.window);
        while self.recommendations.pop_front_if(|(at, _)| *at + window < now).is_some() {}
        let period = self.up.policies.iter().chain(&self.down.policies).map(|policy| policy.every).max();
        while self.changes.pop_front_if(|(at, _)| *at + period.unwrap_or_default() < now).is_some() {}
        self.recommendations.push_back((now, recommendation));
    }

    fn follow_peak(&self, replicas: u32) -> u32 {
        let peak = self.recommendations.iter().map(|&(_, count)| count).max().unwrap_or(replicas);
        peak.min((2 * replicas).max(4))
    }

    fn follow_behavior(&self, now: Time, replicas: u32) -> u32 {
        let within = |window: Time| {
            let recent = move |&&(at, _): &&(Time, u32)| at == now || at + window > now;
            self.recommendations.iter().rev().take_while(recent).map(|&(_, count)| count)
        };
        let raised = replicas.max(within(self.up.window).min().unwrap_or(replicas));
        let stable = i64::from(raised.min(within(self.down.window).max().unwrap_or(replicas)));

        let current = i64::from(replicas);
        // A policy counts from the replicas at the start of its period, and the most generous one wins.
        let reach = |policy: &Policy| {
            let recent = self.changes.iter().filter(|&&(at, _)| at + policy.every > now);
            let start = current - recent.map(|&(_, change)| change).sum::<i64>();
            let step = match policy.change {
                Amount::Pods(pods) => i64::from(pods),
                Amount::Percent(percent) => (start * i64::from(percent) + 99) / 100,
            };
            (start - step, start + step)
        };
        let lowest = self.down.policies.iter().map(|policy| reach(policy).0).fold(current, i64::min);
        let highest = self.up.policies.iter().map(|policy| reach(policy).1).fold(current, i64::max);
        stable.clamp(lowest, highest) as u32
    }
}
