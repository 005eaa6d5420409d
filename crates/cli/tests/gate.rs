//! A scenario laid over a service's own files, as a gate for its build.

use serde_json::Value;

use crate::support::{CRASH, Sandbox};

/// 500 records at 40 ms do not fit its poll interval of 10 s, which is on line 7.
const APPLICATION: &str = include_str!("gate/application.yml");
const DEPLOYMENT: &str = include_str!("gate/deploy.yaml");
const GATE: &str = r#"[import]
files = ["application.yml", "k8s/deploy.yaml"]
partitions = 24
rate = 40
process_time = "40ms"
startup_time = "20s"

[drill]
verdict = "healthy"

[drill.rollout]
evictions = 0
"#;

/// The scenario is not in the folder that commands run in.
fn service(application: &str, scenario: &str) -> Sandbox {
    let sandbox = Sandbox::holding("orders/application.yml", application);
    sandbox.write("orders/k8s/deploy.yaml", DEPLOYMENT).write("orders/gate.toml", scenario);
    sandbox
}

/// With a poll interval that fits, and an assignor that draws no advice.
fn sound() -> String {
    let assignor = "partition.assignment.strategy: org.apache.kafka.clients.consumer.RangeAssignor";
    APPLICATION.replace("10000", &format!("300000\n        {assignor}"))
}

fn words(list: &Value) -> String {
    shlex::try_join(list.as_array().unwrap().iter().map(|word| word.as_str().unwrap())).unwrap()
}

fn incident<'a>(drill: &'a Value, label: &Value) -> &'a Value {
    drill["variants"].as_array().unwrap().iter().find(|variant| variant["label"] == *label).unwrap()
}

#[test]
fn a_timeout_that_is_changed_badly_fails_the_build_and_its_line_is_named() {
    let sandbox = service(&sound(), GATE);
    assert!(
        sandbox.ok("drill orders/gate.toml --seeds 4 --no-files").starts_with("The limits of [drill] hold on all 4")
    );
    sandbox.ok("check --strict orders/gate.toml");

    sandbox.write("orders/application.yml", sound().replace("300000", "10000"));
    let failed = sandbox.exits(1, "drill orders/gate.toml --seeds 4 --markdown --out out");
    assert!(
        failed.stderr.contains("expected verdict = healthy") && failed.stderr.contains("gave livelock"),
        "{failed:?}"
    );
    let blame = "- max.poll.interval.ms = 10000 (application.yml:7): the drill passes once this is changed.";
    assert!(failed.stdout.contains(blame) && failed.stdout.contains("What would help"), "{}", failed.stdout);
    sandbox.ok("check orders/gate.toml");
    assert!(sandbox.exits(1, "check --strict orders/gate.toml").stderr.contains("of advice"));
    sandbox.exits(1, "check --strict orders/application.yml orders/k8s/deploy.yaml --process-time 40ms");

    let limits = serde_json::from_str::<Value>(&sandbox.read("out/drill.json")).unwrap()["limits"].take();
    let file = limits["misses"][0]["incident"].as_str().unwrap().to_lowercase().replace(' ', "-");
    sandbox.exits(1, &format!("run out/{file}.scenario.toml --seed {} --json --no-files", limits["misses"][0]["seed"]));
    for finding in limits["findings"].as_array().unwrap() {
        let replay = format!("drill orders/gate.toml --seeds 4 --json --no-files {}", words(&finding["flags"]));
        let again = serde_json::from_str(&sandbox.exits((finding["passes"] == false).into(), &replay).stdout).unwrap();
        let run = &incident(&again, &finding["incident"])["runs"][finding["seed"].as_u64().unwrap() as usize - 1];
        assert_eq!(run[finding["figure"].as_str().unwrap()], finding["to"], "{finding}");
    }
}

#[test]
fn the_files_as_they_were_reported_fail_with_nothing_more_than_their_load() {
    let sandbox = service(APPLICATION, &GATE.replace("startup_time = \"20s\"\n", ""));
    let answer = sandbox.exits(1, "drill orders/gate.toml --no-files").stdout;
    assert!(answer.starts_with("Failed:") && answer.contains("(application.yml:7): the drill passes"), "{answer}");
    assert!(answer.contains("consumers.orders.startup_time"), "{answer}");
}

