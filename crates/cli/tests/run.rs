//! `run`: its flags, its exit statuses and its files' contents.

use serde_json::Value;

use crate::support::{CRASH, Sandbox};

fn with(extra: &str) -> Sandbox {
    Sandbox::holding("crash.toml", format!("{CRASH}\n{extra}"))
}

fn column(csv: &str, name: &str) -> Vec<f64> {
    let place = csv.lines().next().unwrap().split(',').position(|it| it == name).unwrap();
    csv.lines().skip(1).map(|row| row.split(',').nth(place).unwrap().parse().unwrap()).collect()
}

#[test]
fn json_is_one_run_unless_seeds_are_asked_for() {
    let sandbox = with("");
    let all = sandbox.json("run crash.toml --json --no-files --seed 5 --seeds 3");
    let mut stalls = Vec::new();
    for (index, seed) in (5..8).enumerate() {
        let one = sandbox.json(&format!("run crash.toml --json --no-files --seed {seed}"));
        assert_eq!(one, all["runs"][index]);
        assert_eq!((&one["seed"], &one["format_version"]), (&Value::from(seed), &Value::from(1)));
        stalls.push(one["longest_stall_ms"].as_i64().unwrap());
    }
    stalls.sort();
    assert!(stalls[0] < stalls[2], "timer phases should matter: {stalls:?}");
    assert_eq!(all["median"]["longest_stall_ms"], stalls[1]);
    assert_eq!(all["worst"]["longest_stall_ms"], stalls[2]);
}

#[test]
fn set_takes_a_property_or_a_path() {
    let sandbox = with("");
    let summary =
        sandbox.json("run crash.toml --json --no-files --set session.timeout.ms=20000 --set consumers.worker.count=6");
    assert!((17_000..23_100).contains(&summary["longest_stall_ms"].as_i64().unwrap()), "{summary}");
    assert_eq!(summary["members"].as_array().unwrap().len(), 6);
}

#[test]
fn a_change_of_protocol_says_what_it_dropped() {
    let sandbox = with("");
    let answer = sandbox.ok("run crash.toml --no-files --assignor Uniform");
    assert!(
        answer.contains("KIP-848") && answer.contains("note:") && answer.contains(" session.timeout.ms"),
        "{answer}"
    );
    assert!(
        sandbox.exits(0, "run crash.toml --no-files --json --assignor uniform").stderr.contains("session.timeout.ms")
    );
}

#[test]
fn without_seeds_the_one_run_decides_and_with_them_the_seed_that_broke_is_named() {
    let runs = with("").json("run crash.toml --json --no-files --seeds 12");
    let stalls: Vec<i64> =
        runs["runs"].as_array().unwrap().iter().map(|run| run["longest_stall_ms"].as_i64().unwrap()).collect();
    let first = (0..6).min_by_key(|&index| stalls[index]).unwrap();
    let broken = (first..12).find(|&index| stalls[index] > stalls[first]).unwrap();

    let sandbox = with(&format!("[expect]\nlongest_stall_ms = {{ max = {} }}", stalls[first]));
    assert!(sandbox.ok(&format!("run crash.toml --no-files --seed {}", first + 1)).contains("[expect] holds"));
    let missed = sandbox.exits(1, &format!("run crash.toml --json --seed {} --seeds 6", first + 1));
    assert!(missed.stderr.contains(&format!("seed {} gave {}", broken + 1, stalls[broken])), "{missed:?}");
    assert_eq!(missed.stdout, sandbox.read("results/crash/summary.json"), "a miss still gives its results");
}

#[test]
fn bad_input_names_the_place_and_the_cure() {
    let sandbox = with("[alert]\nlgo = 5");
    let line = CRASH.lines().count() + 3;
    let error = sandbox.exits(2, "run crash.toml").stderr;
    assert!(error.contains(&format!("crash.toml:{line}")) && error.contains("`lag`"), "{error}");
    assert!(!sandbox.path("results").exists());

    let sandbox = with("");
    sandbox.write("large.toml", vec![b'#'; 9_000_000]).write("utf16.toml", b"\xff\xfed\0");
    for (arguments, expected) in [
        ("run missing.toml", "no file or bundled scenario named `missing.toml`"),
        ("run .", "it is a folder"),
        ("run large.toml", "larger than the limit of 8.4 MB"),
        ("run utf16.toml", "save it as UTF-8"),
        ("run crash.toml --set session.timout.ms=1", "session.timeout.ms"),
        ("run crash.toml --set heartbeat.interval.ms=60000", "heartbeat.interval.ms"),
        ("run crash.toml --set count", "KEY=VALUE"),
        ("run crash.toml --assignor stiky", "sticky"),
        ("run crash.toml --seeds 0", "--seeds"),
        ("run crash.toml --member worker-0", "--trace"),
        ("run crash.toml --no-files --trace --member wroker-0", "worker-0"),
    ] {
        let printed = sandbox.exits(2, arguments);
        assert!(printed.stderr.contains(expected) && printed.stdout.is_empty(), "{arguments}: {printed:?}");
    }
}

#[test]
fn a_scenario_from_standard_input_or_from_windows_gives_the_same_run() {
    let sandbox = with("");
    let expected = sandbox.ok("run crash.toml --json --no-files");
    let saved = format!("\u{feff}{}", CRASH.replace('\n', "\r\n"));
    sandbox.command("run - --json --no-files").write_stdin(saved).assert().success().stdout(expected);
}

