//! What is worked out of measurements: a known scenario is played and read from outside, and has to be found again.

use std::collections::BTreeMap;
use std::fmt::Write;

use measure::{Detail, Measure};
use rebalance_sim_import::{Imported, Options};
use scenario::{Action, Scenario};
use serde_json::json;
use trace::{Time, scramble};

use crate::support::{attempt, file, import_with, secs};

const EPOCH: i64 = 1_800_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    Exporter,
    Describe,
}

/// What that tool would have saved of the scenario, with readings `step` seconds apart.
fn readings(truth: &Scenario, tool: Tool, step: i64) -> String {
    let setup = truth.setup(truth.seed);
    let mut sink = Measure::new(&setup, Detail::Summary);
    let mut run = sim::Simulation::new(truth, &setup, truth.seed, &mut sink);
    let (mut series, mut tables) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    for at in (0..=truth.duration.ms() / 1_000).step_by(step as usize) {
        run.run_until(secs(at)).unwrap();
        let group = run.describe();
        let mut add = |metric, of, value: i64| {
            series.entry((metric, of)).or_default().push(json!([EPOCH + at, value.to_string()]))
        };
        add("kafka_consumergroup_members", None, group.members.len() as i64);
        let header = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG CONSUMER-ID HOST CLIENT-ID";
        writeln!(tables, "{}\n\n{header}", EPOCH + at).unwrap();
        for one in &group.partitions {
            let (topic, number) =
                (&setup.logs.plan(setup.logs.topic_of(one.partition)).name, setup.logs.number_of(one.partition));
            let (committed, end) = (one.committed.unwrap() + 1_000_000, one.log_end + 1_000_000);
            add("kafka_consumergroup_current_offset", Some((topic, number)), committed);
            add("kafka_topic_partition_current_offset", Some((topic, number)), end);
            let holder =
                one.member.map_or("- - -".into(), |it| format!("{} /10.0.0.1 app", group.members[it].member_id));
            writeln!(tables, "g {topic} {number} {committed} {end} {} {holder}", end - committed).unwrap();
        }
    }
    let result = series.into_iter().map(|((metric, of), values)| {
        let mut labels = json!({ "__name__": metric });
        if metric.contains("group") {
            labels["consumergroup"] = "g".into();
        }
        if let Some((topic, number)) = of {
            (labels["topic"], labels["partition"]) = (topic.as_str().into(), number.to_string().into());
        }
        json!({ "metric": labels, "values": values })
    });
    let answer = json!({ "status": "success", "data": { "resultType": "matrix", "result": Vec::from_iter(result) } });
    if tool == Tool::Describe { tables } else { answer.to_string() }
}

fn found_with(truth: &str, tool: Tool, step: i64, properties: &str, options: &Options) -> Imported {
    let measured = readings(&Scenario::parse("truth.toml", truth).unwrap(), tool, step);
    let files = [("measured", measured), ("app.properties", format!("group.id=g\n{properties}"))];
    let imported = attempt(&files, options).unwrap();
    println!("{}", imported.text);
    imported
}

/// Four members at 55% load with a session of 20 s, and these events.
fn found(events: &str, tool: Tool) -> Imported {
    found_with(&group(events), tool, 5, "session.timeout.ms=20000", &Options::default())
}

fn group(events: &str) -> String {
    format!(
        "duration = '5m'\nseed = 4242\nevents = [{events}]\ntopics.orders = {{ partitions = 12, rate = 220 }}\n\
         consumers.worker = {{ count = 4, process_time = '10ms' }}\nconfig.'session.timeout.ms' = 20000"
    )
}

#[track_caller]
fn assert_near(found: f64, truth: f64, share: f64) {
    assert!((found - truth).abs() <= share * truth, "{found} is not within {share} of {truth}");
}

fn actions(imported: &Imported) -> Vec<&'static str> {
    imported.scenario.events.iter().map(|event| event.action.name()).collect()
}

fn cost(imported: &Imported) -> f64 {
    imported.scenario.pools[0].process_time.mean()
}

fn is_assumed(imported: &Imported, key: &str) -> bool {
    imported.scenario.assumed.iter().any(|path| path.ends_with(key))
}

