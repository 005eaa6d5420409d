//! What is likely to hurt, from arithmetic on the settings alone.

use serde::Serialize;
use trace::{Assignor, CommitMode, Committable, Heartbeats, Pace, PollLimit, Protocol, Time};

use crate::{Kind, Pool, Scenario};

/// A member that is this busy drains a backlog nine times slower than it built up.
const BUSY: f64 = 0.9;
/// The load that a suggested size aims for.
const COMFORTABLE: f64 = 0.7;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Advice {
    /// Names the check, for programs.
    pub id: &'static str,
    /// What will happen, with the arithmetic.
    pub problem: String,
    /// What to change.
    pub change: String,
}

/// The most harmful points come first. They concern the group as it is at t = 0.
pub fn advice(scenario: &Scenario) -> Vec<Advice> {
    let mut subscribers = vec![0; scenario.topics.len()];
    for pool in &scenario.pools {
        pool.topics.iter().for_each(|topic| subscribers[topic.index()] += pool.members());
    }
    let subjects: Vec<_> = (scenario.pools.iter())
        .map(|pool| Subject { scenario, pool, pace: pool.pace(&pool.config, scenario), subscribers: &subscribers })
        .collect();
    let checks = [
        Subject::slow_batch,
        Subject::slow_handler,
        Subject::spare_capacity,
        Subject::early_store,
        Subject::short_grace,
        Subject::instance_ids,
        Subject::idle_members,
        Subject::range_skew,
        Subject::rare_heartbeat,
        Subject::eager_list,
    ];
    let mut all = Vec::new();
    for advice in checks.iter().flat_map(|check| subjects.iter().filter_map(check)) {
        if !all.contains(&advice) {
            all.push(advice);
        }
    }
    all
}

struct Subject<'a> {
    scenario: &'a Scenario,
    pool: &'a Pool,
    pace: Pace,
    /// Members, by topic.
    subscribers: &'a [u32],
}

fn time(micros: f64) -> Time {
    Time::from_micros_f64(micros)
}

