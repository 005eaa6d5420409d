//! Hand-made traces. Times are in seconds; there is one topic, `orders`.

use std::sync::Arc;

use rebalance_sim_measure::{Baseline, Detail, History, Measure, Outcome, Share, Summary};
use trace::*;

pub const PACE: Pace = Pace {
    per_record: 1_000.0,
    variability: 0.0,
    per_batch: 0.0,
    max_batch: 500,
    handlers: 1,
    handler_per_partition: false,
    reads_in_callbacks: false,
    round_trip: 1_000.0,
    held_back: 0.0,
    slowdown: 1.0,
};

pub fn secs(seconds: f64) -> Time {
    Time((seconds * 1e6).round() as i64)
}

pub fn topic(partitions: u32, rate: f64) -> TopicPlan {
    TopicPlan {
        name: "orders".to_owned(),
        widths: vec![(Time::ZERO, partitions)],
        rates: vec![(Time::ZERO, rate)],
        weights: Vec::new(),
        backlog: 0,
        record_size: 1000,
        retention: None,
        transaction_interval: None,
        ..TopicPlan::default()
    }
}

fn ids(partitions: &[u32]) -> Vec<PartitionId> {
    partitions.iter().copied().map(PartitionId).collect()
}

/// Tells the same trace to a summary and to a full measure.
pub struct Script {
    pub logs: Arc<Logs>,
    measures: Vec<Measure>,
    consumers: u32,
    duration: Time,
    /// The longest that a record normally waits.
    pub wait: Time,
}

impl Baseline for Script {
    fn load(&self, share: Share) -> f64 {
        let rates = share.partitions.iter().map(|&partition| self.logs.rate(partition, self.duration - Time(1)));
        rates.sum::<f64>() * PACE.per_record / 1e6
    }

    fn wait(&self, _: Share) -> Time {
        self.wait
    }
}

impl Script {
    pub fn new(duration: f64, topic: TopicPlan) -> Self {
        Self::with(duration, vec![topic], Alert { lag: 10_000, lasting: Time::ZERO })
    }

    pub fn with(duration: f64, topics: Vec<TopicPlan>, alert: Alert) -> Self {
        let logs = Arc::new(Logs::new(topics));
        let setup = Setup { duration: secs(duration), logs: Arc::clone(&logs), pools: vec!["worker".into()], alert };
        Self {
            logs,
            measures: [Detail::Summary, Detail::Full].map(|detail| Measure::new(&setup, detail)).into(),
            consumers: 0,
            duration: setup.duration,
            wait: Time::from_ms(4),
        }
    }

    /// A stable group at generation 1, whose members `worker-0`, `worker-1`, ... hold these partitions.
    pub fn stable<const N: usize>(&mut self, pace: Pace, holdings: [&[u32]; N]) -> [ConsumerId; N] {
        let consumers = holdings.map(|partitions| {
            let consumer = self.start(-1.0, &format!("worker-{}", self.consumers), pace);
            self.assign(-1.0, consumer, partitions);
            consumer
        });
        self.generation(-1.0, 1, N as u32, None);
        self.event(-1.0, Event::State(GroupState::Stable));
        for (consumer, partitions) in consumers.into_iter().zip(holdings) {
            self.commit(-1.0, consumer, &partitions.iter().map(|&partition| (partition, 0)).collect::<Vec<_>>());
        }
        consumers
    }

    pub fn event(&mut self, at: f64, event: Event) {
        self.measures.iter_mut().for_each(|measure| measure.event(secs(at), event.clone()));
    }

    pub fn start(&mut self, at: f64, name: &str, pace: Pace) -> ConsumerId {
        let consumer = ConsumerId(self.consumers);
        self.consumers += 1;
        self.event(at, Event::Started { consumer, name: name.to_owned(), pool: PoolId(0), pace: Box::new(pace) });
        self.event(at, Event::Subscribed { consumer, topics: vec![TopicId(0)] });
        consumer
    }

    pub fn callback(&mut self, from: f64, to: f64, consumer: ConsumerId, callback: Callback, partitions: &[u32]) {
        self.event(from, Event::CallbackBegan { consumer, callback, partitions: ids(partitions) });
        self.event(to, Event::CallbackEnded { consumer, callback, partitions: ids(partitions) });
    }

    pub fn assign(&mut self, at: f64, consumer: ConsumerId, partitions: &[u32]) {
        self.callback(at, at, consumer, Callback::Assign, partitions);
    }

    pub fn revoke(&mut self, at: f64, consumer: ConsumerId, partitions: &[u32]) {
        self.callback(at, at, consumer, Callback::Revoke, partitions);
    }

    pub fn fault(&mut self, at: f64, consumer: ConsumerId, fault: Fault) {
        self.event(at, Event::FaultBegan { consumer, fault });
    }