#[test]
fn a_real_groups_crash_is_found_in_either_file() {
    for name in ["describe.txt", "query_range.json"] {
        let texts = [name, "consumer.properties"].map(|name| file("real/billing", name));
        let run = import_with(&[(name, &texts[0]), ("consumer.properties", &texts[1])], &Options::default());
        let (imported, topic) = (&run.imported, &run.imported.scenario.topics[0]);
        println!("{}", imported.text);
        assert_eq!((topic.rates.len(), topic.hot_keys.len(), run.members()), (1, 1, 4));
        assert_near(topic.peak_rate(), 240.0, 0.03);
        assert_near(topic.heaviest_share(), 3.0 / 14.0, 0.03);
        assert_near(cost(imported), 8_000.0, 0.15);
        assert!(!is_assumed(imported, "process_time"));
        assert_eq!(actions(imported), ["crash"]);
        assert_near(run.summary.longest_stall_ms as f64, 20_600.0, 0.15);
        assert_near(run.summary.peak_lag as f64, 1_139.0, 0.15);
    }
}

#[test]
fn a_hang_is_told_from_a_crash() {
    let imported = found("{ at = '60s', action = 'block', target = 'worker-1', for = '50s' }", Tool::Exporter);
    assert_eq!(actions(&imported), ["block"]);
    let event = &imported.scenario.events[0];
    assert_near(event.at.secs_f64(), 60.0, 0.1);
    assert_near(event.lasting.unwrap().mean(), 50e6, 0.15);
    assert_near(cost(&imported), 10_000.0, 0.15);
}

#[test]
fn a_deploy_is_found_with_its_start_up_time() {
    let truth = group("{ at = '60s', action = 'rollout' }").replace(
        "process_time = '10ms'",
        "process_time = '10ms', startup_time = '15s', kubernetes = { max_surge = 0, max_unavailable = 1, min_ready = '30s' }",
    );
    for tool in [Tool::Exporter, Tool::Describe] {
        let imported = found_with(&truth, tool, 5, "session.timeout.ms=20000", &Options::default());
        assert_eq!(actions(&imported), ["rollout"]);
        assert_near(imported.scenario.events[0].at.secs_f64(), 60.0, 0.1);
        assert_near(imported.scenario.pools[0].startup_time.mean(), 15e6, 0.25);
    }
}

#[test]
fn a_burst_needs_no_event_and_its_drain_gives_the_cost() {
    let imported = found("{ at = '60s', action = 'set_rate', rate = 700, for = '40s' }", Tool::Describe);
    assert_eq!(actions(&imported), [""; 0]);
    assert_eq!(imported.scenario.topics[0].rates, [(secs(0), 220.0), (secs(60), 700.0), (secs(100), 220.0)]);
    assert_near(cost(&imported), 10_000.0, 0.1);
}

#[test]
fn a_group_that_was_never_behind_gives_only_a_bound() {
    let imported = found("", Tool::Exporter);
    assert!(imported.scenario.events.is_empty() && is_assumed(&imported, "process_time"));
    let line = imported.text.lines().find(|line| line.starts_with("process_time")).unwrap();
    let bound: f64 = line.split_once("at most ").unwrap().1.split_once("ms").unwrap().0.parse().unwrap();
    // At 18.2 ms the members would be fully busy.
    assert!((10.0..20.0).contains(&bound) && line.contains("spring_kafka_listener_seconds"), "{line}");
}

#[test]
fn a_change_of_size_is_no_fault() {
    let imported = found("{ at = '60s', action = 'scale', count = 6 }", Tool::Exporter);
    assert!(matches!(imported.scenario.events[..], [scenario::Event { action: Action::Scale { count: 6, .. }, .. }]));
}

#[test]
fn without_settings_a_crash_gives_the_session() {
    let truth = group("{ at = '60s', action = 'crash', target = 'worker-1', for = '90s' }");
    let imported = found_with(&truth, Tool::Exporter, 5, "", &Options::default());
    assert_eq!(actions(&imported), ["crash"]);
    assert_near(imported.scenario.pools[0].config.session_timeout.secs_f64(), 20.0, 0.2);
}

