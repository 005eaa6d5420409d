//! What the trace says of each consumer.

use scenario::Scenario;
use trace::{ConsumerConfig, ErrorCode, Event, Fault, PartitionId, PodCause, Protocol, Time, Timeout, TopicId};

use super::{Kind, Run, Setting};

pub struct Facts<'a> {
    pub config: &'a ConsumerConfig,
    pub started_by: Option<PodCause>,
    pub stopping: Option<(Time, PodCause)>,
    pub failed_probe: Option<Time>,
    pub closing: Option<Time>,
    pub gave_up: Vec<(Time, Timeout)>,
    pub join_timeouts: Vec<Time>,
    /// Those that its library handed to its loop.
    pub errors: Vec<(Time, ErrorCode)>,
    /// The one that it started with is the first.
    pub subscriptions: Vec<(Time, &'a [TopicId])>,
    /// In order of start.
    pub troubles: Vec<Trouble>,
}

/// A fault, or a handler on a poison or failing record.
pub struct Trouble {
    pub kind: Kind,
    pub partition: Option<PartitionId>,
    pub start: Time,
    pub end: Option<Time>,
}

impl<'a> Facts<'a> {
    /// By [`trace::ConsumerId`].
    pub fn gather(Run { scenario, history }: Run<'a>) -> Vec<Self> {
        let mut all: Vec<Self> = history.lives.iter().map(|life| Self::new(&scenario.pool(life.pool).config)).collect();
        let mut rolled_out: Vec<Vec<&ConsumerConfig>> = scenario.pools.iter().map(|pool| vec![&pool.config]).collect();
        for event in history.actions.iter().filter_map(|action| scenario.events.get(action.event)) {
            event.action.new_settings().for_each(|(pool, config, _)| rolled_out[pool.index()].push(config));
        }
        for &(at, ref event) in &history.events {
            match *event {
                Event::PodStarted { consumer, cause, rollouts } => {
                    let (facts, pool) = (&mut all[consumer.index()], history.lives[consumer.index()].pool);
                    (facts.started_by, facts.config) = (Some(cause), rolled_out[pool.index()][rollouts as usize]);
                }
                Event::PodStopping { consumer, cause } => all[consumer.index()].stopping = Some((at, cause)),
                Event::LivenessFailed { consumer } => _ = all[consumer.index()].failed_probe.get_or_insert(at),
                Event::Closing { consumer } => all[consumer.index()].closing = Some(at),
                Event::GaveUp { consumer, timer } => all[consumer.index()].gave_up.push((at, timer)),
                Event::JoinTimedOut { consumer } => all[consumer.index()].join_timeouts.push(at),
                Event::ClientError { consumer, error } => all[consumer.index()].errors.push((at, error)),
                Event::HandlerHung { consumer, partition, hung } => {
                    all[consumer.index()].note(at, Kind::HungHandler, Some(partition), hung);
                }
                Event::Subscribed { consumer, ref topics } => all[consumer.index()].subscriptions.push((at, topics)),
                // `Retrying` tells the same retries, record by record.
                Event::FaultBegan { fault: Fault::Retrying, .. } | Event::FaultEnded { fault: Fault::Retrying, .. } => {
                }
                Event::Retrying { consumer, partition, ongoing, .. } => {
                    let kind = Kind::Retries(scenario.pool(history.lives[consumer.index()].pool).errors.retry);
                    all[consumer.index()].note(at, kind, Some(partition), ongoing);
                }
                Event::WorkerStuck { consumer, partition, stuck, failing: true } => {
                    all[consumer.index()].note(at, Kind::WorkerRetries, Some(partition), stuck);
                }
                Event::FaultBegan { consumer, fault } => all[consumer.index()].note(at, Kind::Fault(fault), None, true),
                Event::FaultEnded { consumer, fault } => {
                    all[consumer.index()].note(at, Kind::Fault(fault), None, false)
                }
                Event::HandlerStuck { consumer, partition, stuck }
                | Event::WorkerStuck { consumer, partition, stuck, .. } => {
                    all[consumer.index()].note(at, Kind::StuckHandler, Some(partition), stuck);
                }
                _ => {}
            }
        }
        all
    }

    fn new(config: &'a ConsumerConfig) -> Self {
        let (started_by, stopping, failed_probe, closing, gave_up, subscriptions, troubles) = Default::default();
        let (join_timeouts, errors) = Default::default();
        Self {
            config,
            started_by,
            stopping,
            failed_probe,
            closing,
            gave_up,
            join_timeouts,
            errors,
            subscriptions,
            troubles,
        }
    }

    fn note(&mut self, at: Time, kind: Kind, partition: Option<PartitionId>, began: bool) {
        let is_open = |it: &&mut Trouble| it.end.is_none() && it.kind == kind && it.partition == partition;
        if began {
            self.troubles.push(Trouble { kind, partition, start: at, end: None });
        } else if let Some(open) = self.troubles.iter_mut().rfind(is_open) {
            open.end = Some(at);
        }
    }

    /// The consumer's own setting for that timer.
    pub fn setting(&self, timer: Timeout, scenario: &Scenario) -> Option<Setting> {
        let session = self.config.session(&scenario.broker);
        match (timer, self.config.protocol) {
            (Timeout::Session, Protocol::Classic) => Some(Setting("session.timeout.ms", session)),
            (Timeout::Session, Protocol::Consumer) => Some(Setting("group.consumer.session.timeout.ms", session)),
            (Timeout::Rebalance, _) if let Some(own) = self.config.rebalance_timeout => {
                Some(Setting("rebalance.timeout.ms", own))
            }
            (Timeout::Poll | Timeout::Rebalance, _) => {
                Some(Setting("max.poll.interval.ms", self.config.max_poll_interval))
            }
            (Timeout::FirstJoin, _) => None,
        }
    }
}
