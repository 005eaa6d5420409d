use crate::support::Sandbox;

pub const PROPERTIES: &str = "group.id=orders\nsasl.password=hunter2\nmax.poll.records=400\n";
pub const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\nspec: {replicas: 3}\n";

#[test]
fn two_commands_lead_from_a_users_files_to_a_run() {
    let sandbox = Sandbox::new();
    sandbox.write("c.properties", PROPERTIES).write("app.yaml", DEPLOYMENT);
    let printed = sandbox.exits(0, "import c.properties app.yaml --rate placed=10 --partitions 6 --process-time 3ms");
    assert!(printed.stdout.contains("# c.properties:3") && printed.stdout.contains("[topics.placed]"));
    assert!(printed.stderr.contains("assumed; set it with --client"), "{}", printed.stderr);
    assert!(!format!("{printed:?}").contains("hunter2"));
    let summary = sandbox.write("mine.toml", &printed.stdout).json("run mine.toml --json --no-files");
    assert_eq!((&summary["produced"], &summary["final_replicas"]), (&6_000.into(), &3.into()));
}

#[test]
fn a_dash_is_standard_input() {
    let output = Sandbox::new().command("import -").write_stdin(PROPERTIES).assert().success();
    assert!(String::from_utf8_lossy(&output.get_output().stdout).contains("# stdin:3"));
}

#[test]
fn a_refused_setting_is_a_warning_and_the_scenario_still_runs() {
    let sandbox = Sandbox::new();
    let printed = sandbox.write("c.properties", "max.poll.interval.ms=10m").exits(0, "import c.properties");
    assert!(printed.stderr.contains("refused: c.properties:1") && printed.stderr.contains("write 600000"));
    sandbox.write("mine.toml", &printed.stdout).ok("run mine.toml --no-files");
}

#[test]
fn bad_input_says_what_to_do_next() {
    let sandbox = Sandbox::new();
    sandbox.write("a.properties", PROPERTIES).write("b.properties", "group.id=audit").write("notes.txt", "hello");
    sandbox.write("old.log.gz", b"\x1f\x8b\x08\0");
    for (arguments, words) in [
        ("notes.txt", "these kinds of file are read"),
        ("a.properties b.properties", "--group"),
        ("missing.log", "cannot read missing.log"),
        ("old.log.gz", "zcat"),
        ("a.properties --rate fast", "records a second"),
        ("a.properties --process-time 3", "add a unit"),
        ("a.properties --since yesterday", "as the log does"),
    ] {
        let printed = sandbox.exits(2, &format!("import {arguments}"));
        assert!(printed.stdout.is_empty() && printed.stderr.contains(words), "{printed:?}");
    }
}

#[cfg(unix)]
#[test]
fn input_that_never_ends_is_given_up_and_a_long_log_is_not() {
    let sandbox = Sandbox::new();
    for command in ["import /dev/zero", "check /dev/zero"] {
        assert!(sandbox.exits(2, command).stderr.contains("/dev/zero goes on and on"));
    }
    let error = |line: &str| {
        let output = sandbox.command("import -").write_stdin(line.repeat(1_100_000)).output().unwrap();
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(error("y\n").contains("stdin goes on and on"));
    assert!(!error("2026-03-24 02:00:00 up\n").contains("goes on and on"));
}

/// A file of `import`'s own cases, imported with these flags as `mine.toml`.
fn imported(text: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::holding("case", text);
    sandbox.write("mine.toml", sandbox.ok(&format!("import case {flags}")));
    sandbox
}

#[test]
fn keda_scales_no_further_than_the_partitions_of_its_triggers_topic() {
    let manifests = include_str!("../../import/tests/cases/keda-topic/manifests.yaml");
    // Both topics fall behind. The rollout is left out, as its surge pods would count.
    let flags = "--partitions orders=4 --partitions clicks=30 --rate 1000 --process-time 5ms";
    let peak = |manifests: &str| {
        let sandbox = imported(manifests, flags);
        let scenario = sandbox.read("mine.toml");
        sandbox.write("mine.toml", scenario.split_once("[[events]]").unwrap().0);
        sandbox.json("run mine.toml --json --no-files")["peak_replicas"].as_u64().unwrap()
    };
    assert_eq!(peak(manifests), 4);
    assert!(peak(&manifests.replace("topic: orders", "topic: clicks")) > 20);
}

#[test]
fn the_lag_of_one_partition_is_drained_by_one_member() {
    let describe = include_str!("../../import/tests/cases/hot-lag/describe.txt");
    let summary = imported(describe, "--process-time 1ms --rate 1").json("run mine.toml --json --no-files");
    assert_eq!(summary["peak_lag"], 200_000);
    assert!((200_000..205_000).contains(&summary["drain_ms"].as_u64().unwrap()), "{summary}");
}
