//! The verdict. Where the end of a run leaves it open, the same group is played on, and the sequel decides.

use std::collections::VecDeque;

use trace::{LONGEST_SEQUEL, PartitionId, Sink, Time};

use crate::loops::{Loop, Loops, Subject};
use crate::members::percent;
use crate::ownership::OpenStall;
use crate::recovery::SLACK;
use crate::standing::{Baseline, Holder, PATIENCE, Standing};
use crate::{Diagnosis, Measure, Outcome, Outlook, StallCause, Verdict};

/// A baseline's load is usually right to within this.
const LOAD_ERROR_PERCENT: f64 = 2.0;
/// Above this load, only playing on shows whether the member keeps up.
const NEARLY_FULL_PERCENT: f64 = 95.0;
/// The sequel lasts this many times as long as the run.
const SEQUEL_TIMES: i64 = 3;
/// A short run's has room for a default session and the rebalance after it.
const TIME_TO_SETTLE: Time = Time::from_secs(120);
/// A first turn of a loop is given this long for a second: two default poll intervals, or restart backoffs, and more.
const TIME_FOR_A_LOOP: Time = Time::from_secs(900);
/// A loop that takes this many turns in the sequel needs no more of it.
const TURNS_THAT_PROVE: u32 = 4;
/// The sequel is looked at this often, each time twice as far from the end as before.
const LOOKS: u32 = 10;
/// At the last of these, the sequel is 64 times as long as usual.
const MOST_LOOKS: u32 = LOOKS + 6;
/// Growth is judged from this many of the latest.
const LOOKS_KEPT: usize = 3;

/// A finished run whose verdict is still open.
pub struct Ending {
    /// All but the verdict and the figures that follow from it.
    outcome: Outcome,
    end: Standing,
    loops_at_end: Loops,
    /// When lag was back at its normal level for good, and how long after its peak it first was.
    caught_up: (Time, Time),
    looks: u32,
    sequel: VecDeque<Standing>,
}

/// Partitions whose lag kept growing, with the member that holds them last.
struct Growth<'a> {
    holder: Option<&'a Holder>,
    partitions: &'a [PartitionId],
    /// Between the last two looks.
    records: i64,
    /// It is no overload, and a stall or a stuck worker may be all that there is to it.
    is_held_up: bool,
}

impl Measure {
    /// The figures and the verdict of a trace that cannot be played on, such as that of a real run.
    pub fn finish(mut self, baseline: &dyn Baseline) -> Outcome {
        self.close(baseline).outcome(&self, baseline)
    }

    /// Closes the books. The trace may go on, for the verdict alone.
    pub fn close(&mut self, baseline: &dyn Baseline) -> Ending {
        let at = self.setup.duration;
        self.caught_up(at);
        let end = self.standing(baseline);
        let (caught_up, loops_at_end) = (self.recovery_times(&end, baseline), self.loops.clone());
        let outcome = self.outcome();
        // In the sequel, a member is on time once it has been so after the end.
        self.recovery.disturb_all(at);
        Ending { outcome, end, loops_at_end, caught_up, looks: 0, sequel: VecDeque::new() }
    }

    /// The trace goes on up to that moment.
    pub fn extend(&mut self, until: Time) {
        self.setup.duration = until;
        self.records.extend(until);
    }

    /// A pool's normal wait is that of its busiest member, or of the last that it had.
    fn recovery_times(&self, now: &Standing, baseline: &dyn Baseline) -> (Time, Time) {
        let mut allowed = vec![SLACK; self.setup.pools.len()];
        for pool in self.recovery.pools() {
            let holders = now.holders.iter().filter(|holder| self.members[holder.consumer].pool == pool);
            let busiest = holders.max_by(|a, b| a.load_percent.total_cmp(&b.load_percent));
            let last = || self.members.consumers.iter().rfind(|one| one.pool == pool && one.processed > 0);
            if let Some(one) = busiest.map(|holder| &self.members[holder.consumer]).or_else(last) {
                allowed[pool.index()] =
                    baseline.allowed(one.share(if one.held.is_empty() { &one.left } else { &one.held }));
            }
        }
        let (caught_up_at, drain) = self.recovery.caught_up(&allowed, self.records.throughput.peak_lag_at);
        (caught_up_at.max(self.records.skipped_at), drain)
    }
}

