//! Closes the books at the end of a run.

use std::collections::BTreeMap;
use std::ops::Range;

use trace::{Event, GroupState, PartitionId, Setup, Time};

use crate::members::percent;
use crate::{
    Detail, Diagnosis, DuplicateCause, FORMAT_VERSION, History, LossCause, Measure, Outlook, Span, StallCause, Summary,
    Verdict, timeline,
};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub summary: Summary,
    pub diagnosis: Diagnosis,
    /// `None` under [`Detail::Summary`](crate::Detail).
    pub history: Option<History>,
}

impl Outcome {
    /// It is `catching_up`, but its lag had not fallen when it was played on. Level lag swings by a few percent.
    pub fn stays_behind(&self) -> bool {
        let is_level = |lag: i64| lag as f64 > 0.95 * self.summary.final_lag as f64;
        matches!(self.diagnosis, Diagnosis::CatchingUp { outlook: Some(Outlook::Behind { lag, .. }), .. } if is_level(lag))
    }
}

impl Measure {
    /// The verdict, and the figures that follow from it, are yet to be filled in.
    pub(crate) fn outcome(&mut self) -> Outcome {
        let end = self.setup.duration;
        self.pods.advance(end);
        let history = self.take_history(end).or(self.cut_history.take());
        let (summary, most_delayed) = self.summary();
        let lines = self.records.throughput.lines.take().zip(self.records.committed.line.take());
        let history = history.zip(lines).map(|(history, ([produced, throughput, lag], committed))| {
            let timeline = timeline::join([produced, throughput, lag, committed], history.setup.duration);
            History { timeline, most_delayed, is_cut: history.setup.duration < end, ..history }
        });
        Outcome { summary, diagnosis: Diagnosis::Healthy, history }
    }

    /// Also gives the partition of the record that waited longest.
    fn summary(&self) -> (Summary, Option<PartitionId>) {
        let (end, logs) = (self.setup.duration, &*self.setup.logs);
        let (mut final_lag, mut final_bytes, mut oldest) = (0, 0.0, (Time::ZERO, None));
        // Of a topic that nobody subscribes to any more, only what the group got to counts as produced.
        let mut produced: i64 = self.records.ledgers.iter().map(|ledger| ledger.next).sum();
        for (partition, _) in self.ownership.counted() {
            let ledger = &self.records.ledgers[partition.index()];
            let waiting = ledger.waiting(logs, end);
            produced += logs.end(partition, end) - ledger.next;
            final_lag += waiting;
            final_bytes += waiting as f64 * ledger.record_size;
            oldest = oldest.max((ledger.age(logs, end), Some(partition)));
        }

        let (ownership, records, throughput) = (&self.ownership, &self.records, &self.records.throughput);
        let members = self.members.summaries(end);
        let ms = |micros: f64| Time::from_micros_f64(micros).ms();
        let stalled = ownership.stalled_micros.map(|micros| ((micros + 500) / 1000) as i64);
        let peak_lag = final_lag.max(throughput.peak_lag.round() as i64);
        let (_, most_delayed) = oldest.max((Time::from_micros_f64(records.delays.longest), records.most_delayed));
        let summary = Summary {
            format_version: FORMAT_VERSION,
            verdict: Verdict::Healthy,
            generations: i64::from(self.rebalances.generation) - i64::from(self.rebalances.first_generation),
            rebalances: self.rebalances.count,
            longest_rebalance_ms: self.rebalances.longest.ms(),
            longest_handover_ms: ownership.longest_handover.ms(),
            partitions_moved: ownership.moved,
            settled_at_ms: ownership.settled_at.ms(),
            longest_stall_ms: ownership.longest_stall.ms(),
            stalled_partition_ms: stalled.iter().sum(),
            group_pause_ms: ownership.group_pause.ms(),
            throughput_dip_percent: percent(throughput.deepest_dip()),
            peak_lag,
            peak_lag_bytes: whole_records(throughput.peak_lag_bytes, throughput.peak_lag).max(final_bytes as i64),
            peak_lag_at_ms: throughput.peak_lag_at.ms(),
            peak_committed_lag: records.committed.peak.round() as i64,
            final_lag,
            max_delay_ms: ms(records.delays.longest),
            p99_delay_ms: ms(records.delays.at([0.99])[0]),
            oldest_waiting_ms: oldest.0.ms(),
            caught_up_at_ms: None,
            drain_ms: None,
            alert_at_ms: records.committed.alert_at.map(Time::ms),
            produced,
            processed: members.iter().map(|member| member.processed).sum(),
            duplicates: records.duplicates.iter().sum(),
            lost: records.lost.iter().sum(),
            late_records: records.late,
            evictions: members.iter().map(|member| member.evictions).sum(),
            failed_commits: self.failed_commits,
            max_load_percent: 0.0,
            rollout_ms: self.pods.longest_rollout().map(Time::ms),
            restarts: self.pods.restarts,
            peak_replicas: self.pods.peak.max(self.pods.running),
            final_replicas: self.pods.running,
            pod_seconds: self.pods.pod_seconds.round() as i64,
            retries: self.retries,
            given_up: self.given_up,
            stalled_partition_ms_by_cause: by_cause(StallCause::ALL, stalled),
            duplicates_by_cause: by_cause(DuplicateCause::ALL, records.duplicates),
            lost_by_cause: by_cause(LossCause::ALL, records.lost),
            members,
        };
        (summary, most_delayed)
    }

