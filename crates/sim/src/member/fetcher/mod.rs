//! Fetches and their buffer, after the Java client's `AbstractFetch` and `FetchCollector`.
//!
//! A log's end is a function of time, so a fetch is worked out when it is sent and needs no event of its own.

mod leader;
mod partition;
mod positions;

use std::collections::VecDeque;

use trace::{ConsumerConfig, Offset, OffsetRange, PartitionId, Time};

use self::leader::Leader;
pub use self::partition::AssignedPartition;
use self::partition::FetchState;
use crate::cluster::{Brokers, Cluster};

/// librdkafka's `queued.min.messages` and `queued.max.messages.kbytes`.
const PREFETCH_RECORDS: i64 = 100_000;
const PREFETCH_BYTES: u64 = 64 << 20;
/// librdkafka's `rd_kafka_max_block_ms`.
const BROKER_TURN: Time = Time::from_secs(1);
/// The fetches that went on between two polls are played as this many, which keeps their records nearly in order.
const PREFETCHES_PLAYED: i64 = 64;
/// Where partitions take turns, a turn is played as this part of all that is buffered, or else as one record.
const TURNS_PLAYED: i64 = 256;

#[derive(Debug, Default)]
pub struct Fetcher {
    /// In order of partition. A slot is an index into this.
    pub assigned: Vec<AssignedPartition>,
    leaders: Vec<Leader>,
    /// First in, first out. A poll empties one before the next.
    buffer: VecDeque<CompletedFetch>,
    interleaves: bool,
    /// How many partitions have no valid position.
    unready: usize,
    /// No request gets through before this time.
    offline_until: Time,
    /// Kafka's `records-lag-max`.
    pub lag_max: i64,
    /// A partition that had more records than its last fetch brought, and where that fetch ended.
    pub cut_short: Option<(PartitionId, Offset)>,
    /// The partitions that were last added, until one of them gives a record.
    pub fresh: Option<Vec<PartitionId>>,
    /// Positions that `auto.offset.reset` has set and nobody has been told of. None is a reset that it refuses.
    pub resets: Vec<(PartitionId, Option<Offset>)>,
}

/// One partition's records from one fetch, as Kafka's `CompletedFetch`.
#[derive(Clone, Copy, Debug)]
struct CompletedFetch {
    slot: usize,
    to: Offset,
    log_end: Offset,
}

impl Fetcher {
    pub fn slot(&self, partition: PartitionId) -> Option<usize> {
        slot_in(&self.assigned, partition)
    }

    /// Whether assigning these would change nothing.
    pub fn has_exactly(&self, partitions: &[PartitionId]) -> bool {
        self.assigned.len() == partitions.len()
            && self.assigned.iter().zip(partitions).all(|(held, &id)| held.id == id && !held.withheld)
    }

    /// Kept partitions keep their positions and their buffered records.
    pub fn assign(&mut self, partitions: &[PartitionId], cluster: &Cluster, brokers: Brokers) {
        self.interleaves = brokers.config.policies.fetch.interleaves;
        let before = std::mem::take(&mut self.assigned);
        let moved = |slot: usize| partitions.binary_search(&before[slot].id).ok();
        self.drop_buffered(&before, |slot| moved(slot).is_none());
        self.buffer.iter_mut().for_each(|fetch| fetch.slot = moved(fetch.slot).unwrap_or_default());
        if partitions.is_empty() {
            self.leaders.iter_mut().for_each(|leader| leader.leave_session_idle(&before));
        }
        for slots in self.leaders.iter_mut().flat_map(|leader| [&mut leader.order, &mut leader.asked]) {
            slots.retain_mut(|slot| moved(*slot).map(|new| *slot = new).is_some());
        }
        let mut added = Vec::with_capacity(partitions.len());
        let held = partitions.iter().enumerate().map(|(slot, &id)| match slot_in(&before, id) {
            Some(kept) => AssignedPartition { withheld: false, ..before[kept] },
            None => {
                let topic_hash = cluster.topic_hash.wrapping_mul(2 * brokers.logs.topic_of(id).0 + 1);
                added.push((hash_order(topic_hash, brokers.logs.number_of(id), partitions.len()), slot));
                AssignedPartition::new(id, brokers)
            }
        });
        (self.assigned, self.cut_short) = (held.collect(), None);
        if !added.is_empty() {
            self.fresh = Some(added.iter().map(|&(_, slot)| partitions[slot]).collect());
        }
        added.sort_unstable();
        for (_, slot) in added {
            let broker = cluster.config.leader_of(partitions[slot]);
            let leader = self.leaders.iter().position(|leader| leader.broker == broker).unwrap_or_else(|| {
                self.leaders.push(Leader::new(broker));
                self.leaders.len() - 1
            });
            self.assigned[slot].leader = leader;
            self.leaders[leader].order.push(slot);
            self.leaders[leader].asleep_until = Time::ZERO;
        }
        self.leaders.iter_mut().for_each(|leader| leader.order_as_in_session(partitions));
        self.count_unready();
    }

