//! Fetches and their buffer, after the Java client's `AbstractFetch` and `FetchCollector`.
//!
//! A log's end is a function of time, so a fetch is worked out when it is sent and needs no event of its own.

mod brokers;
mod positions;

use std::collections::VecDeque;

use trace::{BrokerConfig, ConsumerConfig, Logs, Offset, OffsetRange, PartitionId, Time};

pub use self::brokers::Brokers;
use self::brokers::arrivals;

/// librdkafka's `queued.min.messages` and `queued.max.messages.kbytes`.
const PREFETCH_RECORDS: i64 = 100_000;
const PREFETCH_BYTES: u64 = 64 << 20;
/// The fetches that went on between two polls are played as this many, which keeps their records nearly in order.
const PREFETCHES_PLAYED: i64 = 64;

#[derive(Debug, Default)]
pub struct Fetcher {
    /// In order of partition.
    pub held: Vec<Held>,
    leaders: Vec<Leader>,
    /// First in, first out. A poll empties one chunk before the next.
    buffer: VecDeque<Chunk>,
    /// How many partitions have no valid position.
    unready: usize,
    /// No request gets through before this time.
    pub offline_until: Time,
    pub lag_max: i64,
    /// The partitions that were last added, until one of them gives a record.
    pub fresh: Option<Vec<PartitionId>>,
    /// Positions that `auto.offset.reset` has set and nobody has been told of. None is a reset that it refuses.
    pub resets: Vec<(PartitionId, Option<Offset>)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub id: PartitionId,
    /// The next offset to hand to the application.
    pub position: Offset,
    /// Where the next fetch starts: after what is buffered.
    fetched: Offset,
    state: Seek,
    /// It is about to be revoked, or the application has paused it.
    pub withheld: bool,
    /// The most records that one fetch brings.
    pub chunk: i64,
    pub leader: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Seek {
    Unknown,
    /// The committed offset has to be checked with the partition's leader.
    Unvalidated,
    /// The leader's answer, to that or to a reset, comes at this time.
    Asking {
        until: Time,
        reset: bool,
    },
    Ready,
}

/// A broker that leads some of the held partitions. It has at most one fetch in flight.
#[derive(Debug)]
struct Leader {
    broker: u32,
    /// Indexes into `held`. Partitions that gave data move to the back, so a backlog is served in rotation.
    order: Vec<usize>,
    fetch: Option<Fetch>,
    /// The partitions in that fetch.
    asked: Vec<usize>,
    chunks: usize,
}

/// A fetch, with the empty long polls that came before it.
#[derive(Clone, Copy, Debug)]
struct Fetch {
    /// When the first of them was sent.
    sent: Time,
    answered: Time,
    arrives: Time,
}

#[derive(Clone, Copy, Debug)]
struct Chunk {
    slot: usize,
    to: Offset,
    log_end: Offset,
}

impl Held {
    /// With nothing buffered.
    pub fn move_to(&mut self, offset: Offset) {
        (self.position, self.fetched) = (offset, offset);
    }

    pub fn is_fetchable(&self) -> bool {
        self.state == Seek::Ready && !self.withheld
    }

    pub fn has_position(&self) -> bool {
        !matches!(self.state, Seek::Unknown | Seek::Asking { reset: true, .. })
    }
}

impl Fetcher {
    pub fn slot(&self, partition: PartitionId) -> Option<usize> {
        self.held.binary_search_by_key(&partition, |held| held.id).ok()
    }

    /// Whether assigning these would change nothing.
    pub fn has_exactly(&self, partitions: &[PartitionId]) -> bool {
        self.held.len() == partitions.len()
            && self.held.iter().zip(partitions).all(|(held, &id)| held.id == id && !held.withheld)
    }

    /// Kept partitions keep their positions and their buffered records. `hash` stands for that of a topic's name.
    pub fn assign(&mut self, partitions: &[PartitionId], cluster: &BrokerConfig, hash: u32, brokers: Brokers) {
        let moved: Vec<Option<usize>> = self.held.iter().map(|held| partitions.binary_search(&held.id).ok()).collect();
        self.drop_chunks(|slot| moved[slot].is_none());
        self.buffer.iter_mut().for_each(|chunk| chunk.slot = moved[chunk.slot].unwrap_or_default());
        for slots in self.leaders.iter_mut().flat_map(|leader| [&mut leader.order, &mut leader.asked]) {
            slots.retain_mut(|slot| moved[*slot].map(|new| *slot = new).is_some());
        }
        let mut added = Vec::new();
        let held = partitions.iter().enumerate().map(|(slot, &id)| match self.slot(id) {
            Some(kept) => Held { withheld: false, ..self.held[kept] },
            None => {
                added.push(slot);
                let chunk = (brokers.config.max_partition_fetch_bytes / brokers.record_size(id)).max(1) as i64;
                Held { id, position: 0, fetched: 0, state: Seek::Unknown, withheld: false, chunk, leader: 0 }
            }
        });
        self.held = held.collect();
        if !added.is_empty() {
            self.fresh = Some(added.iter().map(|&slot| partitions[slot]).collect());
        }
        added.sort_by_key(|&slot| {
            let (topic, number) = (brokers.logs.topic_of(partitions[slot]), brokers.logs.number_of(partitions[slot]));
            hash_order(hash.wrapping_mul(2 * topic.0 + 1), number, partitions.len())
        });
        for slot in added {
            let broker = cluster.leader_of(partitions[slot]);
            let leader = self.leaders.iter().position(|leader| leader.broker == broker).unwrap_or_else(|| {
                self.leaders.push(Leader { broker, order: Vec::new(), fetch: None, asked: Vec::new(), chunks: 0 });
                self.leaders.len() - 1
            });
            self.held[slot].leader = leader;
            self.leaders[leader].order.push(slot);
        }
        self.unready = self.held.iter().filter(|held| held.state != Seek::Ready).count();
    }

