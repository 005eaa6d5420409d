use serde_json::Value;

use crate::support::{CRASH, Sandbox};

const FAST_RECOVERY: &str = "[goal]\nlongest_stall_ms = { max = 20_000 }\n";

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item.as_str().unwrap()).collect()
}

/// The crash on Kafka's default session.
fn slow_crash() -> String {
    CRASH.replace("\"session.timeout.ms\" = 10000", "").replace("40s", "80s")
}

/// Tunes, and then holds the answer against each file's goal with `run`, on seeds that `tune` never saw.
fn tune(sandbox: &Sandbox, files: &[&str]) -> Value {
    let answer = sandbox.json(&format!("tune {} --seeds 8 --json --no-files", files.join(" ")));
    for file in files {
        let text = if file.ends_with(".toml") { sandbox.read(file) } else { sandbox.ok(&format!("examples {file}")) };
        let mut scenario = scenario::Scenario::parse(file, &text).unwrap();
        scenario.expect = scenario.goal.clone();
        sandbox.write("check.toml", scenario.to_toml());
        let run = "run check.toml --seed 5000 --seeds 10 --no-files";
        sandbox.ok(&format!("{run} {}", strings(&answer["arguments"]).join(" ")));
    }
    answer
}

#[test]
fn it_cures_the_bundled_incidents_with_one_round_value_and_a_margin() {
    for (name, setting) in [
        ("livelock", "max.poll.records="),
        ("gc-pause-long", "session.timeout.ms="),
        ("zombie-deadlock", "max.poll.interval.ms="),
    ] {
        let answer = tune(&Sandbox::new(), &[name]);
        let properties = strings(&answer["properties"]);
        assert!(matches!(properties[..], [one] if one.starts_with(setting) && one.ends_with('0')), "{properties:?}");
        assert_eq!(answer["has_margin"], true, "{name}");
    }
}

#[test]
fn one_answer_meets_goals_that_pull_both_ways() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", slow_crash() + FAST_RECOVERY);
    sandbox.write(
        "pause.toml",
        slow_crash().replace("\"crash\"", "\"gc_pause\"\nfor = \"8s\"") + "[goal]\nevictions = 0\n",
    );
    assert_eq!(strings(&tune(&sandbox, &["crash.toml", "pause.toml"])["properties"]), ["session.timeout.ms=15000"]);
}

#[test]
fn it_finds_changes_that_help_only_together() {
    let sandbox = Sandbox::new();
    sandbox.write("restart.toml", CRASH.replace("\"crash\"", "\"stop\"\nfor = \"12s\"") + "[goal]\nrebalances = 0\n");
    let answer = tune(&sandbox, &["restart.toml"]);
    let mut properties = strings(&answer["properties"]);
    properties.sort();
    assert_eq!(properties, ["group.instance.id={member}", "session.timeout.ms=20000"]);
}

#[test]
fn it_keeps_to_what_the_broker_accepts_and_exits_with_1_when_that_is_not_enough() {
    let sandbox = Sandbox::new();
    let broker = "[broker]\n\"group.min.session.timeout.ms\" = 30000\n";
    let quiet = slow_crash().replace("rate = 1200", "rate = 0");
    sandbox.write("crash.toml", quiet + broker + FAST_RECOVERY);
    let text = sandbox.exits(1, "tune crash.toml --no-files").stdout;
    assert!(
        text.starts_with("No settings that were tried meet the goal. Closest:")
            && text.contains("session.timeout.ms=30000"),
        "{text}"
    );
}

#[test]
fn a_longer_session_is_paid_for_in_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.write("pause.toml", CRASH.replace("\"crash\"", "\"gc_pause\"\nfor = \"20s\"") + "[goal]\nevictions = 0\n");
    let text = sandbox.ok("tune pause.toml --seeds 8 --markdown --out out");
    let row = |incident: &str| text.lines().find(|line| line.starts_with(&format!("| {incident} "))).unwrap();
    assert!(row("crash").contains("Longest stall") && row("crash").contains("**worse**"), "{text}");
    assert!(row("rollout").contains("about the same"), "{text}");
    assert_eq!(sandbox.read("out/tuned.properties"), "session.timeout.ms=30000\n");
}