    /// Before a pause, takes in what librdkafka's threads have fetched since the last poll.
    pub fn catch_up(&mut self, now: Time, brokers: Brokers) {
        if pauses_its_threads(brokers.config) {
            self.receive(now, brokers);
            self.finish_long_polls(now, brokers);
        }
    }

    /// librdkafka's thread for a broker goes to sleep if a fetch comes back while its partitions are paused. To resume
    /// them does not wake it, so it sleeps to the end of its turn (`rd_kafka_broker_consumer_serve`). Its turns began
    /// with an assignment, and so are taken to be in step with the `heartbeat`.
    pub fn sleep_through_resume(&mut self, now: Time, heartbeat: Time, config: &ConsumerConfig) {
        if !pauses_its_threads(config) {
            return;
        }
        let wakes = Time(heartbeat.0 % BROKER_TURN.0).next_on_grid(BROKER_TURN, now);
        for leader in &mut self.leaders {
            let is_idle = leader.fetch.map_or(leader.is_idle, |fetch| fetch.arrives <= now);
            if is_idle && leader.order.iter().all(|&slot| self.assigned[slot].withheld) {
                leader.asleep_until = wakes;
            }
        }
    }

    /// For a stable start, where everything before t = 0 has been read.
    pub fn start_at_zero(&mut self) {
        self.assigned.iter_mut().for_each(|held| held.state = FetchState::Fetching);
        self.leaders.iter_mut().for_each(|leader| leader.connected = true);
        (self.unready, self.fresh) = (0, None);
    }

    /// Their buffered records are dropped, to be fetched again by whoever has them next.
    pub fn withhold(&mut self, partitions: &[PartitionId]) {
        for held in self.assigned.iter_mut().filter(|held| partitions.binary_search(&held.id).is_ok()) {
            (held.withheld, held.fetched) = (true, held.position);
        }
        self.discard(|held| held.withheld);
    }

    /// The application goes back to these records, which were handed out. Nothing that was fetched or asked for of
    /// their partitions is of use any more, and a new fetch has to wait for the one in flight.
    pub fn seek(&mut self, ranges: VecDeque<OffsetRange>, now: Time, brokers: Brokers) {
        self.finish_long_polls(now, brokers);
        for range in &ranges {
            if let Some(held) = self.slot(range.partition).map(|slot| &mut self.assigned[slot]) {
                held.move_to(held.position.min(range.from));
            }
        }
        self.discard(|held| ranges.iter().any(|range| range.partition == held.id));
    }

    /// Drops what is buffered and on its way for these partitions.
    fn discard(&mut self, is_stale: impl Fn(&AssignedPartition) -> bool) {
        let held = std::mem::take(&mut self.assigned);
        self.drop_buffered(&held, |slot| is_stale(&held[slot]));
        self.leaders.iter_mut().for_each(|leader| leader.asked.retain(|&slot| !is_stale(&held[slot])));
        self.assigned = held;
    }

    /// The records that were last handed out go back, as if they had not been.
    pub fn rewind(&mut self, ranges: VecDeque<OffsetRange>) {
        for range in ranges.into_iter().rev() {
            let Some(slot) = self.slot(range.partition) else { continue };
            let held = &mut self.assigned[slot];
            if held.withheld {
                held.move_to(held.position.min(range.from));
            } else {
                held.position = range.from;
                self.leaders[held.leader].buffered += 1;
                self.buffer.push_front(CompletedFetch { slot, to: range.to, log_end: range.to });
            }
        }
    }