#[test]
fn a_hot_partition_far_down_a_wide_topic_takes_one_line() {
    let truth = group("").replace("partitions = 12", "partitions = 200, hot_keys = { 170 = 0.1 }");
    let imported = found_with(&truth, Tool::Exporter, 30, "", &Options::default());
    assert_near(imported.scenario.topics[0].hot_keys[170], 0.1, 0.02);
    assert!(imported.text.contains("hot_keys = { 170 = ") && imported.scenario.topics[0].weights.is_empty());
}

#[test]
fn flags_win_and_no_replay_keeps_only_the_group() {
    let truth = group("{ at = '60s', action = 'set_rate', rate = 700, for = '40s' }");
    let options = Options { process_time: Some(3_000.0), no_replay: true, ..Options::default() };
    let imported = found_with(&truth, Tool::Exporter, 5, "", &options);
    assert_eq!((cost(&imported), &imported.scenario.topics[0].rates[..]), (3_000.0, &[(Time::ZERO, 700.0)][..]));
    assert!(!imported.text.contains("[observed]"));
}

#[test]
fn a_flag_that_gives_another_group_makes_a_what_if_and_leaves_the_fit_alone() {
    let truth = group("{ at = '60s', action = 'crash', target = 'worker-1', for = '90s' }");
    let with = |rate| Options { rates: vec![(None, rate)], ..Options::default() };
    let [same, other] =
        [221.0, 1_000.0].map(|rate| found_with(&truth, Tool::Exporter, 5, "session.timeout.ms=20000", &with(rate)));
    assert_eq!((actions(&other), cost(&other)), (vec!["crash"], cost(&same)));
    assert_eq!([same, other].map(|imported| imported.text.contains("what_if = true")), [false, true]);
}

#[test]
fn a_backlog_or_an_overload_is_no_fault() {
    for (backlog, cost_ms) in [(150_000, 15.0), (9_000, 18.0), (0, 21.0)] {
        let truth = group("").replace("rate = 220", &format!("rate = 220, backlog = {backlog}"));
        let truth = truth
            .replace("'10ms'", &format!("'{cost_ms}ms'"))
            .replace("\nconfig", "\nconfig.'max.poll.records' = 50\nconfig");
        let imported = found_with(
            &truth,
            Tool::Exporter,
            15,
            "session.timeout.ms=20000\nmax.poll.records=50",
            &Options::default(),
        );
        assert_eq!(actions(&imported), [""; 0]);
        assert_near(imported.scenario.topics[0].backlog as f64, f64::from(backlog), 0.15);
        assert_near(cost(&imported), cost_ms * 1e3, 0.05);
        assert!(imported.text.contains("a group that was behind"));
    }
}

#[test]
fn commits_that_never_come_back_are_not_put_down_to_the_coordinator() {
    let imported = found("{ at = '30s', action = 'block', target = 'worker' }", Tool::Exporter);
    assert_eq!(actions(&imported), ["block"]);
}

#[test]
fn of_too_many_incidents_those_around_the_worst_are_replayed() {
    let events = "{ at = '5m', action = 'stop', target = 'worker-1', for = '60s', every = '10m' }, \
                  { at = '7h', action = 'crash', target = 'worker-2', for = '2m' }";
    let truth = group(events).replace("'5m'\nseed", "'8h'\nseed");
    let imported = found_with(&truth, Tool::Exporter, 30, "session.timeout.ms=20000", &Options::default());
    assert!(imported.scenario.events.len() <= 30 && actions(&imported).contains(&"crash"));
    assert!(imported.notes.iter().any(|note| note.text.contains("49 incidents") && note.text.contains("--since")));
}