#[test]
fn limits_are_set_by_flags_and_held_against_every_seed() {
    let (sandbox, drill) = (Sandbox::crash(), "drill crash.toml --set rate=12 --seeds 2 --no-files");
    let missed = sandbox.exits(1, &format!("{drill} --set drill.crash.longest_stall_ms.max=1s")).stderr;
    assert!(missed.starts_with("missed: crash: expected longest_stall_ms at most 1000"), "{missed}");
    assert!(missed.ends_with("(2 of 2 seeds miss it)\n") && missed.lines().count() == 1, "{missed}");
    assert!(sandbox.ok(&format!("{drill} --set drill.lost=0")).contains("hold on all 2 seeds"));
    let unplayed = sandbox.exits(1, &format!("{drill} --set rate=0 --set drill.hang.lost=0")).stderr;
    assert!(unplayed.contains("hang: could not be played"), "{unplayed}");
}

#[test]
fn every_command_reads_the_files_and_the_results_run_without_them() {
    let events = "[[events]]\nat = '5s'\naction = 'crash'\ntarget = 'random'\n[goal]\nlost = 0\n";
    let sandbox = service(&sound(), &format!("duration = '3m'\n{GATE}{events}"));
    for command in [
        "describe --at 1s",
        "compare --assignors range --seeds 1 --no-files",
        "sweep --vary count=4,5 --seeds 1 --no-files",
        "headroom --vary count --from 3 --to 5 --seeds 1",
        "tune --seeds 1 --no-files",
    ] {
        sandbox.ok(&format!("{command} orders/gate.toml"));
    }
    let answer = sandbox.ok("run orders/gate.toml --set import.partitions=8 --seeds 1 --out first");
    assert!(answer.contains("4 consumers, 8 partitions, 40 records/s"), "{answer}");
    std::fs::remove_dir_all(sandbox.path("orders")).unwrap();
    sandbox.ok("run first/scenario.toml --seeds 1 --out again");
    for name in ["summary.json", "findings.json", "scenario.toml"] {
        assert_eq!(sandbox.read(&format!("first/{name}")), sandbox.read(&format!("again/{name}")), "{name}");
    }
}

#[test]
fn a_run_names_the_line_that_a_finding_replaces() {
    let slow = APPLICATION.replace("max.poll.interval.ms: 10000", "session.timeout.ms: 120000");
    let events = "[[events]]\nat = '5s'\naction = 'node_loss'\ntarget = 'random'\n";
    let answer = service(&slow, &format!("duration = '4m'\n{GATE}{events}"))
        .ok("run orders/gate.toml --seeds 1 --markdown --no-files");
    assert!(answer.contains("in place of session.timeout.ms = 120000 (application.yml:7)"), "{answer}");
}

#[test]
fn errors_point_at_the_file_and_line_at_fault() {
    for (application, scenario, place) in [
        (APPLICATION.to_owned(), GATE.replace("k8s/", "k9s/"), "gate.toml:2"),
        (APPLICATION.to_owned(), GATE.replace("rate", "raet"), "gate.toml:4"),
        (APPLICATION.to_owned(), GATE.replace("rate = 40", "group = 'billing'"), "gate.toml:4"),
        (APPLICATION.to_owned(), GATE.replace("rollout", "rolout"), "gate.toml:11"),
        (APPLICATION.replace("10000", "10m"), GATE.to_owned(), "application.yml:7"),
        (
            APPLICATION.replace("max.poll.interval", "session.timeout"),
            format!("{GATE}[config]\n'group.protocol' = 'consumer'"),
            "application.yml:7",
        ),
    ] {
        let error = service(&application, &scenario).exits(2, "drill orders/gate.toml --no-files").stderr;
        assert!(error.contains(place), "{place}: {error}");
    }
}

