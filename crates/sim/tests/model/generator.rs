//! Draws whole scenarios from a seed: protocol, client, settings, pools, faults and rollouts.

use std::fmt::Write;

use rand::RngExt;
use rayon::prelude::*;
use trace::{Purpose, Stream, stream};

/// Faults begin before this many seconds and last at most as long again.
const FAULTS_BEGIN_BY: u32 = 30;

/// Seeds from here on also draw failing records, Spring's settings, keys, patterns, nodes, brokers and versions. The
/// lower ones draw nothing for those, and so keep the scenarios that tests know by their seeds.
const WIDER: u64 = 1_000_000;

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
    is_wider: bool,
    /// The number of brokers, and the release of them and of the Java client.
    brokers: u32,
    /// The records a second of each topic.
    rate: u32,
    version: &'static str,
}

pub fn scenario(seed: u64, style: Style) -> String {
    let mut writer = Writer {
        chance: stream(seed, Purpose::Repeat, u32::MAX),
        text: String::new(),
        style,
        is_wider: seed >= WIDER,
        brokers: 3,
        rate: 0,
        version: "4.4",
    };
    writer.scenario();
    writer.text
}

/// Runs `check` on the seeds that `SCENARIOS=FROM..TO` names, or else on the first `quick` and half as many of the
/// wider ones, and lists the failures.
pub fn on_seeds(quick: u64, check: impl Fn(u64) -> Result<(), String> + Sync) {
    let named = std::env::var("SCENARIOS").ok().and_then(|range| {
        let (from, to) = range.split_once("..")?;
        Some(from.parse().ok()?..to.parse().ok()?)
    });
    let seeds: Vec<u64> = named.map_or_else(|| (0..quick).chain(WIDER..WIDER + quick / 2).collect(), Iterator::collect);
    let failed = |seed| Some(format!("SCENARIOS={seed}..{}: {}", seed + 1, check(seed).err()?));
    let failures: Vec<String> = seeds.clone().into_par_iter().filter_map(failed).collect();
    let shown = |failure: &String| {
        failure.lines().take(if seeds.len() == 1 { usize::MAX } else { 1 }).collect::<Vec<_>>().join("\n")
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

    fn wider_one_in(&mut self, n: u32) -> bool {
        self.is_wider && self.one_in(n)
    }

    fn widen(&mut self, one_in: u32, key: &str, values: &[&str]) {
        if self.is_wider {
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
        self.rate = rate;
        let topics: Vec<u32> = (0..self.up_to(2)).map(|_| self.up_to(12)).collect();
        for (index, &partitions) in topics.iter().enumerate() {
            self.topic(index, partitions, rate);
        }
        let has_late_topic = self.wider_one_in(4);
        if has_late_topic {
            let late_rate = self.pick(&[0, rate / 4]);
            self.line(format_args!("[topics.t9]\npartitions = 3\nrate = {late_rate}\nexists = false"));
        }
        if self.wider_one_in(3) {
            self.version = self.pick(&["3.1", "3.6", "3.9", "4.0", "4.2"]);
        }
        let has_kip848 = self.version >= "4";
        self.line(
            "[broker]\n\"group.consumer.min.session.timeout.ms\" = 6000\n\"group.consumer.session.timeout.ms\" = 12000",
        );
        if !has_kip848 {
            self.text.truncate(self.text.rfind("\"group.consumer.min").expect("it was just written"));
        }
        if self.one_in(2) {
            self.brokers = self.pick(&[1, 5]);
        }
        let (brokers, version) = (self.brokers, self.version);
        self.line(format_args!("count = {brokers}\nversion = \"{version}\""));
        self.widen(2, "\"leader.imbalance.check.interval.seconds\"", &["20"]);
        if self.wild_one_in(6) {
            self.line("[network]\nlatency = { min = \"100us\", max = \"4ms\" }");
        } else {
            self.strain(8, "[network]\nlatency", &["\"10ms\"", "\"40ms\""]);
        }
        let (client, assignor) = self.client();
        let assignor = if has_kip848 || !["uniform", "server-range"].contains(&assignor) { assignor } else { "range" };
        let mut pools = vec![self.pool(0, client, assignor, cost, topics.len())];
        if self.one_in(4) {
            // A second pool may speak the other protocol, which makes a migration.
            let other = if client == "java" && has_kip848 && self.one_in(2) {
                self.pick(&["uniform", "cooperative-sticky"])
            } else {
                assignor
            };
            let other = if other == "cooperative-sticky" && !assignor.contains("uniform") { assignor } else { other };
            pools.push(self.pool(1, client, other, cost, topics.len()));
        }
        for _ in 0..self.up_to(if self.style == Style::Wild { 6 } else { 3 }) {
            if self.wider_one_in(2) {
                self.wider_event(&pools, &topics);
            } else {
                self.event(&pools, &topics, rate);
            }
        }
        if has_late_topic {
            self.line("[[events]]\naction = \"create_topic\"\ntarget = \"t9\"");
            self.millis("at", FAULTS_BEGIN_BY);
        }
    }

    fn topic(&mut self, index: usize, partitions: u32, rate: u32) {
        self.line(format_args!("[topics.t{index}]\npartitions = {partitions}\nrate = {rate}"));
        let backlog = rate * 20 + 3;
        let backlog = if self.wider_one_in(2) { format!("[{backlog}]") } else { backlog.to_string() };
        self.sometimes(5, "backlog", &[&backlog]);
        self.widen(5, "hot_keys", &["[0.5]", "[0.2, 0.05]"]);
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
            _ if self.wider_one_in(3) => ("spring", self.pick(&all)),
            1 => ("spring", self.pick(&all)),
            2 | 3 => ("librdkafka", self.pick(&["range", "cooperative-sticky", "uniform"])),
            4 => ("kafka-python", self.pick(&["range", "cooperative-sticky"])),
            5 => ("franz-go", self.pick(&["range", "cooperative-sticky", "uniform"])),
            6 => ("sarama", self.pick(&["range", "sticky", "cooperative-sticky"])),
            7 => ("kafkajs", "roundrobin"),
            8 => ("kafka-go", self.pick(&["range", "roundrobin"])),
            9 => ("aiokafka", self.pick(&["roundrobin", "sticky"])),
            _ => ("java", self.pick(&all)),
        }
    }

    /// Returns its size, and whether it runs on Kubernetes. One that runs in another has no size of its own.
    fn pool(&mut self, index: usize, client: &str, assignor: &str, cost: u32, topics: usize) -> (u32, bool) {
        let is_guest = index > 0 && self.wider_one_in(2);
        let count = self.up_to(if is_guest { 2 } else { 5 });
        self.line(format_args!("[consumers.p{index}]\ncount = {count}\nclient = \"{client}\""));
        if is_guest {
            self.line("runs_in = \"p0\"");
        }
        if matches!(client, "java" | "spring") {
            let version = self.version;
            self.line(format_args!("client_version = \"{version}\""));
        }
        self.other_client(client);
        if client == "spring" {
            self.widen(2, "ack_mode", &["\"count\"", "\"count_time\"", "\"manual\"", "\"time\""]);
            self.widen(2, "ack_count", &["7", "250"]);
            self.widen(3, "immediate_stop", &["true"]);
            self.widen(5, "shutdown_phase", &["\"3s\""]);
            if cost >= 2000 {
                self.widen(5, "idle_between_polls", &["\"200ms\""]);
            }
        }
        if (cost <= 100 || self.style == Style::Strained) && self.wild_one_in(4) {
            self.line(format_args!("process_time = {{ p50 = \"{cost}us\", p99 = \"{}us\" }}", cost * 5));
        } else {
            self.line(format_args!("process_time = \"{cost}us\""));
        }
        if !["sarama", "kafkajs", "kafka-go"].contains(&client) && self.wider_one_in(3) {
            self.line("pattern = \"t\\\\d\"");
        } else if index > 0 && topics > 1 {
            self.sometimes(2, "topics", &["[\"t0\"]"]);
        }
        let mut has_handlers = client == "sarama";
        if matches!(client, "java" | "kafka-python" | "aiokafka") {
            self.sometimes(3, "commit", &["\"sync\"", "\"async\""]);
            self.sometimes(8, "batch_time", &["\"200us\"", "\"1ms\""]);
            if self.wild_one_in(6) {
                has_handlers = true;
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
        if self.wider_one_in(2) {
            self.errors(index, has_handlers);
        }
        if is_guest {
            return (0, false);
        }
        let pods = self.wild_one_in(3);
        if pods {
            self.line(format_args!("[consumers.p{index}.kubernetes]"));
            self.sometimes(3, "kind", &["\"statefulset\""]);
            self.sometimes(3, "grace_period", &["\"5s\""]);
            self.sometimes(4, "ready", &[if self.is_wider { "\"consuming\"" } else { "\"3s\"" }]);
            self.widen(2, "disruption_budget", &["{ max_unavailable = 1 }", "{ min_available = \"50%\" }"]);
            self.widen(3, "max_unavailable", &["2"]);
            self.widen(1, "node_toleration", &["\"10s\""]);
            self.sometimes(5, "consumers_per_pod", &["2"]);
            // franz-go takes all that is buffered, which a probe would cut short again and again.
            let is_spared = client == "franz-go" && self.style == Style::Wild;
            self.sometimes(5, "liveness", &[if is_spared { "\"5m\"" } else { "\"15s\"" }]);
            let autoscaler = format!("[consumers.p{index}.autoscale]\nmin = 1\nmax = 8\nlag_threshold");
            let thresholds = if self.is_wider { ["50\ntopics = [\"t0\"]", "2000\nidle = 0"] } else { ["50", "2000"] };
            self.strain(5, &autoscaler, &thresholds);
        }
        (count, pods)
    }

    /// The keys that only the clients other than Java's have.
    fn other_client(&mut self, client: &str) {
        if ["franz-go", "sarama", "kafka-go"].contains(&client) {
            self.sometimes(2, "on_client_error", &["\"continue\""]);
        }
        match client {
            "librdkafka" if self.is_wider => self.sometimes(4, "on_client_error", &["\"exit\""]),
            "franz-go" => self.sometimes(4, "block_rebalance_on_poll", &["true"]),
            "sarama" => self.sometimes(4, "client_version", &["\"1.60\""]),
            "aiokafka" => self.sometimes(4, "blocks_event_loop", &["false"]),
            _ => {}
        }
    }

    /// Unless the run is strained, every failing record is passed in the end, and there is time for them all.
    fn errors(&mut self, index: usize, has_handlers: bool) {
        self.line(format_args!("[consumers.p{index}.errors]"));
        let is_strained = self.style == Style::Strained;
        self.sometimes(2, "rate", if is_strained { &["0.001", "0.02"] } else { &["0.0001", "0.0005"] });
        let attempts = self.pick(&["1", "3", "4", if is_strained { "\"unlimited\"" } else { "2" }]);
        self.line(format_args!("attempts = {attempts}"));
        self.sometimes(2, "backoff", if is_strained { &["\"50ms\"", "\"1s\"", "\"8s\""] } else { &["\"20ms\""] });
        self.sometimes(4, "multiplier", &["2\nmax_backoff = \"10s\""]);
        if !has_handlers {
            self.sometimes(1, "retry", &["\"seek\"", "\"in_place\"", "\"pause\""]);
        }
        self.strain(5, "then", &["\"exit\""]);
    }

    fn wider_event(&mut self, pools: &[(u32, bool)], topics: &[u32]) {
        self.line("[[events]]");
        self.millis("at", FAULTS_BEGIN_BY);
        let pool = self.up_to(pools.len() as u32) - 1;
        let target = self.pick(&[&format!("p{pool}"), &format!("40% of p{pool}"), "33%", "random"]).to_owned();
        let action = self.pick(&["fail", "fail", "poison", "drain", "node_loss", "broker_restart", "broker_restart"]);
        self.line(format_args!("action = \"{action}\""));
        match action {
            "poison" => {
                let partition = self.up_to(topics[0]) - 1;
                return self.line(format_args!("target = \"t0\"\npartition = {partition}\nfails = true"));
            }
            "broker_restart" => {
                let broker = self.up_to(self.brokers) - 1;
                let which = self.pick(&[&format!("broker = {broker}"), "broker = 0", "gap = \"2s\""]).to_owned();
                self.line(which);
                self.sometimes(2, "unclean", &["true"]);
                return self.millis("for", 10);
            }
            "fail" => self.sometimes(3, "share", &["0.3"]),
            _ => {}
        }
        self.line(format_args!("target = \"{target}\""));
        if action != "drain" {
            self.millis("for", FAULTS_BEGIN_BY);
        }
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
        match client {
            "sarama" | "aiokafka" => self.sometimes(2, "\"request.timeout.ms\"", &["8000"]),
            // A commit of each record is too slow for the highest rates.
            "kafka-go" if self.style != Style::Strained && self.rate > 30 => {
                self.line("\"auto.commit.interval.ms\" = 1000")
            }
            "kafka-go" => self.sometimes(3, "\"auto.commit.interval.ms\"", &["1000"]),
            _ => {}
        }
        if client != "kafkajs" && client != "kafka-go" {
            self.sometimes(4, "\"group.instance.id\"", &["\"{member}\""]);
        }
        if matches!(client, "java" | "spring" | "kafka-python" | "aiokafka") {
            self.line("\"max.poll.records\" = 100");
            self.sometimes(8, "\"isolation.level\"", &["\"read_committed\""]);
        }
        self.sometimes(2, "\"auto.offset.reset\"", &["\"earliest\""]);
    }

    fn event(&mut self, pools: &[(u32, bool)], topics: &[u32], rate: u32) {
        self.line("[[events]]");
        self.millis("at", FAULTS_BEGIN_BY);
        let (pool, topic) = (self.up_to(pools.len() as u32) as usize - 1, self.up_to(topics.len() as u32) as usize - 1);
        let pool = if pools[pool].0 == 0 { 0 } else { pool };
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