    /// Their buffered records are dropped, to be fetched again by whoever has them next.
    pub fn withhold(&mut self, partitions: &[PartitionId]) {
        for &partition in partitions {
            if let Some(slot) = self.slot(partition) {
                let held = &mut self.held[slot];
                (held.withheld, held.fetched) = (true, held.position);
            }
        }
        let held = std::mem::take(&mut self.held);
        self.drop_chunks(|slot| held[slot].withheld);
        self.leaders.iter_mut().for_each(|leader| leader.asked.retain(|&slot| !held[slot].withheld));
        self.held = held;
    }

    /// The records that were last handed out go back, as if they had not been.
    pub fn rewind(&mut self, range: OffsetRange) {
        let Some(slot) = self.slot(range.partition) else { return };
        let held = &mut self.held[slot];
        if held.withheld {
            return held.move_to(held.position.min(range.from));
        }
        held.position = range.from;
        self.leaders[held.leader].chunks += 1;
        self.buffer.push_front(Chunk { slot, to: range.to, log_end: range.to });
    }

    /// Sends a fetch to each leader that has none in flight and nothing buffered. If the consumer has been
    /// `waiting_since` some time, its empty long polls have followed one another from then.
    pub fn send(&mut self, now: Time, waiting_since: Time, brokers: Brokers) {
        let (prefetch, sent) =
            (brokers.config.behaviour.prefetches && self.has_room(brokers), now.max(self.offline_until));
        let held = &self.held;
        for leader in
            self.leaders.iter_mut().filter(|leader| leader.fetch.is_none() && (prefetch || leader.chunks == 0))
        {
            leader.asked.clear();
            leader.asked.extend(leader.order.iter().filter(|&&slot| held[slot].is_fetchable()));
            if leader.asked.is_empty() || sent >= Time::NEVER {
                continue;
            }
            let (first, enough) =
                arrivals(leader.asked.iter().map(|&slot| &held[slot]), sent + brokers.latency, brokers);
            let sent = if sent > now { sent } else { waiting_since };
            let answered = if enough <= first { enough } else { enough.min(brokers.long_poll_end(sent, first)) };
            leader.fetch = Some(Fetch { sent, answered, arrives: (answered + brokers.latency).min(Time::NEVER) });
        }
    }

    fn has_room(&self, brokers: Brokers) -> bool {
        let queued = self.held.iter().map(|held| (held.fetched - held.position, brokers.record_size(held.id)));
        let (records, bytes) =
            queued.fold((0, 0), |(all, bytes), (records, size)| (all + records, bytes + records.max(0) as u64 * size));
        records < PREFETCH_RECORDS && bytes < PREFETCH_BYTES
    }

    /// Something has changed, so the long polls in flight are not followed by more of the same.
    pub fn finish_long_polls(&mut self, now: Time, brokers: Brokers) {
        for fetch in
            self.leaders.iter_mut().filter_map(|leader| leader.fetch.as_mut()).filter(|fetch| fetch.answered > now)
        {
            let end = brokers.long_poll_end(fetch.sent, now);
            fetch.sent = end - brokers.longest_wait() - brokers.latency;
            fetch.answered = fetch.answered.min(end);
            fetch.arrives = fetch.answered.max(self.offline_until) + brokers.latency;
        }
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
        if self.is_seeking() {
            self.receive_positions(now, brokers);
        }
        let mut spacing = None;
        loop {
            let fetches = self.leaders.iter().enumerate().filter_map(|(index, leader)| Some((index, leader.fetch?)));
            match fetches.min_by_key(|(_, fetch)| fetch.arrives) {
                Some((index, fetch)) if fetch.arrives <= now => {
                    self.receive_fetch(index, fetch.answered, brokers);
                    if brokers.config.behaviour.prefetches {
                        let spacing = *spacing.get_or_insert((now - fetch.arrives) / PREFETCHES_PLAYED);
                        let again = (fetch.arrives + spacing).min(now);
                        self.send(again, again, brokers);
                    }
                }
                _ => break,
            }
        }
    }