    pub fn heal(&mut self, at: f64, consumer: ConsumerId, fault: Fault) {
        self.event(at, Event::FaultEnded { consumer, fault });
    }

    pub fn exit(&mut self, at: f64, consumer: ConsumerId, exit: Exit) {
        self.event(at, Event::Exited { consumer, exit });
    }

    pub fn trigger(&mut self, at: f64, trigger: Trigger, consumer: ConsumerId) {
        self.event(at, Event::RebalanceStarted { trigger, consumer: Some(consumer) });
    }

    pub fn evict(&mut self, at: f64, consumer: ConsumerId, timer: Timeout, since: f64) {
        self.event(at, Event::Evicted { consumer, timer, since: secs(since) });
        self.trigger(at, Trigger::Evicted(timer), consumer);
    }

    pub fn generation(&mut self, at: f64, generation: i32, members: u32, last: Option<ConsumerId>) {
        self.event(at, Event::Generation { generation, members, leader: None, last });
    }

    pub fn position(&mut self, at: f64, consumer: ConsumerId, partition: u32, offset: Offset, reset: bool) {
        self.event(at, Event::Positioned { consumer, partition: PartitionId(partition), offset, reset });
    }

    fn work(&mut self, from: f64, to: f64, consumer: ConsumerId, ranges: &[(u32, Offset, Offset)], order: Order) {
        let range = |&(partition, from, to)| OffsetRange { partition: PartitionId(partition), from, to };
        let ranges: Vec<_> = ranges.iter().map(range).collect();
        let work = Work { consumer, start: secs(from), end: secs(to), ranges: &ranges, order };
        self.measures.iter_mut().for_each(|measure| measure.work(&work));
    }

    pub fn batch(&mut self, from: f64, to: f64, consumer: ConsumerId, ranges: &[(u32, Offset, Offset)]) {
        self.work(from, to, consumer, ranges, Order::InTurn);
    }

    /// The consumer processes all that these partitions get in the span, as it comes.
    pub fn keep_up(&mut self, from: f64, to: f64, consumer: ConsumerId, partitions: &[u32]) {
        let ranges: Vec<_> = partitions.iter().map(|&one| (one, self.end(one, from), self.end(one, to))).collect();
        let order = Order::AsProduced(trace::Quantiles::even(Time::from_ms(1), Time::from_ms(3)));
        self.work(from, to, consumer, &ranges, order);
    }

    pub fn end(&self, partition: u32, at: f64) -> Offset {
        self.logs.end(PartitionId(partition), secs(at))
    }

    pub fn commit(&mut self, at: f64, consumer: ConsumerId, offsets: &[(u32, Offset)]) {
        self.commits(at, 1, 0.0, consumer, offsets);
    }

    pub fn commits(&mut self, last: f64, count: u64, every: f64, consumer: ConsumerId, offsets: &[(u32, Offset)]) {
        let offsets: Vec<_> = offsets.iter().map(|&(partition, offset)| (PartitionId(partition), offset)).collect();
        let commit = Commit { consumer, at: secs(last), count, every: secs(every), offsets: &offsets };
        self.measures.iter_mut().for_each(|measure| measure.commit(&commit));
    }

    pub fn caught_up(&mut self, at: f64) {
        self.measures.iter_mut().for_each(|measure| measure.caught_up(secs(at)));
    }

    /// Also checks what holds for every trace.
    pub fn outcome(mut self) -> Outcome {
        let [brief, full] = [0; 2].map(|first| self.measures.remove(first).finish(&self));
        assert_eq!((&brief.summary, &brief.diagnosis), (&full.summary, &full.diagnosis));
        assert!(brief.history.is_none());
        let (summary, history) = (&full.summary, full.history.as_ref().unwrap());
        for rebalance in &history.rebalances {
            let phases = rebalance.phases;
            assert_eq!(phases.barrier + phases.sync + phases.callbacks, rebalance.length());
            assert_eq!(phases.total(), rebalance.resumed() - rebalance.began());
            assert!(phases.named().iter().all(|phase| phase.1 >= Time::ZERO));
        }
        assert_eq!(history.rebalances.len() as i64, summary.rebalances);
        assert_eq!(history.repeats.iter().map(|repeat| repeat.records).sum::<i64>(), summary.duplicates);
        let stalled = history.stalls.iter().fold(Time::ZERO, |sum, stall| sum + stall.end - stall.start);
        assert!((stalled.ms() - summary.stalled_partition_ms).abs() <= 3);
        assert!(history.timeline.is_sorted_by(|a, b| a.at < b.at));
        full
    }

    pub fn finish(self) -> (Summary, History) {
        let outcome = self.outcome();
        (outcome.summary, outcome.history.unwrap())
    }
}