#[test]
fn a_goal_that_is_met_needs_no_change_and_a_missing_one_is_bad_input() {
    let sandbox = Sandbox::new();
    sandbox.write("crash.toml", CRASH);
    assert!(sandbox.exits(2, "tune crash.toml").stderr.contains("[goal]"));
    let text = sandbox.ok("tune crash.toml --set goal.longest_stall_ms.max=15000 --seeds 8 --no-files");
    assert!(text.starts_with("The goal is met as it is"), "{text}");
}

#[test]
fn instance_ids_on_a_deployment_are_taken_out() {
    let scenario = "duration = '90s'\ntopics.t = { partitions = 4, rate = 10 }\nconsumers.w.count = 2
        config.group.instance.id = '{member}'\nevents = [{ at = '5s', action = 'rollout' }]\ngoal.evictions = 0";
    let sandbox = Sandbox::new();
    let text = sandbox.write("pods.toml", scenario).ok("tune pods.toml --seeds 8 --no-files");
    assert!(text.starts_with("One change meets the goal: no group.instance.id."), "{text}");
    let evictions =
        |flags: &str| sandbox.json(&format!("run pods.toml --json --no-files {flags}"))["evictions"].clone();
    assert_eq!([evictions(""), evictions("--set group.instance.id=null")], [2, 0]);
}

const ZONE_LOSS: &str = include_str!("answers/zone-loss.toml");