impl Subject<'_> {
    /// The most records that a poll returns, if the polling thread works through them itself.
    fn batch(&self) -> f64 {
        let topics = self.pool.topics.iter().map(|&id| self.scenario.topic(id));
        let fetched =
            self.pool.config.fetch_max_bytes.max(1).div_ceil(topics.map(|topic| topic.record_size).min().unwrap_or(1));
        let brokers = u64::from(self.scenario.broker.count);
        match self.pool.config.behaviour.heartbeats {
            _ if self.pool.workers > 0 => 0.0,
            // It hears of a rebalance after any record, and drops the rest.
            Heartbeats::BetweenRecords => 1.0,
            Heartbeats::Background => (fetched * brokers).min(self.pace.max_batch.into()) as f64,
        }
    }

    fn batch_time(&self) -> Time {
        time(self.batch() * self.pace.per_record + self.pace.per_batch)
    }

    /// How to make a batch take at most `limit`, if fewer records would do.
    fn smaller_batch(&self, limit: Time) -> Option<String> {
        let records = ((limit.micros_f64() - self.pace.per_batch) / self.pace.per_record).floor();
        let name = match self.pool.usage.batch_size {
            Some(_) => "batch_size",
            None => self.pool.client.property("max.poll.records")?.name,
        };
        (records >= 1.0).then(|| format!("lower {name} to {records} or less, or "))
    }

    fn slow_batch(&self) -> Option<Advice> {
        let (config, batch) = (&self.pool.config, self.batch_time());
        // Under KIP-848, Java's client gives up a partition over three polls, all within the one limit.
        let polls = if config.protocol == Protocol::Consumer && self.pool.client.is_java() { 3 } else { 1 };
        let limit = config.max_poll_interval;
        if batch * polls < limit
            || config.behaviour.waits_for_app == trace::WaitsForApp::Nothing
                && config.behaviour.poll_limit == PollLimit::None
        {
            return None;
        }
        let effect = match config.behaviour.poll_limit {
            _ if batch < limit => "a revoke under KIP-848 can take three batches, which outlast",
            PollLimit::None => "during a rebalance that outlasts",
            _ => "that outlasts",
        };
        let (name, records, cost) = (&self.pool.name, self.batch(), time(self.pace.per_record));
        Some(Advice {
            id: "slow_batch",
            problem: format!(
                "A full batch takes {name} {batch} ({records} × {cost}): {effect} max.poll.interval.ms \
                 ({limit}), and the member is evicted."
            ),
            change: format!(
                "{}raise max.poll.interval.ms to {}",
                self.smaller_batch(limit / (polls + 1)).unwrap_or_default(),
                ((batch * (polls + 1)).secs_f64().round().max(1.0) * 1e3)
            ),
        })
    }

    fn slow_handler(&self) -> Option<Advice> {
        let (config, slowest) = (&self.pool.config, time(self.pool.process_time.quantile(0.99)));
        let slowest = slowest.min(self.pool.call_timeout.unwrap_or(Time::NEVER));
        let silent = config.behaviour.heartbeats == Heartbeats::BetweenRecords;
        (silent && slowest >= config.session_timeout).then(|| Advice {
            id: "slow_handler",
            problem: format!(
                "{} sends no heartbeat during a handler, and a record of {slowest} outlasts session.timeout.ms ({}).",
                self.pool.client, config.session_timeout
            ),
            change: format!(
                "call heartbeat() inside the handler, or raise session.timeout.ms to {}",
                (slowest * 2).ms()
            ),
        })
    }

    /// The partitions and the peak traffic that fall to one member under an even split, and its busiest partition.
    fn share(&self) -> (f64, f64, f64) {
        let (mut partitions, mut rate, mut hottest) = (0.0, 0.0, 0.0f64);
        for &id in &self.pool.topics {
            let (topic, members) = (self.scenario.topic(id), f64::from(self.subscribers[id.index()]));
            let unweighted = topic.partitions as usize - topic.weights.len();
            let heaviest = topic
                .weights
                .iter()
                .fold(if unweighted > 0 { 1.0 } else { 0.0 }, |most: f64, &weight| most.max(weight));
            partitions += f64::from(topic.partitions) / members;
            rate += topic.peak_rate() / members;
            hottest =
                hottest.max(topic.peak_rate() * heaviest / (topic.weights.iter().sum::<f64>() + unweighted as f64));
        }
        (partitions, rate, hottest)
    }

    fn spare_capacity(&self) -> Option<Advice> {
        if self.pool.count == 0 || self.pool.autoscale.is_some() {
            return None;
        }
        let (partitions, even, hottest) = self.share();
        let uneven = even * (partitions - 1e-9).ceil() / partitions;
        let rate = if self.pace.lane_per_partition { hottest } else { uneven.max(hottest) };
        let load = self.pace.utilisation(rate);
        let each = (COMFORTABLE / self.pace.utilisation(hottest)).floor();
        let cheaper = time(self.pace.per_record * COMFORTABLE / load);
        let members = (partitions * f64::from(self.pool.count) / each).ceil();
        (load >= BUSY).then(|| Advice {
            id: "spare_capacity",
            problem: format!(
                "The busiest member of {} needs {:.0}% of its time ({rate:.0} records a second × {}), so {}.",
                self.pool.name,
                load * 100.0,
                time(self.pace.utilisation(1.0) * 1e6),
                if load >= 1.0 {
                    "lag never drains".to_owned()
                } else {
                    format!("a stall takes {:.0} times as long to drain", load / (1.0 - load))
                },
            ),
            change: match each >= 1.0 {
                true => format!("raise the pool's count to {members}, or cut process_time to {cheaper}"),
                false => format!(
                    "spread the traffic over more partitions and members, add workers, or cut process_time to {cheaper}"
                ),
            },
        })
    }

    fn early_store(&self) -> Option<Advice> {
        let config = &self.pool.config;
        (config.commit == CommitMode::Auto && config.behaviour.committable == Committable::Delivered).then(|| Advice {
            id: "early_store",
            problem: format!(
                "{} stores an offset when it hands the record over, so a crash after the next commit \
                 loses that record.",
                self.pool.client
            ),
            change: "set enable.auto.offset.store to false, and store each offset after the work".to_owned(),
        })
    }

    fn short_grace(&self) -> Option<Advice> {
        let pods = self.pool.kubernetes.as_ref()?;
        let (batch, shutdown) =
            (self.batch_time().max(self.pool.drain_timeout), time(self.pool.shutdown_time.quantile(0.99)));
        let needed = pods.pre_stop + batch + shutdown;
        (needed > pods.grace_period).then(|| Advice {
            id: "short_grace",
            problem: format!(
                "A pod of {} can need {needed} to stop (preStop {} + a full batch {batch} + shutdown \
                 {shutdown}), but its grace period is {}: it is killed with no commit and no leave.",
                self.pool.name, pods.pre_stop, pods.grace_period
            ),
            change: format!(
                "{}raise grace_period (terminationGracePeriodSeconds) to {:.0} s",
                self.smaller_batch((pods.grace_period - pods.pre_stop - shutdown) / 2)
                    .filter(|_| self.pool.workers == 0)
                    .unwrap_or_default(),
                needed.secs_f64().ceil() + 5.0
            ),
        })
    }

    fn instance_ids(&self) -> Option<Advice> {
        let (config, pods) = (&self.pool.config, self.pool.kubernetes.as_ref()?);
        let session = config.session(&self.scenario.broker);
        let own = config.instance_id.as_ref()?.contains("{member}");
        (pods.kind == Kind::Deployment && config.on_close != trace::OnClose::LeaveGroup).then(|| Advice {
            id: "instance_ids",
            problem: match own {
                true => format!(
                    "{} has instance ids on a Deployment, whose new pods get new names: each old pod's \
                 partitions wait out its session ({session}).",
                    self.pool.name
                ),
                false => format!(
                    "{} has one instance id on a Deployment, so a new pod and an \
                 old one fence each other.",
                    self.pool.name
                ),
            },
            change: "use a StatefulSet, or remove group.instance.id".to_owned(),
        })
    }

    fn idle_members(&self) -> Option<Advice> {
        let partitions: u32 = self.pool.topics.iter().map(|&id| self.scenario.topic(id).partitions).sum();
        let members = self.pool.topics.iter().map(|id| self.subscribers[id.index()]).min()?;
        (members > partitions && self.share().0 < 1.0).then(|| Advice {
            id: "idle_members",
            problem: format!(
                "{members} members share {partitions} partitions, so {} will hold none, yet join every rebalance.",
                members - partitions
            ),
            change: format!("run at most {partitions} members, or add partitions"),
        })
    }

    fn range_skew(&self) -> Option<Advice> {
        let config = &self.pool.config;
        let other = match config.assignors.first().or(self.scenario.broker.consumer_assignors.first())? {
            Assignor::Range => "partition.assignment.strategy to cooperative-sticky or roundrobin",
            Assignor::ServerRange => "group.remote.assignor to uniform",
            _ => return None,
        };
        let (mut most, mut fewest) = (0, 0);
        for &id in &self.pool.topics {
            let (partitions, members) = (self.scenario.topic(id).partitions, self.subscribers[id.index()].max(1));
            most += partitions.div_ceil(members);
            fewest += partitions / members;
        }
        (most > fewest + 1).then(|| Advice {
            id: "range_skew",
            problem: format!(
                "Range deals each of {} topics from the same end, so the first member gets {most} \
                 partitions and the last {fewest}.",
                self.pool.topics.len()
            ),
            change: format!("set {other}, unless the topics must be partitioned alike"),
        })
    }

    fn rare_heartbeat(&self) -> Option<Advice> {
        let config = &self.pool.config;
        let (heartbeat, session) = (config.heartbeat_interval, config.session_timeout);
        (config.protocol == Protocol::Classic && heartbeat * 2 > session).then(|| Advice {
            id: "rare_heartbeat",
            problem: format!(
                "With a heartbeat every {heartbeat} and a session of {session}, one lost heartbeat evicts a member."
            ),
            change: format!("lower heartbeat.interval.ms to {}", (session / 3).ms()),
        })
    }

    fn eager_list(&self) -> Option<Advice> {
        let config = &self.pool.config;
        if !config.is_eager() || !config.assignors.contains(&Assignor::CooperativeSticky) {
            return None;
        }
        let (problem, change) = match config.assignors.iter().find(|&&assignor| assignor != Assignor::CooperativeSticky)
        {
            Some(eager) if !config.behaviour.always_eager => (
                format!(
                    "The assignor list names cooperative-sticky but also {eager}, so it is eager: every \
                 rebalance stops all partitions."
                ),
                "set partition.assignment.strategy to cooperative-sticky alone, once every member lists it",
            ),
            _ => (
                format!("{} stops all partitions in every rebalance, even with cooperative-sticky.", self.pool.client),
                "use sticky, which needs one round rather than two",
            ),
        };
        Some(Advice { id: "eager_list", problem, change: change.to_owned() })
    }
}