#[test]
fn a_secret_in_an_imported_file_reaches_no_output_and_its_name_stays_text() {
    let secret = APPLICATION.replace("app.topic", "        sasl.jaas.config: Login password=\"hunter2\";\napp.topic");
    let sandbox = service("", &GATE.replace("application.yml", "<b>*.yml"));
    let printed =
        sandbox.write("orders/<b>*.yml", secret).exits(1, "drill orders/gate.toml --seeds 4 --markdown --out out");
    assert!(printed.stdout.contains(r"\<b\>\*.yml:7") && !printed.stdout.contains("<b>"), "{}", printed.stdout);
    let checked = sandbox.ok("check orders/gate.toml");
    let written = sandbox.files("out").into_values().map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(written.chain([printed.stdout, printed.stderr, checked]).all(|text| !text.contains("hunter2")));
}

#[test]
fn import_takes_each_flag_of_the_command() {
    let sandbox = Sandbox::new();
    let keys = sandbox.json("schema")["properties"]["import"]["properties"].take();
    let help = sandbox.ok("import -h");
    let flags = help.lines().filter_map(|line| line.trim_start().strip_prefix("--")?.split(' ').next());
    // A scenario may come from anyone, so it names no server for a token to be sent to.
    let flags = flags.filter(|flag| !["prometheus", "header"].contains(flag));
    let mut flags: Vec<_> = flags.chain(["files", "accept"]).map(|flag| flag.replace('-', "_")).collect();
    let mut keys: Vec<_> = keys.as_object().unwrap().keys().cloned().collect();
    [&mut flags, &mut keys].into_iter().for_each(|names| names.sort());
    assert_eq!(keys, flags);
}

#[test]
fn a_strict_check_fails_on_what_is_not_modelled() {
    let sandbox =
        Sandbox::holding("crash.toml", CRASH.replace("[config]", "[config]\npartition.assignment.strategy = 'range'"));
    sandbox.ok("check --strict crash.toml");
    sandbox.ok("check crash.toml --set client.rack=a");
    assert!(sandbox.exits(1, "check --strict crash.toml --set client.rack=a").stderr.contains("not modelled"));
    service(&sound().replace("app.topic", "        client.rack: a\napp.topic"), GATE)
        .exits(1, "check --strict orders/gate.toml");
}

#[test]
fn an_ordinary_deployment_passes_a_strict_check_once_the_rest_is_set_or_accepted() {
    let more = "          livenessProbe: {httpGet: {path: /health, port: 8080}}
          envFrom: [{secretRef: {name: orders}}]
          env: [{name: KAFKA_API_KEY, value: x}, {name: KAFKA_TOKEN, value: x}, {name: KAFKA_USER, value: x}]\n";
    let (sandbox, check) = (service(&sound(), GATE), "check --strict orders/gate.toml");
    sandbox.write("orders/k8s/deploy.yaml", format!("{DEPLOYMENT}{more}"));
    assert!(sandbox.exits(1, check).stderr.contains("found 2 things not modelled"));
    let set = sandbox.exits(1, &format!("{check} --set kubernetes.liveness=60s"));
    assert!(set.stdout.contains("secretRef") && !set.stdout.contains("livenessProbe"), "{set:?}");
    assert!(
        !sandbox
            .ok("check orders/k8s/deploy.yaml orders/application.yml --set kubernetes.liveness=60s")
            .contains("livenessProbe")
    );

    let accepting = |names: &str| GATE.replace("rate =", &format!("accept = [{names}]\nrate ="));
    sandbox.write("orders/gate.toml", accepting("'secretRef'") + "[consumers.orders.kubernetes]\nliveness = '60s'");
    assert!(sandbox.ok(check).contains("accepted"));
    sandbox.write("orders/application.yml", sound().replace("app.topic", "        client.rack: a\napp.topic"));
    sandbox.write("orders/gate.toml", accepting("'envFrom[0].secretRef', 'livenessProbe', 'client.rack'")).ok(check);
    let error = sandbox.write("orders/gate.toml", accepting("'Ref'")).exits(2, check).stderr;
    assert!(error.contains("names nothing") && error.contains("gate.toml:4"), "{error}");
}

