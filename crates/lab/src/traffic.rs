//! A scenario's topics on the real cluster: their names, their offsets, and the scripts that their producers follow.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::iter;
use std::path::{Path, PathBuf};

use scenario::{Action, FailingRecords, Leadership, Start};
use serde::Serialize;
use trace::{Logs, Offset, PartitionId, Time, TopicId, TopicPlan};

use crate::run::Run;

/// A broker deletes whole segments now and then. The lab deletes by offset, this often.
const RETENTION_CHECK: Time = Time::from_ms(250);
/// Above this many records a second the producer batches, as real ones do, or each record would cost a fetch.
const BATCHED_RATE: f64 = 500.0;
pub const LINGER_MS: u32 = 10;
/// Room for a poison record's cost.
const SMALLEST_RECORD: u64 = 8;
/// What a record that fails carries in place of a cost.
const FAILS: Time = Time(-1);

/// Runs with the same traffic read the same topics.
pub struct Traffic {
    pub logs: Logs,
    /// How long after the cluster's origin this traffic's t = 0 comes.
    pub stagger: Time,
    prefix: String,
    partitions: Vec<Numbering>,
}

/// How a partition's real offsets differ from the scenario's.
#[derive(Default)]
struct Numbering {
    /// The scenario's offset of the first real record.
    first: Offset,
    /// The real offsets that transaction markers take.
    markers: Vec<i64>,
}

/// A topic as `Cluster.java` takes it.
#[derive(Serialize)]
pub struct Topic {
    pub name: String,
    /// How many it has at first. With none, its script creates it.
    pub partitions: u32,
    /// The brokers of each partition that it will ever have, the leader first.
    pub replicas: Vec<Vec<u32>>,
    pub size: u64,
    pub transactional: bool,
    pub linger_ms: u32,
    pub script: PathBuf,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Grow { from: u32, to: u32 },
    Record(PartitionId, Offset),
    Commit,
    Delete,
}

impl Traffic {
    /// Writes the producers' scripts. They start `lead_time` before t = 0, with traffic or a cold start's backlog.
    pub fn write(
        run: &Run,
        prefix: String,
        lead_time: Time,
        stagger: Time,
        folder: &Path,
    ) -> io::Result<(Self, Vec<Topic>)> {
        let logs = run.scenario.logs(run.seed);
        let cold = run.scenario.start == Start::Cold;
        let first = |partition| if cold { 0 } else { logs.end(partition, -lead_time) };
        let partitions = logs.partitions().map(|id| Numbering { first: first(id), markers: Vec::new() }).collect();
        let mut traffic = Self { logs, stagger, prefix, partitions };
        let mut topics = Vec::new();
        // Followers cost time, and matter only if a broker goes away.
        let (brokers, copies) = (&run.scenario.broker, if run.restarts().is_empty() { 1 } else { usize::MAX });
        let replicas = |partition| Leadership::replicas(brokers.leader_of(partition), brokers).take(copies).collect();
        for topic in traffic.logs.topics() {
            let (name, plan) = (traffic.name(topic), traffic.logs.plan(topic).clone());
            let (script, partitions) = (folder.join(format!("{name}.script")), plan.widths[0].1);
            let (size, transactional) = (plan.record_size.max(SMALLEST_RECORD), plan.transaction_interval.is_some());
            let mut file = BufWriter::new(File::create(&script)?);
            traffic.write_script(run, topic, lead_time, &mut file)?;
            file.flush()?;
            let linger_ms = if peak_rate(&plan) > BATCHED_RATE { LINGER_MS } else { 0 };
            let replicas = traffic.logs.partitions_of(topic, Time::NEVER).map(replicas).collect();
            topics.push(Topic { name, partitions, replicas, size, transactional, linger_ms, script });
        }
        Ok((traffic, topics))
    }

    pub fn name(&self, topic: TopicId) -> String {
        format!("{}{}", self.prefix, self.logs.plan(topic).name)
    }

    pub fn topic(&self, name: &str) -> Option<TopicId> {
        let name = name.strip_prefix(&self.prefix)?;
        self.logs.topics().find(|&topic| self.logs.plan(topic).name == name)
    }

    /// Reads a partition that is written as `topic:number`.
    pub fn partition(&self, written: &str) -> Option<PartitionId> {
        let (topic, number) = written.split_once(':')?;
        Some(self.logs.partition(self.topic(topic)?, number.parse().ok()?))
    }

    /// The scenario's offset for a real one.
    pub fn offset(&self, partition: PartitionId, real: i64) -> Offset {
        let Numbering { first, markers } = &self.partitions[partition.index()];
        first + real - markers.partition_point(|&marker| marker < real) as i64
    }

    /// The real offsets of the records that fail, up to that moment, by `topic:number`.
    pub fn failing_offsets(&self, records: FailingRecords, until: Time) -> BTreeMap<String, Vec<i64>> {
        let of_partition = |partition: PartitionId| {
            let Numbering { first, markers } = &self.partitions[partition.index()];
            let (end, mut passed) = (self.logs.end(partition, until), 0);
            let all =
                iter::successors(Some(records.next(partition, 0)), |last| Some(records.next(partition, last + 1)));
            let real = all.take_while(|&offset| offset < end).map(|offset| {
                while markers.get(passed).is_some_and(|&marker| marker <= offset - first + passed as i64) {
                    passed += 1;
                }
                offset - first + passed as i64
            });
            (format!("{}:{}", self.name(self.logs.topic_of(partition)), self.logs.number_of(partition)), real.collect())
        };
        self.logs.partitions().map(of_partition).collect()
    }