impl Standing {
    /// Nothing is wrong, and nothing is close to it.
    fn is_calm(&self, is_overdue: fn(&Holder) -> bool) -> bool {
        let is_strained = |holder: &Holder| is_overdue(holder) || holder.load_percent >= NEARLY_FULL_PERCENT;
        self.stalls.is_empty()
            && self.orphans.is_empty()
            && self.stuck.is_empty()
            && !self.may_restart
            && !self.holders.iter().any(is_strained)
    }

    fn is_behind(&self) -> bool {
        !self.orphans.is_empty() || !self.stuck.is_empty() || self.holders.iter().any(|holder| holder.is_behind)
    }

    fn stall(&self, partition: PartitionId) -> Option<&OpenStall> {
        let place = self.stalls.binary_search_by_key(&partition, |&(partition, _)| partition);
        place.ok().map(|place| &self.stalls[place].1)
    }

    /// Whether one of these partitions is stalled, or has a worker stuck on it. Retries that come and go are only slow.
    fn holds_up(&self, partitions: &[PartitionId]) -> bool {
        let is_stuck = |partition| self.stuck.iter().any(|one| one.0 == partition);
        let lasts = |stall: &OpenStall| stall.cause != StallCause::Retry || self.at - stall.start >= PATIENCE;
        partitions.iter().any(|&partition| self.stall(partition).is_some_and(lasts) || is_stuck(partition))
    }

    fn unprocessed(&self, partitions: &[PartitionId]) -> i64 {
        partitions.iter().map(|partition| self.unprocessed[partition.index()]).sum()
    }
}

impl Ending {
    /// How far to play on next, if more would tell anything. `is_spent` says that the sequel has had its share of work.
    pub fn next_look(&self, is_spent: bool) -> Option<Time> {
        let length = (self.end.at * SEQUEL_TIMES).max(TIME_TO_SETTLE);
        let is_proved = |one: &Loop| one.turns.count >= self.loops_at_end.turns_of(one.subject) + TURNS_THAT_PROVE;
        let is_decided = match self.sequel.back() {
            None => self.end.is_calm(|holder| holder.is_late) || self.end.stalled.is_some() && !self.end.may_loop,
            Some(_) if self.has_settled() || self.lasting_loop().is_some_and(is_proved) => true,
            Some(last) => {
                let is_long_enough = self.looks >= LOOKS || is_spent && self.sequel.len() == LOOKS_KEPT;
                let is_young =
                    self.end.may_loop && last.may_loop && last.at - self.end.at < TIME_FOR_A_LOOP && !is_spent;
                let awaits_turn = match self.lasting_loop() {
                    // A turn or two may be its last, so it is followed until it is proved or lapses.
                    Some(_) => !is_spent,
                    None => is_young || last.loops.iter().any(|one| one.turns.last <= self.end.at),
                };
                is_long_enough && !awaits_turn && (is_spent || self.looks >= MOST_LOOKS || !self.awaits_growth())
            }
        };
        let next = length / (1 << (LOOKS - 1)) * (1 << self.looks);
        (!is_decided && next <= LONGEST_SEQUEL).then(|| self.end.at + next)
    }

    /// A slight overload, or one among random costs, takes long to show. A stall shows nothing until it is over.
    fn awaits_growth(&self) -> bool {
        let growths = self.growths();
        growths.iter().all(|growth| growth.is_held_up) && (!growths.is_empty() || self.stays_overloaded())
    }

    /// `measure` has been told the sequel up to [`Ending::next_look`].
    pub fn look(&mut self, measure: &mut Measure, baseline: &dyn Baseline) {
        self.looks += 1;
        if self.sequel.len() == LOOKS_KEPT {
            self.sequel.pop_front();
        }
        self.sequel.push_back(measure.standing(baseline));
    }

    fn has_settled(&self) -> bool {
        self.sequel.back().is_some_and(|last| last.is_calm(|holder| holder.is_behind))
    }