#[test]
fn a_connect_sink_passes_a_strict_check_once_its_own_rebalances_are_accepted() {
    let sink = "name=s\nconnector.class=X\ntopics=t\n\
        consumer.override.partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor";
    let (sandbox, check) = (Sandbox::holding("sink.properties", sink), "check --strict gate.toml");
    let gate = "[import]\nfiles = ['sink.properties', 'worker.properties']\n";
    let failed = sandbox.write("worker.properties", "offset.storage.topic=o").write("gate.toml", gate).exits(1, check);
    assert!(failed.stdout.contains("connect.rebalances"), "{failed:?}");
    sandbox.write("gate.toml", format!("{gate}accept = ['connect.rebalances']")).ok(check);

    let scenario = sandbox.ok("import sink.properties");
    let line = |start| scenario.lines().find(|line| line.starts_with(start)).unwrap();
    assert!(line("backoff = \"3s\"").contains("# assumed") && line("assumed").contains("errors.backoff"), "{scenario}");
    sandbox.write("mine.toml", &scenario).ok("run mine.toml --seeds 1 --no-files");
}

#[test]
fn keys_that_cannot_bear_on_the_group_pass_a_strict_check() {
    let settings = "spring.cloud.function.definition=placeOrder; audit|store
spring.kafka.consumer.properties.partition.assignment.strategy=org.apache.kafka.clients.consumer.RangeAssignor
spring.kafka.consumer.max-poll-records=20
spring.cloud.stream.kafka.binder.auto-create-topics=false
spring.cloud.stream.bindings.placeOrder-in-0.group=orders
spring.cloud.stream.bindings.auditstore-in-0.group=audit
spring.cloud.stream.bindings.auditstore-in-0.consumer.partitioned=true
spring.cloud.stream.kafka.bindings.auditstore-in-0.consumer.enable-dlq=true";
    let check = |status, settings: &str, group: &str| {
        let sandbox = Sandbox::holding("application.properties", settings);
        sandbox.exits(status, &format!("check --strict application.properties --group {group}")).stdout
    };
    check(0, settings, "orders");
    let own = check(1, settings, "audit");
    assert!(own.contains("enable-dlq") && own.contains("partitioned") && !own.contains("definition"), "{own}");
    check(0, &settings.replace("; audit|store", ""), "orders");
    assert!(check(1, &settings.replace("placeOrder; ", ""), "orders").contains("function.definition"));
}

#[test]
fn a_line_that_the_scenario_overrides_is_named() {
    let interval = "max.poll.interval.ms = 300000 (application.yml:7) is not played";
    for (scenario, line) in [
        (format!("{GATE}[config]\nmax.poll.interval.ms = 200000"), interval),
        (format!("{GATE}[consumers.orders.config]\nmax.poll.interval.ms = 200000"), interval),
        (format!("{GATE}[consumers.orders]\ncount = 5"), "count = 4 (k8s/deploy.yaml:5) is not played"),
        (GATE.replace("rate =", "consumers = 5\nrate ="), "replicas (k8s/deploy.yaml:5) is not played"),
    ] {
        let sandbox = service(&sound(), &scenario);
        for command in ["check --json", "drill --seeds 1 --no-files --markdown"] {
            let answer = sandbox.ok(&format!("{command} orders/gate.toml"));
            assert!(answer.contains(line) && answer.matches("is not played").count() == 1, "{answer}");
        }
    }
}

#[test]
fn the_markdown_tells_of_a_refused_value_and_puts_a_warning_above_the_tables() {
    let drill = "drill orders/gate.toml --seeds 1 --no-files --markdown";
    let refused = service(&APPLICATION.replace("10000", "10m"), GATE).exits(2, drill).stdout;
    assert!(refused.starts_with("Failed:") && refused.contains("application.yml:7"), "{refused}");
    let answer = service(
        &sound()
            .replace("        max.poll.interval", "      max.poll.interval")
            .replace("        partition.", "      partition."),
        GATE,
    )
    .ok(drill);
    let (above, tables) = answer.split_once("\n|").unwrap();
    assert!(above.contains("application.yml:7") && !tables.contains("application.yml:7"), "{answer}");
}