    /// Sends a fetch to each leader that has none in flight and, for most clients, nothing buffered.
    pub fn send(&mut self, now: Time, brokers: Brokers) {
        let (prefetch, sent) =
            (brokers.config.policies.fetch.prefetches && self.has_room(brokers), now.max(self.offline_until));
        let beside_buffered = prefetch || brokers.config.policies.fetch.refills_singly;
        let free = |leader: &&mut Leader| leader.fetch.is_none() && (beside_buffered || leader.buffered == 0);
        for leader in self.leaders.iter_mut().filter(free) {
            leader.send(&mut self.assigned, sent, sent, brokers);
        }
    }

    fn has_room(&self, brokers: Brokers) -> bool {
        let queued = self.assigned.iter().map(|held| (held.fetched - held.position, brokers.record_size(held.id)));
        let (records, bytes) =
            queued.fold((0, 0), |(all, bytes), (records, size)| (all + records, bytes + records.max(0) as u64 * size));
        records < PREFETCH_RECORDS && bytes < PREFETCH_BYTES
    }

    /// Something has changed, so the long polls in flight are not followed by more of the same.
    pub fn finish_long_polls(&mut self, now: Time, brokers: Brokers) {
        self.leaders.iter_mut().for_each(|leader| leader.finish_long_poll(now, self.offline_until, brokers));
    }

    /// How many bytes wait at the leader that has the fewest for this consumer, of those that have any.
    pub fn smallest_answer(&self, now: Time, brokers: Brokers) -> u64 {
        let bytes = |&slot: &usize| {
            let held = &self.assigned[slot];
            let records = (brokers.visible_end(held.id, now) - held.position).clamp(0, held.fetch_limit);
            records as u64 * brokers.record_size(held.id)
        };
        let answers = self.leaders.iter().map(|leader| leader.order.iter().map(bytes).sum());
        answers.filter(|&bytes| bytes > 0).min().unwrap_or(0)
    }

    /// When the next fetch comes back.
    pub fn next_fetch(&self) -> Time {
        self.fetches().min().unwrap_or(Time::NEVER)
    }

    /// When the last one does. Closing the fetch sessions waits for that.
    pub fn last_fetch(&self) -> Option<Time> {
        self.fetches().max()
    }

    fn fetches(&self) -> impl Iterator<Item = Time> {
        self.leaders.iter().filter_map(|leader| leader.fetch).map(|fetch| fetch.arrives)
    }

    /// Takes in what has arrived.
    pub fn receive(&mut self, now: Time, brokers: Brokers) {
        let mut spacing = None;
        loop {
            let fetches = self.leaders.iter().enumerate().filter_map(|(index, leader)| Some((index, leader.fetch?)));
            match fetches.min_by_key(|(_, fetch)| fetch.arrives) {
                Some((index, fetch)) if fetch.arrives <= now => {
                    self.receive_fetch(index, fetch.answered, brokers);
                    if brokers.config.policies.fetch.prefetches {
                        let spacing = *spacing.get_or_insert((now - fetch.arrives) / PREFETCHES_PLAYED);
                        let again = (fetch.arrives + spacing).min(now);
                        self.receive_positions(again, brokers);
                        self.send(again, brokers);
                        if self.lacks_positions() {
                            self.finish_long_polls(again, brokers);
                        }
                    }
                }
                _ => break,
            }
        }
        self.receive_positions(now, brokers);
        self.limit_turn();
    }

    /// Sends what is more than a turn's worth of the first fetch to the back of the buffer.
    #[inline]
    fn limit_turn(&mut self) {
        if !self.interleaves || self.buffer.len() < 2 || self.first_fetch_records() < 2 {
            return;
        }
        let buffered: i64 = self.assigned.iter().map(|held| held.fetched - held.position).sum();
        let (whole, held) = (self.buffer[0], &self.assigned[self.buffer[0].slot]);
        let to = held.position + (buffered / TURNS_PLAYED).max(1);
        if to < whole.to {
            self.buffer[0].to = to;
            // A later fetch of the partition starts at its position, and so has the rest.
            if whole.to == held.fetched {
                self.leaders[held.leader].buffered += 1;
                self.buffer.push_back(whole);
            }
        }
    }

