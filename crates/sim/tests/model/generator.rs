//! Draws whole scenarios from a seed: protocol, client, settings, pools, faults and rollouts.

use std::fmt::Write;

use rand::RngExt;
use rayon::prelude::*;
use trace::{Purpose, Stream, stream};

/// Faults begin before this many seconds and last at most as long again.
const FAULTS_BEGIN_BY: u32 = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Anything that a user can write, with time enough to settle afterwards.
    Wild,
    /// Constant costs and a short run, so that every poll can be played for comparison.
    Plain,
    /// As `Wild`, but the group may lack the capacity: large records, slow handlers, hot partitions and autoscalers.
    /// It may end at any time, in the middle of an incident too.
    Strained,
}

struct Writer {
    chance: Stream,
    text: String,
    style: Style,
}

pub fn scenario(seed: u64, style: Style) -> String {
    let mut writer = Writer { chance: stream(seed, Purpose::Repeat, u32::MAX), text: String::new(), style };
    writer.scenario();
    writer.text
}

/// Runs `check` on the seeds that `SCENARIOS=FROM..TO` names, or else on the first `quick`, and lists the failures.
pub fn on_seeds(quick: u64, check: impl Fn(u64) -> Result<(), String> + Sync) {
    let named = std::env::var("SCENARIOS").ok().and_then(|range| {
        let (from, to) = range.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    let seeds = named.unwrap_or(0..quick);
    let failed = |seed| Some(format!("SCENARIOS={seed}..{}: {}", seed + 1, check(seed).err()?));
    let failures: Vec<String> = seeds.clone().into_par_iter().filter_map(failed).collect();
    let shown = |failure: &String| {
        failure.lines().take(if seeds.end - seeds.start == 1 { usize::MAX } else { 1 }).collect::<Vec<_>>().join("\n")
    };
    assert!(
        failures.is_empty(),
        "{} failed:\n{}",
        failures.len(),
        failures.iter().take(40).map(shown).collect::<Vec<_>>().join("\n")
    );
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.chance.random_range(0..choices.len())]
    }

    fn one_in(&mut self, n: u32) -> bool {
        self.chance.random_ratio(1, n)
    }

    fn wild_one_in(&mut self, n: u32) -> bool {
        self.style != Style::Plain && self.one_in(n)
    }

    /// Draws nothing in the other styles, whose seeds keep their scenarios.
    fn strain(&mut self, one_in: u32, key: &str, values: &[&str]) {
        if self.style == Style::Strained {
            self.sometimes(one_in, key, values);
        }
    }

    fn up_to(&mut self, most: u32) -> u32 {
        self.chance.random_range(1..=most)
    }

    fn line(&mut self, line: impl std::fmt::Display) {
        writeln!(self.text, "{line}").expect("a string takes anything");
    }

    fn sometimes(&mut self, one_in: u32, key: &str, values: &[&str]) {
        if self.one_in(one_in) {
            let value = self.pick(values);
            self.line(format_args!("{key} = {value}"));
        }
    }

    fn millis(&mut self, key: &str, most_seconds: u32) {
        let millis = self.up_to(most_seconds * 1000);
        self.line(format_args!("{key} = \"{millis}ms\""));
    }

    fn scenario(&mut self) {
        let duration = match self.style {
            Style::Wild => "6m",
            Style::Plain => "80s",
            Style::Strained => self.pick(&["45s", "90s", "3m"]),
        };
        self.line(format_args!("duration = \"{duration}\""));
        self.sometimes(5, "start", &["\"cold\""]);
        // Unless it is strained, one member alone has the capacity for all the traffic.
        let (rate, cost) = match self.style {
            Style::Wild => self.pick(&[(0, 1000), (1, 50_000), (4, 20_000), (30, 2000), (1000, 100), (4000, 2)]),
            Style::Plain => self.pick(&[(5, 20_000), (30, 2000), (200, 500), (1000, 100)]),
            Style::Strained => {
                self.pick(&[(2, 400_000), (10, 150_000), (40, 30_000), (60, 5000), (300, 1000), (900, 100)])
            }
        };
        let topics: Vec<u32> = (0..self.up_to(2)).map(|_| self.up_to(12)).collect();
        for (index, &partitions) in topics.iter().enumerate() {
            self.topic(index, partitions, rate);
        }
        self.line(
            "[broker]\n\"group.consumer.min.session.timeout.ms\" = 6000\n\"group.consumer.session.timeout.ms\" = 12000",
        );
        self.sometimes(2, "count", &["1", "5"]);
        if self.wild_one_in(6) {
            self.line("[network]\nlatency = { min = \"100us\", max = \"4ms\" }");
        } else {
            self.strain(8, "[network]\nlatency", &["\"10ms\"", "\"40ms\""]);
        }
        let (client, assignor) = self.client();
        let mut pools = vec![self.pool(0, client, assignor, cost, topics.len())];
        if self.one_in(4) {
            // A second pool may speak the other protocol, which makes a migration.
            let other = if client == "java" && self.one_in(2) {
                self.pick(&["uniform", "cooperative-sticky"])
            } else {
                assignor
            };
            let other = if other == "cooperative-sticky" && !assignor.contains("uniform") { assignor } else { other };
            pools.push(self.pool(1, client, other, cost, topics.len()));
        }
        for _ in 0..self.up_to(if self.style == Style::Wild { 6 } else { 3 }) {
            self.event(&pools, &topics, rate);
        }
    }

    fn topic(&mut self, index: usize, partitions: u32, rate: u32) {
        self.line(format_args!("[topics.t{index}]\npartitions = {partitions}\nrate = {rate}"));
        self.sometimes(5, "backlog", &[&(rate * 20 + 3).to_string()]);
        self.sometimes(6, "weights", &["[4]", "[0.1]"]);
        match self.style {
            Style::Strained => self.sometimes(4, "record_size", &["\"100B\"", "\"100KB\"", "\"900KB\""]),
            _ => self.sometimes(8, "record_size", &["\"100B\"", if rate > 1000 { "\"2KB\"" } else { "\"10KB\"" }]),
        }
        if self.wild_one_in(10) {
            self.line("retention = \"10s\"");
        }
        if (rate <= 30 || self.style == Style::Strained) && self.wild_one_in(10) {
            self.line("transaction_interval = \"2s\"");
        }
    }

    fn client(&mut self) -> (&'static str, &'static str) {
        let all = [
            "range",
            "roundrobin",
            "sticky",
            "cooperative-sticky",
            "cooperative-sticky",
            "uniform",
            "uniform",
            "server-range",
        ];
        match self.up_to(14) {
            1 => ("spring", self.pick(&all)),
            2 | 3 => ("librdkafka", self.pick(&["range", "cooperative-sticky", "uniform"])),
            4 => ("kafka-python", self.pick(&["range", "cooperative-sticky"])),
            5 => ("franz-go", self.pick(&["range", "cooperative-sticky"])),
            6 => ("sarama", self.pick(&["range", "sticky"])),
            7 => ("kafkajs", "roundrobin"),
            _ => ("java", self.pick(&all)),
        }
    }

    /// Returns its size, and whether it runs on Kubernetes.
    fn pool(&mut self, index: usize, client: &str, assignor: &str, cost: u32, topics: usize) -> (u32, bool) {
        let count = self.up_to(5);
        self.line(format_args!("[consumers.p{index}]\ncount = {count}\nclient = \"{client}\""));
        if (cost <= 100 || self.style == Style::Strained) && self.wild_one_in(4) {
            self.line(format_args!("process_time = {{ p50 = \"{cost}us\", p99 = \"{}us\" }}", cost * 5));
        } else {
            self.line(format_args!("process_time = \"{cost}us\""));
        }
        if index > 0 && topics > 1 {
            self.sometimes(2, "topics", &["[\"t0\"]"]);
        }
        if matches!(client, "java" | "kafka-python") {
            self.sometimes(3, "commit", &["\"sync\"", "\"async\""]);
            self.sometimes(8, "batch_time", &["\"200us\"", "\"1ms\""]);
            if self.wild_one_in(6) {
                self.line("workers = 4\nqueue = 1000");
                self.sometimes(2, "drain_timeout", &["\"2s\""]);
            }
        } else {
            self.strain(6, "batch_time", &["\"5ms\"", "\"20ms\"", "\"300ms\""]);
            self.strain(8, "commit", &["\"sync\""]);
        }
        self.sometimes(4, "on_assign", &["\"300ms\"", "\"1s\""]);
        self.sometimes(4, "on_revoke_per_partition", &["\"50ms\""]);
        self.sometimes(4, "startup_time", &["\"2s\"", "{ min = \"100ms\", max = \"4s\" }"]);
        self.sometimes(6, "shutdown_time", &["\"1s\"", "\"7s\""]);
        self.sometimes(10, "call_timeout", &["\"3s\""]);
        self.sometimes(10, "on_commit_failure", &["\"exit\""]);
        self.config(index, client, assignor);
        let pods = self.wild_one_in(3);
        if pods {
            self.line(format_args!("[consumers.p{index}.kubernetes]"));
            self.sometimes(3, "kind", &["\"statefulset\""]);
            self.sometimes(3, "grace_period", &["\"5s\""]);
            self.sometimes(4, "ready", &["\"3s\""]);
            self.sometimes(5, "consumers_per_pod", &["2"]);
            // franz-go takes all that is buffered, which a probe would cut short again and again.
            let is_spared = client == "franz-go" && self.style == Style::Wild;
            self.sometimes(5, "liveness", &[if is_spared { "\"5m\"" } else { "\"15s\"" }]);
            let autoscaler = format!("[consumers.p{index}.autoscale]\nmin = 1\nmax = 8\nlag_threshold");
            self.strain(5, &autoscaler, &["50", "2000"]);
        }
        (count, pods)
    }

    fn config(&mut self, index: usize, client: &str, assignor: &str) {
        self.line(format_args!("[consumers.p{index}.config]"));
        if let Some(remote) =
            ["uniform", "server-range"].contains(&assignor).then(|| assignor.trim_start_matches("server-"))
        {
            self.line(format_args!("\"group.protocol\" = \"consumer\"\n\"group.remote.assignor\" = \"{remote}\""));
        } else {
            self.line(format_args!(
                "\"partition.assignment.strategy\" = \"{assignor}\"\n\"session.timeout.ms\" = 12000"
            ));
            self.sometimes(3, "\"heartbeat.interval.ms\"", &["700", "2000"]);
        }
        self.line("\"max.poll.interval.ms\" = 20000\n\"metadata.max.age.ms\" = 9000");
        if client != "kafkajs" {
            self.sometimes(4, "\"group.instance.id\"", &["\"{member}\""]);
        }
        if matches!(client, "java" | "spring" | "kafka-python") {
            self.line("\"max.poll.records\" = 100");
            self.sometimes(8, "\"isolation.level\"", &["\"read_committed\""]);
        }
        self.sometimes(2, "\"auto.offset.reset\"", &["\"earliest\""]);
    }

    fn event(&mut self, pools: &[(u32, bool)], topics: &[u32], rate: u32) {
        self.line("[[events]]");
        self.millis("at", FAULTS_BEGIN_BY);
        let (pool, topic) = (self.up_to(pools.len() as u32) as usize - 1, self.up_to(topics.len() as u32) as usize - 1);
        let actions = ["scale", "scale", "stop", "crash", "gc_pause", "block", "slow", "disconnect", "subscribe"];
        let rarer = ["add_partitions", "set_rate", "poison", "coordinator_outage", "rollout"];
        let action = if self.one_in(3) { self.pick(&rarer) } else { self.pick(&actions) };
        let unfit =
            (action == "rollout" && !pools[pool].1) || (action == "add_partitions" && self.text.contains(action));
        let action = if unfit { "stop" } else { action };
        self.line(format_args!("action = \"{action}\""));
        let (count, partition) = (self.up_to(6), self.up_to(topics[topic]) - 1);
        let member = format!("p{pool}-{}", self.up_to(pools[pool].0) - 1);
        let member = self.pick(&[&member, &member, "leader", "random", &format!("p{pool}")]).to_owned();
        let target = match action {
            "scale" => format!("\"p{pool}\"\ncount = {count}"),
            "rollout" => format!("\"p{pool}\""),
            "add_partitions" => format!("\"t{topic}\"\npartitions = {}", topics[topic] + count),
            "set_rate" => format!("\"t{topic}\"\nrate = {}", rate * self.pick(&[0, 3, 12])),
            "poison" if self.style == Style::Strained => {
                format!("\"t{topic}\"\npartition = {partition}\ncost = \"{}\"", self.pick(&["3s", "25s", "forever"]))
            }
            "poison" => format!("\"t{topic}\"\npartition = {partition}\ncost = \"{count}s\""),
            // Slowdowns multiply, and a record must not outlast the run.
            "slow" => {
                format!("\"{member}\"\nfactor = {}", self.pick(&[3, if self.text.contains("factor") { 2 } else { 30 }]))
            }
            "subscribe" => format!("\"{member}\"\ntopics = [\"t{topic}\"]"),
            _ => format!("\"{member}\""),
        };
        if action != "coordinator_outage" {
            self.line(format_args!("target = {target}"));
        }
        if !["scale", "rollout", "add_partitions", "poison", "subscribe"].contains(&action) {
            self.millis("for", FAULTS_BEGIN_BY);
        }
    }
}