/// The lines to paste, under their place.
fn pasted(answer: &Value) -> String {
    let snippet = |one: &Value| format!("{}: {}", one["place"].as_str().unwrap(), strings(&one["lines"]).join("\n"));
    answer["snippets"].as_array().unwrap().iter().map(snippet).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_cure_that_evicts_the_survivors_of_a_zone_ranks_below_one_that_does_not() {
    let sandbox = Sandbox::holding("zone.toml", ZONE_LOSS);
    let text = sandbox.ok("tune zone.toml --seeds 8 --out out");
    assert!(text.starts_with("One change meets the goal: session.timeout.ms="), "{text}");
    assert!(text.contains("max.poll.interval.ms=10000, but it adds evictions"), "{text}");
    let answer: Value = serde_json::from_str(&sandbox.read("out/tune.json")).unwrap();
    let own = &answer["price"][0];
    assert!(own["is_own_scenario"] == true && own["tuned"]["evictions"] == 4, "{own}");
    assert!(sandbox.read("out/tuned.properties").starts_with("session.timeout.ms="));

    // What is printed for Spring is what Spring's own file would say.
    sandbox.write("application.yml", strings(&answer["snippets"][0]["lines"]).join("\n"));
    let session = sandbox.read("out/tuned.properties").trim().replace('=', "\" = ");
    assert!(sandbox.ok("import application.yml").contains(&session), "{text}");
}

#[test]
fn where_every_cure_adds_evictions_the_first_line_and_the_price_say_so() {
    // Only a session shorter than the freeze frees its partitions in time.
    let frozen = slow_crash().replace("\"crash\"", "\"gc_pause\"\nfor = \"35s\"").replace("1200", "12");
    let sandbox = Sandbox::holding("pause.toml", frozen + FAST_RECOVERY);
    let text = sandbox.ok("tune pause.toml --seeds 8 --markdown --no-files");
    assert!(text.contains("But it adds evictions (your scenario)"), "{text}");
    let row = text.lines().find(|line| line.starts_with("| your pause ")).unwrap();
    assert_eq!(row.split('|').map(str::trim).collect::<Vec<_>>()[2..6], ["Evictions", "0", "1", "**worse**"]);
}

#[test]
fn the_change_is_printed_as_the_client_in_use_takes_it() {
    let pause = CRASH.replace("\"crash\"", "\"gc_pause\"\nfor = \"18s\"").replace("1200", "12");
    let sandbox = Sandbox::holding("pause.toml", pause + "[goal]\nevictions = 0\n");
    for (client, line) in [
        ("librdkafka", "session.timeout.ms=30000"),
        ("spring", "      properties:\n        session.timeout.ms: 30000"),
        ("kafka-python", "session_timeout_ms=30000,"),
        ("franz-go", "kgo.SessionTimeout(30 * time.Second),"),
        ("sarama", "config.Consumer.Group.Session.Timeout = 30 * time.Second"),
        ("kafkajs", "sessionTimeout: 30000,"),
    ] {
        let answer = sandbox.json(&format!("tune pause.toml --set client={client} --seeds 8 --json --no-files"));
        assert!(pasted(&answer).ends_with(line), "{}", pasted(&answer));
        assert_eq!(strings(&answer["properties"]), ["session.timeout.ms=30000"]);
    }
}

#[test]
fn it_searches_kubernetes_and_the_autoscaler_and_prints_their_fields() {
    let rollout = "events = [{ at = '5s', action = 'rollout' }]\n";
    for (pool, rest, field) in [
        (
            "shutdown_time = '40s', kubernetes.ready = 'assigned'",
            format!("{rollout}goal.evictions = 0"),
            "terminationGracePeriodSeconds: 60",
        ),
        ("startup_time = '20s'", format!("{rollout}goal.group_pause_ms.max = 2000"), "minReadySeconds: "),
        ("process_time = '250ms', kubernetes = {}", "goal.verdict = 'healthy'".into(), "replicas: "),
        (
            "process_time = '250ms', autoscale = { min = 4, max = 4 }",
            "goal.verdict = 'healthy'".into(),
            "maxReplicaCount: ",
        ),
    ] {
        let group = "duration = '5m'\ntopics.t = { partitions = 12, rate = 20 }\n";
        let sandbox = Sandbox::holding("it.toml", format!("{group}consumers.w = {{ count = 4, {pool} }}\n{rest}"));
        let pasted = pasted(&tune(&sandbox, &["it.toml"]));
        assert!(pasted.contains(field), "{pool}: {pasted}");
    }
}

#[test]
fn of_two_cures_that_add_evictions_the_one_that_adds_fewer_wins() {
    // One member is away for 44 s while the coordinator moves. Any cure evicts it; a short poll interval evicts all.
    let frozen = ZONE_LOSS
        .replace(r#""crash",target=["w-0","w-3","w-6","w-9"],for="7m""#, r#""gc_pause",target="w-0",for="44s""#);
    let sandbox = Sandbox::holding(
        "zone.toml",
        frozen.replace("15m", "3m").replace("rate=3000", "rate=30").replace("35s", "40s"),
    );
    let text = sandbox.ok("tune zone.toml --seeds 8 --no-files");
    assert!(text.starts_with("One change meets the goal: session.timeout.ms="), "{text}");
    assert!(text.contains("But it adds evictions") && text.contains("  - max.poll.interval.ms="), "{text}");
}

#[test]
fn a_pool_too_small_to_have_the_member_that_fails_is_no_cure() {
    let scenario = "duration = '3m'\ntopics.t = { partitions = 12, rate = 20 }\nconsumers.app.count = 4
        events = [{ at = '1m', action = 'block', target = 'app-2' }, { at = '90s', action = 'scale', count = 5 }]
        goal.longest_stall_ms.max = 5000";
    let text = Sandbox::holding("hang.toml", scenario).exits(1, "tune hang.toml --seeds 8 --no-files").stdout;
    assert!(text.starts_with("No settings that were tried meet the goal.") && !text.contains("count=2"), "{text}");
}

#[test]
fn a_pause_that_nobody_would_notice_stays_out_of_the_first_line() {
    let scenario = "duration = '20m'\ntopics.orders = { partitions = 12, rate = 100, backlog = 500000 }
        consumers.app = { count = 4, process_time = '10ms' }\ngoal.max_delay_ms.max = '10m'";
    let text = Sandbox::holding("backlog.toml", scenario).ok("tune backlog.toml --seeds 8 --no-files");
    assert!(text.starts_with("One change meets the goal: count=12.\n"), "{text}");
}