    pub fn outcome(mut self, measure: &Measure, baseline: &dyn Baseline) -> Outcome {
        self.correct_loads();
        let diagnosis = (self.livelock(measure))
            .or_else(|| self.stalled(measure))
            .or_else(|| self.falling_behind(measure))
            .or_else(|| self.catching_up(measure, baseline))
            .unwrap_or(Diagnosis::Healthy);
        let Outcome { mut summary, history, .. } = self.outcome;
        for holder in &self.end.holders {
            let member = &mut summary.members[measure.members[holder.consumer].member];
            member.partitions = holder.partitions.len() as i64;
            (member.rate, member.load_percent) = ((holder.rate * 1000.0).round() / 1000.0, holder.load_percent);
            summary.max_load_percent = summary.max_load_percent.max(holder.load_percent);
        }
        summary.verdict = diagnosis.verdict();
        if summary.verdict == Verdict::Healthy && summary.rollout_ms.is_some() && self.end.stalls.is_empty() {
            (summary.caught_up_at_ms, summary.drain_ms) = (Some(self.caught_up.0.ms()), Some(self.caught_up.1.ms()));
        }
        Outcome { summary, diagnosis, history }
    }

    /// A loop that began in the run and goes on after it, when no fault comes any more.
    fn lasting_loop(&self) -> Option<&Loop> {
        let feeds_itself = |one: &&Loop| one.turns.first <= self.end.at && one.turns.last > self.end.at;
        self.sequel.back().map_or(self.end.loops.first(), |last| last.loops.iter().find(feeds_itself))
    }

    fn livelock(&self, measure: &Measure) -> Option<Diagnosis> {
        let found = self.lasting_loop()?;
        let turns = self.loops_at_end.turns_of(found.subject);
        Some(match found.subject {
            Subject::Partition(partition, since) => Diagnosis::Livelock { partition, since, turns },
            Subject::Member(member) => {
                Diagnosis::CrashLoop { member: measure.members.names[member].name.clone(), turns }
            }
        })
    }

    fn stalled(&self, measure: &Measure) -> Option<Diagnosis> {
        let last = self.sequel.back();
        let never_end = || {
            let last = last.filter(|last| last.at - self.end.at >= PATIENCE)?;
            let goes_on = |one: &&(PartitionId, _)| last.stall(one.0).is_some_and(|stall| stall.start <= self.end.at);
            measure.stalled(self.end.stalls.iter().filter(goes_on))
        };
        let stuck = || {
            let stays = |one: &&(_, _, _)| last.is_none_or(|last| last.stuck.contains(one));
            let &(partition, _, consumer) = self.end.stuck.iter().find(stays)?;
            Some(Diagnosis::Stuck { partition, holder: measure.members.name_of(consumer).to_owned() })
        };
        self.end.stalled.clone().or_else(never_end).or_else(stuck)
    }

    /// The growth of these partitions' lag, if it grew all the way.
    fn growth<'a>(&self, holder: Option<&'a Holder>, partitions: &'a [PartitionId]) -> Option<Growth<'a>> {
        let noise = holder.map_or(partitions.len() as f64, |holder| holder.noise);
        let lags: Vec<i64> = self.sequel.iter().map(|look| look.unprocessed(partitions)).collect();
        let [first, second, last] = lags[..] else { return None };
        let grows = first < second && (last - second.max(self.end.unprocessed(partitions))) as f64 > noise;
        let is_held_up = holder.is_none_or(|holder| holder.load_percent <= 100.0)
            && self.sequel.iter().any(|look| look.holds_up(partitions));
        grows.then_some(Growth { holder, partitions, records: last - second, is_held_up })
    }

