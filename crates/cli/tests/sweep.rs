use std::collections::BTreeMap;

use crate::support::{CRASH, Sandbox};

/// Three cells of three seeds. The broker refuses the first.
const SWEEP: &str = "sweep crash.toml --vary session.timeout.ms=4000,10000,20000 --seeds 3";
const RESULTS: [&str; 4] = ["sweep.csv", "cells.csv", "sweep.svg", "report.html"];

/// Good for files in which only the last cell of a row can have a comma.
fn rows(csv: &str) -> Vec<BTreeMap<&str, &str>> {
    let header: Vec<_> = csv.lines().next().unwrap().split(',').collect();
    csv.lines().skip(1).map(|line| header.iter().copied().zip(line.splitn(header.len(), ',')).collect()).collect()
}

#[test]
fn each_row_is_what_run_gives_and_a_refused_cell_says_why() {
    let sandbox = Sandbox::crash();
    sandbox.write("fewer.toml", CRASH.replace("partitions = 12", "partitions = 8"));
    let text = sandbox.ok(
        "sweep crash.toml fewer.toml --vary session.timeout.ms=4000,10000 --vary assignor=range,sticky --seeds 2 --out out",
    );
    assert!(text.starts_with("8 cells of 2 seeds: 4 healthy, 4 refused."), "{text}");
    let csv = sandbox.read("out/sweep.csv");
    let rows = rows(&csv);
    assert_eq!(rows.len(), 16);
    for row in rows {
        if row["session.timeout.ms"] == "4000" {
            assert!(row["verdict"] == "refused" && row["refusal"].contains("INVALID_SESSION_TIMEOUT"), "{row:?}");
            continue;
        }
        let run =
            format!("run {}.toml --assignor {} --seed {} --json --no-files", row["file"], row["assignor"], row["seed"]);
        assert_eq!(sandbox.json(&run)["stalled_partition_ms"].to_string(), row["stalled_partition_ms"]);
    }
}

#[test]
fn merged_shards_are_the_same_bytes_as_one_machine_on_one_thread() {
    let sandbox = Sandbox::crash();
    sandbox.command(&format!("{SWEEP} --out whole")).env("RAYON_NUM_THREADS", "1").assert().success();
    for (shard, folder) in ["a", "b", "a", "c"].into_iter().enumerate() {
        sandbox.ok(&format!("{SWEEP} --shard {shard}/4 --out {folder}"));
    }
    sandbox.ok("sweep --merge c a b --out merged");
    for name in RESULTS {
        assert!(sandbox.read(&format!("whole/{name}")) == sandbox.read(&format!("merged/{name}")), "{name} differs");
    }
}

#[test]
fn a_merge_names_every_shard_that_is_missing_mismatched_or_unfinished() {
    let sandbox = Sandbox::crash();
    for shard in [0, 1] {
        sandbox.ok(&format!("{SWEEP} --shard {shard}/4 --out parts"));
    }
    sandbox.ok(&format!("{SWEEP} --set rate=100 --shard 2/4 --out parts"));
    let whole = sandbox.read("parts/shard-1-of-4.jsonl");
    sandbox.write("parts/shard-1-of-4.jsonl", &whole[..whole.len() - 5]);

    let error = sandbox.exits(2, "sweep --merge parts --out merged").stderr;
    for problem in ["has 1 of its 2 runs", "another version of the scenario crash", "shards 2/4, 3/4 are missing"] {
        assert!(error.contains(problem), "{error}");
    }
    assert!(!sandbox.path("merged").exists());
}

#[test]
fn a_shard_of_the_first_release_merges_by_itself_and_not_with_one_whose_verdicts_are_measured() {
    let sandbox = Sandbox::crash();
    let old = include_str!("stored/shard-0-of-1.jsonl");
    sandbox.write("old/shard-0-of-1.jsonl", old);
    sandbox.exits(0, "sweep --merge old --out merged");
    let table = sandbox.read("merged/sweep.csv");
    let rows: Vec<_> = table.lines().collect();
    assert!(rows[0].ends_with(",retries,given_up,refusal") && rows.len() == 5, "{table}");
    assert!(rows[1..].iter().all(|row| row.contains(",145441,") && row.ends_with(",40,0,0,0,0,0,0,0,")), "{table}");
    sandbox.exits(0, "sweep crash.toml --vary count=3,4 --seeds 1 --shard 1/2 --out old");
    let refusal = sandbox.exits(2, "sweep --merge old --out mixed").stderr;
    assert!(refusal.contains("of rebalance-sim, not"), "{refusal}");
}