    fn steps(&self, run: &Run, topic: TopicId, lead_time: Time) -> Vec<(Time, Step)> {
        let (logs, plan, end) = (&self.logs, self.logs.plan(topic), run.scenario.duration);
        let mut steps: Vec<_> =
            plan.widths.windows(2).map(|pair| (pair[1].0, Step::Grow { from: pair[0].1, to: pair[1].1 })).collect();
        let backlog_at = if run.scenario.start == Start::Cold { -lead_time } else { Time::ZERO };
        for partition in logs.partitions_of(topic, end) {
            steps.extend((self.partitions[partition.index()].first..logs.end(partition, end)).map(|offset| {
                let waiting = (0..logs.backlog(partition)).contains(&offset);
                (
                    if waiting { backlog_at } else { logs.produced_at(partition, offset) },
                    Step::Record(partition, offset),
                )
            }));
        }
        let ticks = |every: Time| (-lead_time.0 / every.0..=end.0 / every.0).map(move |tick| every * tick);
        steps.extend(plan.transaction_interval.into_iter().flat_map(ticks).map(|at| (at, Step::Commit)));
        let checks = plan.retention.into_iter().flat_map(|_| ticks(RETENTION_CHECK));
        steps.extend(checks.filter(|&at| at > Time::ZERO).map(|at| (at, Step::Delete)));
        steps.sort();
        steps
    }

    fn write_script(&mut self, run: &Run, topic: TopicId, lead_time: Time, file: &mut impl Write) -> io::Result<()> {
        let poison = |occurrence| match *run.action(occurrence) {
            Action::Poison { topic, partition, cost } => {
                let partition = self.logs.partition(topic, partition);
                Some(((partition, self.logs.end(partition, occurrence.at)), cost.unwrap_or(FAILS)))
            }
            _ => None,
        };
        let poisons: BTreeMap<_, _> = run.timetable.iter().filter_map(poison).collect();
        // The real offset of each record so far, and whether a transaction is open on the partition.
        let mut written = BTreeMap::<PartitionId, (Vec<i64>, bool)>::new();
        for (at, step) in self.steps(run, topic, lead_time) {
            let due = (at + self.stagger).0;
            match step {
                Step::Grow { from: 0, to } => writeln!(file, "{due} create 0 {to}")?,
                Step::Grow { from, to } => writeln!(file, "{due} grow {from} {to}")?,
                Step::Record(partition, offset) => {
                    let (offsets, open) = written.entry(partition).or_default();
                    offsets.push((offsets.len() + self.partitions[partition.index()].markers.len()) as i64);
                    *open = true;
                    let cost = poisons.get(&(partition, offset)).map_or(0, |cost| cost.0);
                    writeln!(file, "{due} record {} {cost}", self.logs.number_of(partition))?;
                }
                Step::Commit => {
                    for (partition, (offsets, open)) in &mut written {
                        if std::mem::take(open) {
                            self.partitions[partition.index()].markers.extend(offsets.last().map(|last| last + 1));
                        }
                    }
                    writeln!(file, "{due} commit 0 0")?;
                }
                Step::Delete => {
                    for (&partition, (offsets, _)) in &written {
                        let first = self.partitions[partition.index()].first;
                        let gone =
                            |at| (self.logs.start(partition, at) - first).clamp(0, offsets.len() as i64) as usize;
                        if gone(at) > gone(at - RETENTION_CHECK) {
                            let number = self.logs.number_of(partition);
                            writeln!(file, "{due} delete {number} {}", offsets[gone(at) - 1] + 1)?;
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

pub fn peak_rate(plan: &TopicPlan) -> f64 {
    plan.rates.iter().map(|&(_, rate)| rate).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use scenario::Scenario;

    use super::*;

    #[test]
    fn real_offsets_lead_back_to_the_scenarios_past_the_lead_and_transaction_markers() {
        let text = r#"
            duration = "2s"
            topics.orders = { partitions = 1, rate = 2, transaction_interval = "1s" }
            consumers.worker.count = 1
            events = [{ at = "1s", action = "poison", target = "orders", partition = 0, cost = "3s" }]
        "#;
        let scenario = &Scenario::parse("small.toml", text).unwrap();
        let run = Run { scenario, index: 0, number: 1, seed: 1, timetable: scenario.timetable(1) };
        let folder = tempfile::tempdir().unwrap();
        let (traffic, topics) =
            Traffic::write(&run, "t1.".into(), Time::from_secs(1), Time::ZERO, folder.path()).unwrap();
        let script = std::fs::read_to_string(&topics[0].script).unwrap();
        let steps: Vec<&str> = script.lines().map(|line| line.split_once(' ').unwrap().1).collect();
        let (record, commit) = ("record 0 0", "commit 0 0");
        assert_eq!(steps, [commit, record, record, commit, record, record, commit, "record 0 3000000", record, commit]);
        let partition = traffic.partition("t1.orders:0").unwrap();
        assert_eq!([0, 1, 3, 4, 6, 7].map(|real| traffic.offset(partition, real)), [-2, -1, 0, 1, 2, 3]);
        let all_fail = scenario::Errors { rate: 1.0, ..Default::default() }.failing_records(1).unwrap();
        assert_eq!(traffic.failing_offsets(all_fail, scenario.duration)["t1.orders:0"], [3, 4, 6, 7]);
    }
}
