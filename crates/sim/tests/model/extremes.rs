//! Values at the edges of what a scenario may say. A run ends or is refused; it never panics, overflows or spins.

use std::panic::catch_unwind;

use measure::{Detail, Measure};
use rand::RngExt;
use rebalance_sim_sim::{Error, Limits};
use scenario::Scenario;
use trace::{Purpose, Stream, Time, stream};

/// Small, so that each is reached in a moment.
const LIMITS: Limits = Limits { steps: 20_000, starts: 200, steps_at_once: 2_000, pending_bytes: 50_000 };

const TIMES: &[&str] = &["'0s'", "'1us'", "'1ms'", "'1s'", "'1m'", "'366d'"];
const INTERVALS: &[&str] = &["'1ms'", "'1s'", "'1m'", "'366d'"];
const LENGTHS: &[&str] = &[
    "'0s'",
    "'1ns'",
    "'1ms'",
    "'1s'",
    "'366d'",
    "{ mean = '1ns' }",
    "{ mean = '366d' }",
    "{ min = '0s', max = '366d' }",
    "{ p50 = '1ns', p99 = '1ms' }",
    "{ p50 = '1ms', p99 = '1000s' }",
    "{ p50 = '1m', p99 = '366d' }",
];
const RATES: &[&str] = &["0", "1e-300", "1e-9", "1", "1000", "1e7", "1e9"];
const AMOUNTS: &[&str] = &["0", "1", "1000", "2147483647"];
const SHARES: &[&str] = &["0", "1e-300", "1e-15", "0.001", "0.999999", "1"];
const COUNTS: &[&str] = &["0", "1", "2", "5"];