    fn receive_fetch(&mut self, index: usize, answered: Time, brokers: Brokers) {
        let leader = &mut self.leaders[index];
        let (mut room, first) = (brokers.config.fetch_max_bytes, self.buffer.len());
        (leader.fetch, leader.is_idle) = (None, leader.asked.is_empty());
        for &slot in &leader.asked {
            let held = &mut self.assigned[slot];
            if held.is_known_empty(answered) {
                self.cut_short.take_if(|(partition, _)| *partition == held.id);
                continue;
            }
            if held.fetched < brokers.logs.start(held.id, answered) {
                if held.position < held.fetched {
                    continue;
                }
                // OFFSET_OUT_OF_RANGE: retention has deleted what comes next. The reset takes no time here, or
                // deletion, which is far more frequent than a broker's, could overtake it again and again.
                self.resets.push(held.reset(answered, brokers));
                if held.withheld {
                    continue;
                }
            }
            let (log_end, size) = (brokers.visible_end(held.id, answered), brokers.record_size(held.id));
            let mut records = (log_end - held.fetched).min(held.fetch_limit);
            if records > 0 && records as u64 * size > room {
                // A broker always gives the first record, however large.
                records = ((room / size) as i64).max(i64::from(self.buffer.len() == first));
            }
            if records > 0 {
                room = room.saturating_sub(records as u64 * size);
                held.fetched += records;
                self.buffer.push_back(CompletedFetch { slot, to: held.fetched, log_end });
            }
            if self.cut_short.is_none_or(|(partition, _)| partition == held.id) {
                self.cut_short = (held.fetched < log_end).then_some((held.id, held.fetched));
            }
        }
        leader.buffered += self.buffer.len() - first;
        if self.buffer.len() - first < leader.order.len() {
            let mut served = self.buffer.range(first..).map(|fetch| fetch.slot).peekable();
            leader.order.retain(|&slot| served.next_if_eq(&slot).is_none());
            leader.order.extend(self.buffer.range(first..).map(|fetch| fetch.slot));
        }
    }

    pub fn has_records(&self) -> bool {
        !self.buffer.is_empty()
    }

    /// Whether the first record of a newly assigned partition has yet to be fetched.
    pub fn awaits_fresh(&self) -> bool {
        let has_record = |&id: &PartitionId| {
            self.slot(id).is_some_and(|slot| self.assigned[slot].fetched > self.assigned[slot].position)
        };
        self.fresh.as_ref().is_some_and(|fresh| !fresh.iter().any(has_record))
    }

    /// The records in the buffer, up to the first of a newly assigned partition.
    pub fn records_before_fresh(&self) -> i64 {
        let Some(fresh) = &self.fresh else {
            return self.assigned.iter().map(|held| held.fetched - held.position).sum();
        };
        let mut records = vec![0; self.assigned.len()];
        for fetch in self.buffer.iter().take_while(|fetch| fresh.binary_search(&self.assigned[fetch.slot].id).is_err())
        {
            records[fetch.slot] = fetch.to - self.assigned[fetch.slot].position;
        }
        records.iter().sum()
    }

    /// Whether one poll for `most` records would empty the buffer.
    pub fn drains_with(&self, most: i64) -> bool {
        self.buffer.len() as i64 <= most
            && self.buffer.iter().map(|fetch| fetch.to - self.assigned[fetch.slot].position).sum::<i64>() <= most
    }

    pub fn first_fetch_records(&self) -> i64 {
        self.buffer.front().map_or(0, |fetch| fetch.to - self.assigned[fetch.slot].position)
    }

    /// Whether a whole completed fetch waits behind the one that is being drained.
    pub fn has_queued_fetches(&self, mid_fetch: bool) -> bool {
        self.buffer.len() > usize::from(mid_fetch)
    }