    fn receive_fetch(&mut self, index: usize, answered: Time, brokers: Brokers) {
        let leader = &mut self.leaders[index];
        let (mut room, first) = (brokers.config.fetch_max_bytes, self.buffer.len());
        leader.fetch = None;
        for &slot in &leader.asked {
            let held = &mut self.held[slot];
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
            let mut records = (log_end - held.fetched).min(held.chunk);
            if records > 0 && records as u64 * size > room {
                // A broker always gives the first record, however large.
                records = ((room / size) as i64).max(i64::from(self.buffer.len() == first));
            }
            if records > 0 {
                room = room.saturating_sub(records as u64 * size);
                held.fetched += records;
                self.buffer.push_back(Chunk { slot, to: held.fetched, log_end });
            }
        }
        leader.chunks += self.buffer.len() - first;
        if self.buffer.len() - first < leader.order.len() {
            let mut served = self.buffer.range(first..).map(|chunk| chunk.slot).peekable();
            leader.order.retain(|&slot| served.next_if_eq(&slot).is_none());
            leader.order.extend(self.buffer.range(first..).map(|chunk| chunk.slot));
        }
    }

    pub fn has_records(&self) -> bool {
        !self.buffer.is_empty()
    }

    pub fn first_chunk(&self) -> i64 {
        self.buffer.front().map_or(0, |chunk| chunk.to - self.held[chunk.slot].position)
    }

    /// Whether a whole chunk waits behind the one that is being drained.
    pub fn has_queued_fetches(&self, mid_chunk: bool) -> bool {
        self.buffer.len() > usize::from(mid_chunk)
    }

    /// Hands out up to `most` records. Returns whether any is the first from a newly assigned partition, and
    /// whether a chunk is left half drained.
    pub fn take(&mut self, mut most: i64, batch: &mut Vec<OffsetRange>) -> (bool, bool) {
        let mut fresh = false;
        while let Some(&Chunk { slot, to, log_end }) = self.buffer.front().filter(|_| most > 0) {
            let held = &mut self.held[slot];
            let range =
                OffsetRange { partition: held.id, from: held.position, to: to.min(held.position.saturating_add(most)) };
            batch.push(range);
            (most, held.position) = (most - range.records(), range.to);
            fresh |= self.fresh.take_if(|fresh| fresh.binary_search(&held.id).is_ok()).is_some();
            self.lag_max = self.lag_max.max(log_end - range.to);
            if range.to < to {
                return (fresh, true);
            }
            self.leaders[held.leader].chunks -= 1;
            self.buffer.pop_front();
        }
        (fresh, false)
    }

    /// The rotation that fetches of one record at a time leave behind.
    pub fn order_by_last_record(&mut self, logs: &Logs) {
        let produced = |slot: usize| logs.produced_micros(self.held[slot].id, self.held[slot].position - 1) as i64;
        self.leaders.iter_mut().for_each(|leader| leader.order.sort_by_key(|&slot| produced(slot)));
    }

    /// Forgets all that was fetched or asked for.
    pub fn forget_fetches(&mut self) {
        self.buffer.clear();
        self.held.iter_mut().for_each(|held| held.fetched = held.position);
        self.leaders.iter_mut().for_each(|leader| (leader.fetch, leader.chunks) = (None, 0));
    }

    /// No packet passes until then. An answer that is on its way comes afterwards, unless its request times out.
    pub fn cut_off(&mut self, now: Time, until: Time, brokers: Brokers) {
        self.finish_long_polls(now, brokers);
        self.offline_until = self.offline_until.max(until);
        for fetch in
            self.leaders.iter_mut().filter_map(|leader| leader.fetch.as_mut()).filter(|fetch| fetch.arrives > now)
        {
            if fetch.sent + brokers.config.request_timeout < until {
                (fetch.sent, fetch.answered) = (until, until + brokers.latency);
            }
            fetch.arrives = fetch.answered.max(until) + brokers.latency;
        }
    }

    /// After a long pause the client times its requests out before it reads their answers, and has to reconnect.
    pub fn time_out(&mut self, now: Time, config: &ConsumerConfig) {
        for leader in &mut self.leaders {
            if leader.fetch.take_if(|fetch| fetch.sent + config.request_timeout < now).is_some() {
                self.offline_until = self.offline_until.max(now + config.retry_backoff);
            }
        }
    }

    fn drop_chunks(&mut self, dropped: impl Fn(usize) -> bool) {
        self.buffer.retain(|chunk| !dropped(chunk.slot));
        for leader in self.leaders.iter_mut().filter(|leader| leader.chunks > 0) {
            let mut slots = leader.order.clone();
            slots.sort_unstable();
            leader.chunks = self.buffer.iter().filter(|chunk| slots.binary_search(&chunk.slot).is_ok()).count();
        }
    }
}

/// A partition's place in a Java `HashMap` of `size` entries, if its topic's name has this hash.
fn hash_order(topic_hash: u32, number: u32, size: usize) -> u32 {
    let hash = number.wrapping_add(31).wrapping_mul(31).wrapping_add(topic_hash);
    (hash ^ (hash >> 16)) % (size as u32 * 4).div_ceil(3).next_power_of_two()
}