#[test]
fn the_resolved_scenario_repeats_the_run_byte_for_byte() {
    let sandbox = Sandbox::new();
    sandbox.write("in/crash.toml", CRASH.replace("rate = 1200", "rate = { csv = \"traffic.csv\" }"));
    sandbox.write("in/traffic.csv", "time,rate\n0,600\n20,1800\n");
    sandbox.ok("run in/crash.toml --out first --seed 7 --assignor cooperative-sticky --set consumers.worker.count=5");
    std::fs::remove_dir_all(sandbox.path("in")).unwrap();
    sandbox.ok("run first/scenario.toml --out again");
    let (first, again) = (sandbox.files("first"), sandbox.files("again"));
    // The pictures and the page carry the scenario's name, which is its file's.
    for name in first.keys().filter(|name| [".json", ".csv", ".toml"].iter().any(|ending| name.ends_with(ending))) {
        assert!(first[name] == again[name], "{name} differs");
    }
}

#[test]
fn every_process_and_thread_count_gives_the_same_bytes() {
    let sandbox = with("");
    let results = ["1", "2", "5"].map(|threads| {
        let mut command =
            sandbox.command("run crash.toml --seeds 7 --set consumers.worker.process_time={mean=\\\"1ms\\\"}");
        let answer = command.env("RAYON_NUM_THREADS", threads).assert().success().get_output().stdout.clone();
        (answer, sandbox.files("results/crash"))
    });
    assert!(results[0] == results[1] && results[0] == results[2]);
}

#[test]
fn the_csv_files_agree_with_the_summary() {
    let sandbox = with("");
    let summary = sandbox.json("run crash.toml --json --out out");
    let near = |key: &str, value: f64| assert!((summary[key].as_f64().unwrap() - value).abs() <= 1.0, "{key}: {value}");
    let most = |values: Vec<f64>| values.into_iter().fold(0.0, f64::max);
    let (stalls, rebalances) = (sandbox.read("out/stalls.csv"), sandbox.read("out/rebalances.csv"));
    near("longest_stall_ms", most(column(&stalls, "length_ms")));
    near("stalled_partition_ms", column(&stalls, "length_ms").iter().sum());
    near("longest_rebalance_ms", most(column(&rebalances, "length_ms")));
    near(
        "longest_rebalance_ms",
        ["barrier_ms", "sync_ms", "callbacks_ms"].iter().map(|it| column(&rebalances, it)[0]).sum(),
    );
    near("duplicates", column(&sandbox.read("out/duplicates.csv"), "records").iter().sum());
    near("peak_lag", most(column(&sandbox.read("out/timeline.csv"), "lag")));
    assert!(rebalances.contains(",eviction,worker-3,session_timeout,"), "{rebalances}");
    assert!(sandbox.read("out/trace.csv").contains("4000.000,worker-3,exited,crashed\n"));
}

#[test]
fn writing_files_changes_no_figure() {
    let sandbox = Sandbox::new();
    for name in ["12x96-article", "migration", "zombie-restart", "kip848-worst"] {
        assert_eq!(sandbox.ok(&format!("run {name} --json")), sandbox.ok(&format!("run {name} --json --no-files")));
    }
}

#[test]
fn a_name_cannot_become_a_formula() {
    let sandbox = Sandbox::new();
    sandbox.write("minus.toml", CRASH.replace("topics.orders", "topics.-A1-B1")).ok("run minus.toml --out out");
    let stalls = sandbox.read("out/stalls.csv");
    assert!(stalls.lines().count() > 1 && stalls.lines().skip(1).all(|row| row.starts_with("'-A1-B1,")), "{stalls}");
}

#[test]
fn the_trace_shows_messages_and_can_be_narrowed() {
    let sandbox = with("");
    let whole = sandbox.ok("run crash.toml --no-files --trace");
    for expected in
        ["-> Heartbeat", "REBALANCE_IN_PROGRESS", "-> JoinGroup", "<- SyncGroup", "-> OffsetCommit", "evicted"]
    {
        assert!(whole.contains(expected), "{expected}");
    }
    let wanted = |line: &&str| {
        let mut words = line.split_whitespace();
        (10.0..=20.0).contains(&words.next().unwrap().parse::<f64>().unwrap()) && words.next() == Some("worker-1")
    };
    let narrowed = sandbox.ok("run crash.toml --no-files --trace --member worker-1 --from 10s --until 20s");
    assert!(narrowed.contains("JoinGroup"));
    assert_eq!(Vec::from_iter(narrowed.lines()), Vec::from_iter(whole.lines().filter(wanted)));
}

#[test]
fn a_file_that_is_no_scenario_or_lacks_its_ending_gets_a_hint() {
    let sandbox = with("");
    sandbox.write("c.properties", "group.id=orders").write("mine.toml", "");
    assert!(sandbox.exits(2, "run c.properties").stderr.contains("rebalance-sim import c.properties"));
    assert!(sandbox.exits(2, "run mine").stderr.contains("did you mean `mine.toml`"));
}

#[test]
fn a_worker_on_a_record_that_never_ends_is_named_as_stuck() {
    let scenario = "duration = '2m'\ntopics.t = { partitions = 2, rate = 20 }
        consumers.w = { count = 1, process_time = '10ms', workers = 4, queue = 100 }
        events = [{ at = '10s', action = 'poison', partition = 1, cost = 'forever' }]";
    let answer = Sandbox::new().write("pool.toml", scenario).ok("run pool.toml --no-files --seeds 1");
    assert!(
        answer.contains("Records waited up to 110 s. Stalled: a worker of w-0 is stuck on a record of t-1"),
        "{answer}"
    );
}

#[test]
fn lag_that_drains_between_rebalances_does_not_count_as_one_long_drain() {
    let summary = Sandbox::new().json("run forty-pods --set count=10 --set duration=8m --seeds 4 --no-files --json");
    assert!(summary["worst"]["drain_ms"].as_f64().unwrap() < 5_000.0, "{}", summary["worst"]);
}