/// The figures of docs/metrics.md. `CASES=0..200` chooses the seeds.
#[test]
#[ignore = "it takes minutes"]
fn random_groups_are_found_again() {
    let cases = std::env::var("CASES").unwrap_or("0..100".into());
    let (first, last) =
        cases.split_once("..").map(|(first, last)| (first.parse().unwrap(), last.parse().unwrap())).unwrap();
    let mut tally = BTreeMap::<&str, [u32; 2]>::new();
    for case in first..last {
        let pick = |question: u64, options: &[i64]| options[scramble([case, question]) as usize % options.len()];
        let (members, rate) = (pick(0, &[3, 4, 6, 10]), pick(1, &[100, 400, 3_000]));
        let (partitions, micros) = (members * pick(2, &[2, 3, 6]), pick(3, &[30, 45, 60]) * 10_000 * members / rate);
        let (step, session) = (pick(4, &[5, 15, 30]), pick(5, &[20_000, 45_000]));
        let (at, lasting) = (100 + pick(6, &[0, 7, 13, 22]), pick(7, &[10, 70, 110]));
        let (kind, event) = match case % 4 {
            0 => ("crash", format!("action = 'crash', target = 'random', for = '{lasting}s'")),
            1 => ("block", format!("action = 'block', target = 'random', for = '{}s'", lasting + 30)),
            2 => ("rollout", "action = 'rollout'".to_owned()),
            _ => ("", format!("action = 'set_rate', rate = {}, for = '60s'", rate * 4)),
        };
        let pods = format!(
            "startup_time = '{}s', kubernetes = {{ ready = 'consuming', min_ready = '20s' }}",
            pick(8, &[8, 25])
        );
        let strategy = ["RangeAssignor", "CooperativeStickyAssignor"][pick(9, &[0, 1]) as usize];
        let properties = format!(
            "session.timeout.ms={session}\nmax.poll.records={}\npartition.assignment.strategy=org.apache.kafka.clients.consumer.{strategy}",
            pick(10, &[100, 500])
        );
        let config: Vec<String> = properties.lines().map(|line| format!("'{}'", line.replace('=', "' = '"))).collect();
        let truth = format!(
            "duration = '10m'\nseed = {}\nevents = [{{ at = '{at}s', {event} }}]\n\
             topics.orders = {{ partitions = {partitions}, rate = {rate}, weights = [{}] }}\n\
             consumers.worker = {{ count = {members}, process_time = {{ mean = '{micros}us' }}, {} }}\n[config]\n{}",
            case + 100_000,
            pick(11, &[1, 1, 2]),
            if kind == "rollout" { &pods } else { "" },
            config.join("\n")
        );
        let tool = [Tool::Exporter, Tool::Describe][pick(12, &[0, 1]) as usize];
        let imported = found_with(&truth, tool, step, &properties, &Options::default());
        let [real, ours] = [&Scenario::parse("truth.toml", &truth).unwrap(), &imported.scenario]
            .map(|scenario| study::run(scenario, scenario.seed, Detail::Summary).unwrap().summary);
        let off = |ours: f64, real: f64| (ours / real - 1.0) * 100.0;
        let (cost, peak) = (off(cost(&imported), micros as f64), off(ours.peak_lag as f64, real.peak_lag as f64));
        let is_told = !is_assumed(&imported, "process_time");
        let mut count = |what, holds: bool| {
            let [right, all] = tally.entry(what).or_default();
            (*right, *all) = (*right + u32::from(holds), *all + 1);
        };
        count("the incident is found", actions(&imported).concat() == kind);
        count("the cost is fitted", is_told);
        is_told.then(|| count("a fitted cost is within 15%", cost.abs() <= 15.0));
        let doubt = imported
            .text
            .lines()
            .find(|line| line.starts_with("process_time"))
            .and_then(|line| line.split_once("give or take ")?.1.split_once('%')?.0.parse::<f64>().ok());
        doubt.into_iter().for_each(|doubt| count("a fitted cost is within its stated doubt", cost.abs() <= doubt));
        count("the peak lag is within 15%", peak.abs() <= 15.0);
        let found = actions(&imported);
        eprintln!(
            "{case}: {kind} every {step} s by {tool:?} gives {found:?}, cost {cost:+.0}% ({doubt:?}), peak {peak:+.0}%"
        );
    }
    eprintln!("{tally:#?}");
    let [right, all] = tally["a fitted cost is within 15%"];
    assert!(right * 10 >= all * 8);
}