#[test]
fn an_interrupted_sweep_keeps_its_runs_and_goes_on() {
    let sandbox = Sandbox::crash();
    let (command, file) = (format!("{SWEEP} --shard 0/1 --out out"), "out/shard-0-of-1.jsonl");
    sandbox.ok(&command);
    // A changed verdict shows that the run is kept, and not played again.
    let whole = sandbox.read(file).replacen(r#"["healthy""#, r#"["stalled""#, 1);
    assert!(whole.contains("stalled"));
    sandbox.write(file, &whole[..whole.find("\n[6,").unwrap() + 9]);

    let error = sandbox.exits(2, &command.replace("--seeds 3", "--seeds 4")).stderr;
    assert!(error.contains("unfinished sweep that has --seeds 3, not 4"), "{error}");
    assert!(sandbox.exits(0, &command).stderr.contains("6 of 9 runs"));
    assert_eq!(sandbox.read(file), whole);
    sandbox.ok(&format!("{command} --restart"));
    assert!(!sandbox.read(file).contains(r#"["stalled""#));
}

#[test]
fn mistakes_are_refused_before_any_run() {
    let sandbox = Sandbox::crash();
    for (flags, message) in [
        ("--vary session.timout.ms=1,2", "did you mean `session.timeout.ms`"),
        ("--vary process_time=fast,slow", "fast"),
        ("--vary assignor=range,stiky", "sticky"),
        ("--vary process_time=fast,slow", "--vary process_time"),
        ("--vary count=2,3 --vary consumers.worker.count=4,5", "the same setting"),
        ("--vary assignor=range,uniform --vary group.protocol=classic", "the same setting"),
        ("--vary rate=1 --vary rate=2", "varied twice"),
        ("--vary rate=1..1000 --vary count=1..1000", "1000000 cells"),
        ("--vary rate=1,2 --shard 2/2", "the last is 1/2"),
        ("--vary rate=1,2 --figure peak_lg", "peak_lag"),
    ] {
        let error = sandbox.exits(2, &format!("sweep crash.toml {flags}")).stderr;
        assert!(error.contains(message), "{flags}: {error}");
    }
    assert!(!sandbox.path("results").exists());
}

#[test]
fn json_has_each_cell_with_its_spread_or_its_refusal() {
    let json = Sandbox::new().json("sweep crash --vary session.timeout.ms=1,10000 --seeds 2 --no-files --json");
    let [refused, ran] = [&json["cells"][0], &json["cells"][1]];
    assert!(refused["refused"].is_string() && ran["refused"].is_null(), "{json}");
    assert!(ran["values"]["session.timeout.ms"] == "10000" && ran["verdicts"]["healthy"] == 2, "{json}");
    assert!((7e3..14e3).contains(&ran["longest_stall_ms"]["max"].as_f64().unwrap()) && ran["lost"]["max"] == 0.0);
}

#[test]
fn cells_are_ranked_by_the_goal_and_so_are_merged_ones() {
    let sandbox = Sandbox::holding("hot.toml", include_str!("answers/hot-partition-autoscaled.toml"));
    // With 24 pods nothing stalls, and the hot partition is still half an hour behind.
    let sweep = "sweep hot.toml --vary process_time=8ms,2ms --vary autoscale.min=24,4 --seeds 1";
    let text = sandbox.ok(&format!("{sweep} --markdown --out whole"));
    assert!(text.contains("2 of 4 cells meet the goal."), "{text}");
    let rows: Vec<Vec<_>> = text.lines().map(|line| line.split('|').map(str::trim).skip(1).collect()).collect();
    let rows: Vec<_> = rows.iter().filter(|row| row.len() > 4).collect();
    assert_eq!([rows[0][2], rows[0][4]], ["**Goal**", "**Longest delay**"]);
    let ranked: Vec<_> = rows[2..].iter().map(|row| row[..3].join(" ")).collect();
    assert_eq!(ranked, ["2ms 24 met", "2ms 4 met", "8ms 24 missed", "8ms 4 missed"]);
    assert!(rows[4][4].contains(" min"), "{text}");

    sandbox.ok(&format!("{sweep} --shard 0/1 --out parts"));
    let cells = sandbox.json("sweep --merge parts --json --out merged")["cells"].clone();
    for cell in cells.as_array().unwrap() {
        assert_eq!(cell["meets_goal"], cell["max_delay_ms"]["max"].as_f64().unwrap() <= 60e3, "{cell}");
    }
    let csv = sandbox.read("merged/cells.csv");
    assert_eq!(self::rows(&csv).iter().map(|row| row["goal_seeds"]).collect::<Vec<_>>(), ["0", "0", "1", "1"]);
    assert!(sandbox.read("merged/report.html") == sandbox.read("whole/report.html"));
}

#[test]
fn a_goal_may_be_varied_or_out_of_reach() {
    let sandbox = Sandbox::crash();
    let text = sandbox.ok("sweep crash.toml --vary goal.longest_stall_ms.max=1000,20000 --seeds 2 --no-files");
    assert!(text.starts_with("1 of 2 cells meets the goal."), "{text}");
    let text = sandbox.ok("sweep crash.toml --set goal.processed.min=1e9 --vary rate=100,200 --seeds 2 --no-files");
    let text = text.replace('\n', " ");
    assert!(text.starts_with("No cell meets the goal.") && text.contains("worst seed: rate=200"), "{text}");
}