    /// Hands out up to `most` records. Returns whether any is the first from a newly assigned partition, and
    /// whether a completed fetch is left half drained.
    pub fn take(&mut self, mut most: i64, batch: &mut Vec<OffsetRange>) -> (bool, bool) {
        let mut fresh = false;
        while let Some(&CompletedFetch { slot, to, log_end }) = self.buffer.front().filter(|_| most > 0) {
            let held = &mut self.assigned[slot];
            let range =
                OffsetRange { partition: held.id, from: held.position, to: to.min(held.position.saturating_add(most)) };
            batch.push(range);
            (most, held.position) = (most - range.records(), range.to);
            fresh |= self.fresh.take_if(|fresh| fresh.binary_search(&held.id).is_ok()).is_some();
            self.lag_max = self.lag_max.max(log_end - range.to);
            if range.to < to {
                return (fresh, true);
            }
            self.leaders[held.leader].buffered -= 1;
            self.buffer.pop_front();
            self.limit_turn();
        }
        (fresh, false)
    }

    /// Fetches again after [`Fetcher::forget_fetches`], as if each record so far had come in a fetch of its own.
    /// Returns when the last did.
    pub fn resume(&mut self, now: Time, brokers: Brokers) -> Time {
        let mut latest = Time::ZERO;
        for leader in &mut self.leaders {
            let produced =
                |&slot: &usize| brokers.logs.produced_at(self.assigned[slot].id, self.assigned[slot].position - 1);
            leader.order.sort_by_cached_key(produced);
            let since = (leader.order.last().map_or(Time::ZERO, produced) + brokers.latency).clamp(Time::ZERO, now);
            // A busy loop has two batches waiting: the one that was fetched ahead, and what has come since.
            let sent =
                (now - (brokers.latency * 2 - Time(1)).max((now - since) / 2)).max(since).max(self.offline_until);
            leader.send(&mut self.assigned, sent, since.max(self.offline_until), brokers);
            latest = latest.max(since);
        }
        latest
    }

    /// Forgets all that was fetched or asked for.
    pub fn forget_fetches(&mut self) {
        self.buffer.clear();
        self.cut_short = None;
        self.assigned.iter_mut().for_each(|held| held.fetched = held.position);
        self.leaders.iter_mut().for_each(|leader| (leader.fetch, leader.buffered) = (None, 0));
    }

    /// No packet passes until then. An answer that is on its way comes afterwards, unless its request times out.
    pub fn disconnect(&mut self, now: Time, until: Time, brokers: Brokers) {
        self.finish_long_polls(now, brokers);
        self.offline_until = self.offline_until.max(until);
        self.leaders.iter_mut().for_each(|leader| leader.disconnect(now, until, brokers));
    }

    /// After a long pause the client times its requests out before it reads their answers, and has to reconnect.
    pub fn time_out(&mut self, now: Time, config: &ConsumerConfig) {
        for leader in self.leaders.iter_mut().filter(|_| config.policies.fetch.times_out_in_pause) {
            if leader.fetch.take_if(|fetch| fetch.sent + config.request_timeout < now).is_some() {
                self.offline_until = self.offline_until.max(now + config.retry_backoff);
            }
        }
    }

    fn drop_buffered(&mut self, assigned: &[AssignedPartition], dropped: impl Fn(usize) -> bool) {
        self.buffer.retain(|fetch| {
            let is_dropped = dropped(fetch.slot);
            self.leaders[assigned[fetch.slot].leader].buffered -= usize::from(is_dropped);
            !is_dropped
        });
    }
}

/// Whether the client fetches from threads of its own, and pauses them for each callback.
fn pauses_its_threads(config: &ConsumerConfig) -> bool {
    config.policies.fetch.prefetches && config.policies.fetch.pending_callback_pauses_all
}

fn slot_in(assigned: &[AssignedPartition], partition: PartitionId) -> Option<usize> {
    assigned.binary_search_by_key(&partition, |held| held.id).ok()
}

/// A partition's place in a Java `HashMap` of `size` entries, if its topic's name has this hash.
fn hash_order(topic_hash: u32, number: u32, size: usize) -> u32 {
    let hash = number.wrapping_add(31).wrapping_mul(31).wrapping_add(topic_hash);
    (hash ^ (hash >> 16)) & ((size as u32 * 4).div_ceil(3).next_power_of_two() - 1)
}