type Keys = [(&'static str, &'static [&'static str])];

const TOP: &Keys = &[
    ("start", &["'cold'"]),
    ("resolution", TIMES),
    ("network.latency", LENGTHS),
    ("network.connect_time", TIMES),
    ("network.timer_slack", TIMES),
    ("broker.count", &["1", "10000"]),
    ("broker.log_write", TIMES),
    ("broker.'group.initial.rebalance.delay.ms'", AMOUNTS),
    ("broker.version", &["'3.0'", "'4.0'"]),
    ("broker.load_time", TIMES),
    ("broker.'broker.session.timeout.ms'", AMOUNTS),
    ("broker.'leader.imbalance.check.interval.seconds'", AMOUNTS),
    ("topics.late", &["{ partitions = 2, rate = 1000, exists = false }"]),
    ("consumers.guest", &["{ runs_in = 'worker', count = 1 }", "{ runs_in = 'worker', count = 3 }"]),
    ("alert.for", TIMES),
];
const TOPIC: &Keys = &[
    ("record_size", &["'1B'", "'1GiB'"]),
    ("backlog", &["1", "100000", "100000000000000", "[100000000000000]", "[0]"]),
    ("hot_keys", &["[1]", "[1e-300]", "[0.5, 0.25, 0.25]"]),
    ("weights", &["[1000000]", "[0]", "[1e-300]"]),
    ("retention", INTERVALS),
    ("transaction_interval", INTERVALS),
];
const POOL: &Keys = &[
    ("client", &["'spring'", "'librdkafka'", "'kafka-python'", "'franz-go'", "'sarama'", "'kafkajs'"]),
    ("batch_time", LENGTHS),
    ("call_timeout", INTERVALS),
    ("workers", &["1", "50"]),
    ("queue", AMOUNTS),
    ("drain_timeout", TIMES),
    ("commit", &["'sync'", "'async'"]),
    ("on_commit_failure", &["'exit'"]),
    ("on_assign", LENGTHS),
    ("on_revoke_per_partition", LENGTHS),
    ("startup_time", LENGTHS),
    ("shutdown_time", LENGTHS),
    ("poll_timeout", TIMES),
    ("kubernetes.liveness", INTERVALS),
    ("kubernetes.grace_period", TIMES),
    ("kubernetes.ready", &["'consuming'"]),
    ("kubernetes.probe_delay", TIMES),
    ("kubernetes.node_toleration", TIMES),
    ("kubernetes.disruption_budget", &["{ max_unavailable = 0 }", "{ min_available = '100%' }"]),
    ("client_version", &["'3.0'", "'3.9'"]),
    ("pattern", &["'.*'"]),
    ("ack_mode", &["'count'", "'count_time'"]),
    ("ack_count", &["2", "2147483647"]),
    ("immediate_stop", &["true"]),
    ("idle_between_polls", TIMES),
    ("shutdown_phase", TIMES),
    ("errors.rate", SHARES),
    ("errors.attempts", &["2", "4294967294", "'unlimited'"]),
    ("errors.backoff", TIMES),
    ("errors.multiplier", &["1.0000001", "1e6"]),
    ("errors.retry", &["'seek'", "'in_place'", "'pause'"]),
    ("errors.then", &["'exit'"]),
    ("autoscale.max", &["1", "20"]),
];
const CONFIG: &Keys = &[
    ("'group.protocol'", &["'consumer'"]),
    ("'partition.assignment.strategy'", &["'cooperative-sticky'"]),
    ("'group.instance.id'", &["'{member}'", "'same'"]),
    ("'heartbeat.interval.ms'", &["1", "5999"]),
    ("'max.poll.interval.ms'", AMOUNTS),
    ("'max.poll.records'", AMOUNTS),
    ("'auto.commit.interval.ms'", AMOUNTS),
    ("'auto.offset.reset'", &["'earliest'", "'none'", "'by_duration:P366D'"]),
    ("'isolation.level'", &["'read_committed'"]),
    ("'fetch.min.bytes'", AMOUNTS),
    ("'fetch.max.wait.ms'", AMOUNTS),
    ("'fetch.max.bytes'", AMOUNTS),
    ("'max.partition.fetch.bytes'", AMOUNTS),
    ("'request.timeout.ms'", AMOUNTS),
    ("'default.api.timeout.ms'", AMOUNTS),
    ("'retry.backoff.ms'", AMOUNTS),
    ("'metadata.max.age.ms'", AMOUNTS),
];
const MEMBERS: (&str, &[&str]) = ("target", &["'worker'", "'random'", "'0.0001%'"]);
const ACTIONS: &[(&str, &Keys)] = &[
    ("stop", &[MEMBERS, ("for", LENGTHS)]),
    ("crash", &[MEMBERS, ("for", LENGTHS)]),
    ("gc_pause", &[MEMBERS]),
    ("gc_pause", &[MEMBERS, ("for", LENGTHS)]),
    ("block", &[MEMBERS]),
    ("block", &[MEMBERS, ("for", LENGTHS)]),
    ("disconnect", &[MEMBERS]),
    ("disconnect", &[MEMBERS, ("for", LENGTHS)]),
    ("slow", &[MEMBERS, ("factor", &["1e-6", "1e6"]), ("for", LENGTHS)]),
    ("scale", &[("count", COUNTS)]),
    ("rollout", &[]),
    ("set_rate", &[("target", &["'orders'"]), ("rate", RATES), ("ramp", TIMES), ("for", LENGTHS)]),
    ("poison", &[("target", &["'orders'"]), ("partition", &["0"]), ("cost", &["'0s'", "'366d'", "'forever'"])]),
    ("poison", &[("target", &["'orders'"]), ("partition", &["0"]), ("fails", &["true"])]),
    ("fail", &[MEMBERS]),
    ("fail", &[MEMBERS, ("share", SHARES), ("for", LENGTHS)]),
    ("drain", &[MEMBERS]),
    ("node_loss", &[MEMBERS]),
    ("node_loss", &[MEMBERS, ("for", LENGTHS)]),
    ("create_topic", &[("target", &["'late'"])]),
    ("broker_restart", &[("broker", &["0"]), ("unclean", &["true", "false"])]),
    ("broker_restart", &[("gap", TIMES), ("unclean", &["true", "false"]), ("for", LENGTHS)]),
    ("coordinator_outage", &[]),
    ("coordinator_outage", &[("for", LENGTHS)]),
];

struct Writer {
    chance: Stream,
    text: String,
}

impl Writer {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.chance.random_range(0..choices.len())]
    }

    /// A table with all the `required` keys, and a few of the `optional` ones.
    fn table(&mut self, header: &str, required: &Keys, optional: &Keys) {
        self.text += &format!("{header}\n");
        let drawn: Vec<_> = optional.iter().filter(|_| self.chance.random_ratio(1, 6)).collect();
        for (key, values) in required.iter().chain(drawn) {
            let value = self.pick(values);
            self.text += &format!("{key} = {value}\n");
        }
    }

    fn scenario(seed: u64) -> String {
        let mut writer = Self { chance: stream(seed, Purpose::Repeat, 0), text: String::new() };
        let (duration, every) =
            writer.pick(&[("1ms", "1ms"), ("2s", "1ms"), ("2m", "1s"), ("1d", "1h"), ("366d", "9d")]);
        writer.table(&format!("duration = '{duration}'"), &[], TOP);
        writer.table("[topics.orders]", &[("partitions", &["1", "2", "7"]), ("rate", RATES)], TOPIC);
        writer.table("[consumers.worker]", &[("count", COUNTS), ("process_time", LENGTHS)], POOL);
        writer.table("[config]", &[], CONFIG);
        for _ in 0..writer.pick(&[0, 1, 2, 3]) {
            let ((action, keys), at) = (writer.pick(ACTIONS), writer.pick(&TIMES[..5]));
            let every = if writer.chance.random_ratio(1, 3) { format!("\nevery = '{every}'") } else { String::new() };
            writer.table(&format!("[[events]]\nat = {at}\naction = '{action}'{every}"), keys, &[]);
        }
        writer.text
    }
}

fn play(scenario: &Scenario, seed: u64) -> Result<(), Error> {
    let detail = if seed.is_multiple_of(2) { Detail::Summary } else { Detail::Full };
    study::Run::within(LIMITS, scenario, seed, detail, |_| {}).map(drop)
}

#[test]
fn extreme_values_are_played_or_refused() {
    crate::generator::on_seeds(400, |seed| {
        let mut drawn = (0..).map(|attempt| Writer::scenario(seed << 8 | attempt));
        let text = drawn.find(|text| Scenario::parse("test.toml", text).is_ok()).expect("there is no last attempt");
        catch_unwind(|| play(&crate::scenario(&text), seed))
            .map(drop)
            .map_err(|_| format!("a panic\nseed = {seed}\n{text}"))
    });
}

#[test]
fn a_history_that_is_too_large_ends_early_and_changes_no_figure() {
    let scenario = crate::scenario(
        "duration = '5m'\ntopics.orders = { partitions = 12, rate = 100 }\nconsumers.worker.count = 3\n\
         events = [{ at = '0s', action = 'crash', target = 'worker-0', for = '50s', every = '1m' }]",
    );
    let (setup, whole) = (scenario.setup(1), study::run(&scenario, 1, Detail::Full).unwrap());
    for rows in (50..400).step_by(7) {
        let mut measure = Measure::new(&setup, Detail::Full).within(rows);
        rebalance_sim_sim::run(&scenario, &setup, 1, &mut measure).unwrap();
        let outcome = measure.finish(&study::Baselines::new(&scenario, &setup.logs));
        let history = outcome.history.unwrap();
        assert!(history.is_cut && history.stalls.iter().all(|stall| stall.end <= history.setup.duration));
        assert_eq!(outcome.summary, whole.summary, "with room for {rows} rows");
    }
}

#[test]
fn a_very_long_trace_is_cut_and_the_rest_of_the_history_is_whole() {
    let scenario = crate::scenario(
        "duration = '200s'\ntopics.orders.partitions = 1\nconsumers.worker.count = 1\n\
         events = [{ at = '0s', action = 'gc_pause', target = 'worker', for = '1us', every = '1ms' }]",
    );
    let history = study::run(&scenario, 1, Detail::Full).unwrap().history.unwrap();
    assert!(history.trace_cut_at.is_some_and(|at| at > Time::from_secs(160)));
    assert!(history.events.len() < 3 * 200_000);
    assert_eq!((history.actions.len(), history.stalls.len()), (200_000, 200_000));
}

#[test]
fn each_limit_stops_a_run_with_its_own_error() {
    let error = |text: &str| {
        let text = format!("duration = '1h'\ntopics.orders.partitions = 1\nconsumers.worker.count = 1\n{text}");
        play(&crate::scenario(&text), 0).expect_err(&text)
    };
    let every_poll = "resolution = '0ms'\nconfig.'max.poll.records' = 1\ntopics.orders.backlog = 100000\n";
    let crashes = "events = [{ at = '0s', action = 'crash', target = 'worker', for = '0s', every = '10ms' }]";
    let workers = "consumers.worker.workers = 1\nconsumers.worker.queue = 100000\nconsumers.worker.process_time = '1s'";
    assert!(matches!(error("resolution = '0ms'\ntopics.orders.rate = 100"), Error::TooMuchWork { .. }));
    assert!(matches!(error(crashes), Error::TooManyStarts { .. }));
    assert!(matches!(error(every_poll), Error::NoTimePasses { .. }));
    assert!(matches!(error(&format!("{every_poll}consumers.worker.commit = 'async'")), Error::TooMuchPending { .. }));
    assert!(matches!(error(&format!("topics.orders.rate = 100\n{workers}")), Error::QueuesTooLong { .. }));
}