    /// Books all that is open at that moment, and gives the history less its lines. None is kept from here on.
    pub(crate) fn take_history(&mut self, end: Time) -> Option<History> {
        self.detail = Detail::Summary;
        let (books, rebalances) = self.ownership.close(end).zip(self.rebalances.finish(end, &self.members))?;
        let ((replicas, rollouts), mut repeats) = (self.pods.books.take()?, self.records.repeats.take()?);
        repeats.sort_by_key(|repeat| repeat.start);
        Some(History {
            lives: self.members.take_lives(end),
            rebalances,
            stalls: books.stalls,
            holdings: books.holdings,
            evictions: std::mem::take(&mut self.evictions),
            repeats,
            coordinator: coordinator_states(&self.events, end),
            outages: outages(&self.events, end),
            replicas,
            rollouts,
            group_size: Vec::new(),
            episode: None,
            actions: std::mem::take(&mut self.actions),
            timeline: Vec::new(),
            partition_lags: self.records.take_lags(end),
            most_delayed: None,
            is_cut: false,
            events: std::mem::take(&mut self.events),
            trace_cut_at: self.trace_cut_at,
            setup: Setup { duration: end, ..self.setup.clone() },
        })
    }
}

/// Rounds bytes as the records that they belong to are rounded.
fn whole_records(bytes: f64, records: f64) -> i64 {
    if records > 0.0 { (bytes / records * records.round()).round() as i64 } else { 0 }
}

fn by_cause<Cause: Ord, const N: usize>(causes: [Cause; N], amounts: [i64; N]) -> BTreeMap<Cause, i64> {
    causes.into_iter().zip(amounts).filter(|&(_, amount)| amount > 0).collect()
}

fn coordinator_states(events: &[(Time, Event)], end: Time) -> Vec<Span<GroupState>> {
    let (mut spans, mut start, mut state) = (Vec::new(), Time::ZERO, GroupState::Empty);
    for (at, event) in events {
        if let Event::State(next) = *event {
            Span { start, end: *at, state }.append_to(&mut spans);
            (start, state) = (start.max(*at), next);
        }
    }
    Span { start, end, state }.append_to(&mut spans);
    spans
}

fn outages(events: &[(Time, Event)], end: Time) -> Vec<Range<Time>> {
    let mut outages: Vec<Range<Time>> = Vec::new();
    for (at, event) in events {
        match (event, outages.last_mut().filter(|last| last.end == end)) {
            (Event::CoordinatorOutage { ongoing: true }, None) => outages.push(*at..end),
            (Event::CoordinatorOutage { ongoing: false }, Some(open)) => open.end = *at,
            _ => {}
        }
    }
    outages
}