    fn growths(&self) -> Vec<Growth<'_>> {
        let Some(last) = self.sequel.back().filter(|_| !self.has_settled()) else { return Vec::new() };
        let mut growths = Vec::new();
        for holder in &last.holders {
            // One partition can be too much for its own handler or its fetches, while the member's others drain.
            let singly = holder.partitions.chunks(1).filter(|_| holder.load_percent > 100.0);
            let mut candidates = [&holder.partitions[..]].into_iter().chain(singly);
            growths.extend(candidates.find_map(|partitions| self.growth(Some(holder), partitions)));
        }
        growths.extend(self.growth(None, &last.orphans));
        growths
    }

    /// Where a member was left alone with the same partitions, what it did in the sequel outranks its baseline.
    fn correct_loads(&mut self) {
        let (Some(last), Some(before)) = (self.sequel.back(), self.sequel.iter().nth_back(1)) else { return };
        let (seconds, growths) = ((last.at - before.at).secs_f64(), self.growths());
        let corrected = |holder: &Holder| {
            let later = &last.holders[last.holders.binary_search_by_key(&holder.consumer, |one| one.consumer).ok()?];
            if later.disturbed_at > before.at
                || later.partitions != holder.partitions
                || last.holds_up(&later.partitions)
            {
                return None;
            }
            let (came, expected) = (holder.rate * seconds, holder.load_percent);
            match growths.iter().find(|growth| growth.holder.is_some_and(|one| one.consumer == holder.consumer)) {
                Some(growth) if growth.partitions.len() == holder.partitions.len() => {
                    let load = |growth: f64| percent(came / (came - growth).max(1.0));
                    // A look may fall anywhere in the wait before a batch.
                    let noise = later.noise + holder.batch_wait * holder.rate * 100.0 / expected.max(100.0);
                    let possible = load(growth.records as f64 - noise)..=load(growth.records as f64 + noise);
                    // A short sequel says less about random costs than their mean does.
                    let is_off = !holder.has_random_costs && !possible.contains(&expected);
                    (is_off || expected <= 100.0).then(|| load(growth.records as f64).max(100.1))
                }
                None if expected > 100.0 => {
                    let (surplus, held) = (came * (1.0 - 100.0 / expected), &holder.partitions);
                    let has_grown = (last.unprocessed(held) - before.unprocessed(held)) as f64 > surplus / 2.0;
                    (surplus > 2.0 * later.noise || expected <= 100.0 + LOAD_ERROR_PERCENT && !has_grown)
                        .then_some(100.0)
                }
                _ => None,
            }
        };
        let loads: Vec<Option<f64>> = self.end.holders.iter().map(corrected).collect();
        for (holder, load) in self.end.holders.iter_mut().zip(loads) {
            holder.load_percent = load.unwrap_or(holder.load_percent);
        }
    }

    fn busiest_overloaded(&self) -> Option<&Holder> {
        let overloaded = self.end.holders.iter().rev().filter(|holder| holder.load_percent > 100.0);
        overloaded.max_by(|a, b| a.load_percent.total_cmp(&b.load_percent))
    }

    fn stays_overloaded(&self) -> bool {
        let later = &self.sequel.back().unwrap_or(&self.end).holders;
        self.busiest_overloaded().is_some_and(|busiest| {
            later.iter().any(|later| later.consumer == busiest.consumer && later.disturbed_at <= self.end.at)
        })
    }

    fn falling_behind(&self, measure: &Measure) -> Option<Diagnosis> {
        let (busiest, mut growths) = (self.busiest_overloaded(), self.growths());
        let last = self.sequel.back().unwrap_or(&self.end);
        // A holder that is held up may yet get free, if the sequel was cut short before a loop could show.
        let is_cut_short = last.at - self.end.at < TIME_FOR_A_LOOP;
        growths.retain(|growth| !(growth.is_held_up && growth.holder.is_some() && is_cut_short));
        // An overload can be too slight to show in all the time that was played.
        if growths.is_empty() && !self.stays_overloaded() {
            return None;
        }
        let worst = growths.iter().max_by_key(|growth| growth.records).map(|growth| growth.partitions);
        let partitions = busiest.map(|holder| &holder.partitions[..]).or(worst)?.iter().copied();
        let rate = |partition: &PartitionId| measure.setup.logs.rate(*partition, self.end.at);
        let lost = |standing: &Standing| standing.unprocessed.iter().sum::<i64>() - standing.lag;
        Some(Diagnosis::FallingBehind {
            overloaded: busiest
                .map(|holder| (measure.members.name_of(holder.consumer).to_owned(), holder.load_percent)),
            partition: partitions.max_by(|a, b| rate(a).total_cmp(&rate(b)))?,
            keeps_losing: lost(last) > lost(self.sequel.iter().nth_back(1).unwrap_or(last)),
        })
    }

    fn catching_up(&self, measure: &Measure, baseline: &dyn Baseline) -> Option<Diagnosis> {
        let last = self.sequel.back();
        // A member that is late by chance is soon on time again.
        let is_behind =
            |holder: &Holder| holder.load_percent > 100.0 || holder.is_late && last.is_some_and(Standing::is_behind);
        if !self.end.is_behind() && !self.end.holders.iter().any(is_behind) {
            return None;
        }
        let outlook = last.map(|last| match last.is_behind() || !last.stalls.is_empty() {
            true => Outlook::Behind { at: last.at, lag: last.lag },
            false => Outlook::CaughtUp { at: measure.recovery_times(last, baseline).0.max(self.end.at) },
        });
        Some(Diagnosis::CatchingUp { normal: self.end.normal_lag, outlook })
    }
}