#[test]
fn a_flag_that_would_be_ignored_is_an_error() {
    let sandbox = Sandbox::crash();
    for command in [
        "drill --set expect.evictions=0",
        "drill --set goal.evictions=0",
        "drill --set duration=1h",
        "drill --set events.0.at=1s",
        "drill --set backlog=100",
        "run --set drill.evictions=0",
        "run --set seed=2 --seed 3",
        "describe --at 1s --set expect.lost=0",
        "compare --set expect.lost=0",
        "compare --set partition.assignment.strategy=sticky",
        "sweep --vary count=4,5 --set count=6",
        "sweep --vary assignor=range,sticky --set partition.assignment.strategy=range",
        "sweep --vary expect.lost=0,1",
        "headroom --vary drill.lost",
        "tune --set goal.lost=0 --set expect.evictions=0",
        "check --set expect.lost=0",
        "check --group orders",
        "check --rate 5",
        "verify --set expect.lost=0",
    ] {
        let error = sandbox.exits(2, &format!("{command} crash.toml")).stderr;
        assert!(error.contains("would have no effect"), "{command}: {error}");
    }
    for command in ["run --out x --no-files", "sweep --restart --no-files", "sweep --shard 0/2 --figure lost"] {
        assert!(sandbox.exits(2, &format!("{command} crash.toml")).stderr.contains("cannot be used with"), "{command}");
    }
    assert!(!sandbox.path("results").exists());
}

/// The only member takes its start-up time to come back. Connecting is quick, and retention has no value.
fn guessed() -> Sandbox {
    let top = "assumed = ['consumers.worker.startup_time', 'network.connect_time', 'topics.orders.retention']\n";
    let scenario = CRASH.replace("count = 4", "count = 1\nstartup_time = '3s'").replace("1200", "12");
    let scenario = scenario.replace("\"crash\"", "'stop'\nfor = '1s'").replace("worker-3", "worker-0");
    Sandbox::holding("guessed.toml", format!("{top}{scenario}"))
}

#[test]
fn a_run_names_the_assumed_values_that_its_answer_depends_on() {
    let sandbox = guessed();
    let answer = sandbox.ok("run guessed.toml --seeds 1 --out out");
    let sentence = "The answer depends on consumers.worker.startup_time = 3s. At 12s: longest stall";
    assert!(answer.contains(sentence) && answer.lines().count() < 24, "{answer}");
    let markdown = sandbox.ok("run guessed.toml --seeds 1 --markdown --no-files");
    assert!(markdown.contains(&sentence.replace('_', r"\_")) && markdown.contains("hardly moves with network"));

    let assumed = serde_json::from_str::<Value>(&sandbox.read("out/findings.json")).unwrap()["assumed"].take();
    assert_eq!(assumed["no_effect"][0]["key"], "network.connect_time");
    assert_eq!(words(&assumed["untried"]), "topics.orders.retention");
    let [found] = &assumed["depends_on"].as_array().unwrap()[..] else { panic!("{assumed}") };
    let again = sandbox.json(&format!("run guessed.toml --json --no-files {}", words(&found["flags"])));
    assert_eq!(again[found["figure"].as_str().unwrap()], found["to"]);
    assert!(!sandbox.ok("run guessed.toml --seeds 1 --no-files --set startup_time=3s").contains("depends on"));
}

#[test]
fn a_drill_names_them_too_with_the_incident_that_shows_it() {
    let (sandbox, drill) = (guessed(), "drill guessed.toml --seeds 1 --set assumed=consumers.worker.startup_time");
    let answer = sandbox.ok(&format!("{drill} --out out"));
    assert!(answer.contains("The answer depends on consumers.worker.startup_time = 3s."), "{answer}");
    let all: Value = serde_json::from_str(&sandbox.read("out/drill.json")).unwrap();
    let found = &all["assumed"]["depends_on"][0];
    let again = sandbox.json(&format!("{drill} --json --no-files {}", words(&found["flags"])));
    assert_eq!(incident(&again, &found["incident"])["runs"][0][found["figure"].as_str().unwrap()], found["to"]);
}
