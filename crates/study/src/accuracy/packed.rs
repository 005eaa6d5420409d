//! A real trace as a recording stores it: columns of JSON, gzipped, in Base64. A record takes about a byte.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use itertools::izip;
use scenario::Scenario;
use serde::{Deserialize, Serialize};
use trace::{ConsumerId, Event, Offset, PartitionId, RealTrace, Seen, Time};

/// Over twice what the most records that `verify` plays come to.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Columns {
    shape: Shape,
    /// For each entry, `e` for an event, `p` for a processed record or `c` for a commit.
    kinds: String,
    /// For each entry, the milliseconds since the last.
    gaps: Vec<i64>,
    events: Vec<Event>,
    /// For each record or commit: its partition, and how consumer and offset differ from the last of its kind there.
    partitions: Vec<PartitionId>,
    consumers: Vec<i64>,
    offsets: Vec<Offset>,
}

/// What gives a trace's numbers their meaning, and so must not change in the scenario.
#[derive(PartialEq, Serialize, Deserialize)]
struct Shape {
    duration: Time,
    pools: usize,
    topics: usize,
    partitions: usize,
}

impl Shape {
    fn of(scenario: &Scenario, seed: u64) -> Self {
        let (pools, topics) = (scenario.pools.len(), scenario.topics.len());
        Self { duration: scenario.duration, pools, topics, partitions: scenario.logs(seed).partitions().len() }
    }
}

type Last = BTreeMap<(char, PartitionId), (i64, Offset)>;

pub fn pack(trace: &RealTrace, scenario: &Scenario, seed: u64) -> String {
    let (kinds, gaps, events, partitions, consumers, offsets) = Default::default();
    let mut all = Columns { shape: Shape::of(scenario, seed), kinds, gaps, events, partitions, consumers, offsets };
    let (mut now, mut last) = (0, Last::new());
    for (at, seen) in &trace.entries {
        all.gaps.push(at.ms() - std::mem::replace(&mut now, at.ms()));
        let (kind, consumer, partition, offset) = match *seen {
            Seen::Processed(consumer, partition, offset) => ('p', consumer.0.into(), partition, offset),
            Seen::Committed(consumer, partition, offset) => ('c', consumer.0.into(), partition, offset),
            Seen::Event(ref event) => {
                all.kinds.push('e');
                all.events.push(event.clone());
                continue;
            }
        };
        let before = last.insert((kind, partition), (consumer, offset)).unwrap_or_default();
        all.kinds.push(kind);
        all.partitions.push(partition);
        all.consumers.push(consumer - before.0);
        all.offsets.push(offset - before.1);
    }
    let (json, mut zipped) = (serde_json::to_vec(&all).expect("a real trace has no messages"), Vec::new());
    GzEncoder::new(&*json, Compression::best()).read_to_end(&mut zipped).expect("it is all in memory");
    BASE64_STANDARD.encode(zipped)
}

pub fn unpack(text: &str, scenario: &Scenario, seed: u64) -> Result<RealTrace, Box<dyn Error>> {
    let mut json = Vec::new();
    GzDecoder::new(&*BASE64_STANDARD.decode(text)?).take(MOST_BYTES).read_to_end(&mut json)?;
    let all: Columns = serde_json::from_slice(&json)?;
    if all.shape != Shape::of(scenario, seed) {
        return Err("the scenario's duration, pools or partitions have changed since it was recorded".into());
    }
    let started = all.events.iter().filter(|event| matches!(event, Event::Started { .. })).count();
    let (mut gaps, partitions) = (all.gaps.into_iter(), all.shape.partitions);
    let (mut events, mut steps) = (all.events.into_iter(), izip!(all.partitions, all.consumers, all.offsets));
    let (mut now, mut last) = (0, Last::new());
    let entries = all.kinds.chars().map(|kind| {
        now += gaps.next()?;
        let seen = if kind == 'e' {
            Seen::Event(events.next()?)
        } else {
            let (partition, to_consumer, to_offset) = steps.next().filter(|step| step.0.index() < partitions)?;
            let (consumer, offset) = last.entry((kind, partition)).or_default();
            (*consumer, *offset) = (*consumer + to_consumer, *offset + to_offset);
            let seen = if kind == 'p' { Seen::Processed } else { Seen::Committed };
            let consumer = u32::try_from(*consumer).ok().map(ConsumerId).filter(|id| id.index() < started)?;
            seen(consumer, partition, *offset)
        };
        Some((Time::from_ms(now), seen))
    });
    Ok(RealTrace {
        duration: scenario.duration,
        entries: entries.collect::<Option<_>>().ok_or("its columns do not fit together")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_comes_back_as_it_was_and_only_for_its_scenario() {
        let scenario = |partitions: u32| {
            let text = format!("topics.orders = {{ partitions = {partitions}, rate = 1 }}\nconsumers.worker.count = 2");
            Scenario::parse("small.toml", &format!("duration = \"9s\"\n{text}")).unwrap()
        };
        let (first, second, partition) = (ConsumerId(0), ConsumerId(1), PartitionId(2));
        let pace = Box::new(scenario(3).pools[0].pace(&scenario(3).pools[0].config, &scenario(3)));
        let started = |consumer| {
            Seen::Event(Event::Started { consumer, name: "a".into(), pool: trace::PoolId(0), pace: pace.clone() })
        };
        let entries = [
            (-1, started(first)),
            (-1, started(second)),
            (-1, Seen::Committed(second, partition, -4)),
            (0, Seen::Processed(second, partition, 0)),
            (7, Seen::Event(Event::Closing { consumer: second })),
            (7, Seen::Processed(first, partition, -4)),
            (8_999, Seen::Committed(first, PartitionId(0), 12)),
        ];
        let entries = entries.map(|(ms, seen)| (Time::from_ms(ms), seen)).into();
        let trace = RealTrace { duration: Time::from_secs(9), entries };
        let packed = pack(&trace, &scenario(3), 1);
        assert_eq!(unpack(&packed, &scenario(3), 1).unwrap(), trace);
        assert!(unpack(&packed, &scenario(2), 1).unwrap_err().to_string().contains("have changed"));
        assert!(unpack(&packed[..packed.len() - 8], &scenario(3), 1).is_err());
    }
}
