//! The output folder: whole or not at all, and never at the cost of a file that is not ours.

use std::fs;

use crate::support::{CRASH, Sandbox};

#[test]
fn a_run_writes_its_files_under_results() {
    let sandbox = Sandbox::crash();
    let answer = sandbox.ok("run crash.toml");
    let names: Vec<String> = sandbox.files("results/crash").into_keys().collect();
    let expected = ".rebalance-sim duplicates.csv findings.json rebalances.csv report.html scenario.toml stall-windows.png \
        stall-windows.svg stalls.csv summary.json timeline.csv trace.csv";
    assert_eq!(names.join(" "), expected);
    assert!(answer.contains("results/crash/report.html"), "{answer}");
    assert_eq!(sandbox.read("results/crash/summary.json"), sandbox.ok("run crash.toml --json --no-files"));
}

#[test]
fn no_files_means_none() {
    let sandbox = Sandbox::crash();
    sandbox.ok("run crash.toml --no-files");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 1);
}

#[test]
fn running_again_replaces_our_files_and_leaves_the_others() {
    let sandbox = Sandbox::crash();
    sandbox.write("out/notes.txt", "mine");
    sandbox.ok("run crash.toml --out out --seeds 2");
    assert!(sandbox.path("out/seeds.csv").exists());
    sandbox.ok("run crash.toml --out out --seed 9");
    sandbox.ok("run crash.toml --out fresh --seed 9");
    let mut files = sandbox.files("out");
    assert_eq!(files.remove("notes.txt").unwrap(), b"mine");
    assert!(files == sandbox.files("fresh"), "a stale file is left: {:?}", files.keys());
}

#[test]
fn a_file_that_is_not_ours_stops_the_run_before_anything_is_written() {
    let sandbox = Sandbox::crash();
    sandbox.write("out/timeline.csv", "mine");
    assert!(sandbox.exits(2, "run crash.toml --out out").stderr.contains("will not overwrite out/timeline.csv"));
    assert_eq!(Vec::from_iter(sandbox.files("out")), [("timeline.csv".to_owned(), b"mine".to_vec())]);
}

#[test]
fn a_file_of_ours_that_was_edited_is_no_longer_ours() {
    let sandbox = Sandbox::crash();
    sandbox.ok("run crash.toml --out out --seeds 2");
    sandbox.write("out/seeds.csv", "my column");
    sandbox.ok("run crash.toml --out out");
    assert_eq!(sandbox.read("out/seeds.csv"), "my column");

    let before = sandbox.write("out/scenario.toml", "# my edit").files("out");
    sandbox.exits(2, "run crash.toml --out out --seed 2");
    assert!(before == sandbox.files("out"));
}

#[test]
fn the_input_is_never_changed() {
    let sandbox = Sandbox::crash();
    sandbox.write("scenario.toml", CRASH);
    assert!(sandbox.exits(2, "run scenario.toml --out .").stderr.contains("is an input"));
    assert_eq!(sandbox.read("scenario.toml"), CRASH);

    sandbox.ok("run crash.toml --out out");
    let before = sandbox.files("out");
    sandbox.exits(2, "run out/scenario.toml --out out --seed 2");
    assert!(before == sandbox.files("out"));
    sandbox.ok("run out/scenario.toml --out out");
    assert_eq!(before["scenario.toml"], sandbox.files("out")["scenario.toml"]);
}

#[test]
fn a_name_cannot_lead_out_of_results() {
    let sandbox = Sandbox::new();
    sandbox.write("in/...toml", CRASH).ok("run in/...toml");
    assert!(!sandbox.path("summary.json").exists() && !sandbox.path("results/summary.json").exists());
    assert!(sandbox.path("results/scenario/summary.json").exists());
}

#[test]
fn a_file_where_the_folder_should_be_is_a_clear_failure() {
    let sandbox = Sandbox::crash();
    assert!(sandbox.exits(3, "run crash.toml --out crash.toml/out").stderr.contains("is not a folder"));
    assert_eq!(sandbox.read("crash.toml"), CRASH);
}

#[cfg(unix)]
#[test]
fn a_link_is_neither_followed_nor_replaced() {
    let sandbox = Sandbox::crash();
    sandbox.ok("run crash.toml --out out");
    fs::rename(sandbox.path("out/summary.json"), sandbox.path("kept.json")).unwrap();
    std::os::unix::fs::symlink("../kept.json", sandbox.path("out/summary.json")).unwrap();
    let kept = sandbox.read("kept.json");
    sandbox.exits(2, "run crash.toml --out out --seed 2");
    assert!(sandbox.path("out/summary.json").is_symlink());
    assert_eq!(sandbox.read("kept.json"), kept);
}

/// A limit on file size stands in for a full disk: the early probe fits under it, and the page does not.
#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_the_last_results_whole() {
    let sandbox = Sandbox::crash();
    sandbox.ok("run crash.toml --out out");
    let before = sandbox.files("out");
    assert!(before.values().any(|file| file.len() > 64 << 10));
    for folder in ["out", "new"] {
        let script = format!("trap '' XFSZ; ulimit -f 64; exec \"$0\" run crash.toml --seed 2 --out {folder}");
        let mut shell = std::process::Command::new("bash");
        shell.args(["-c", &script, crate::support::binary()]).current_dir(sandbox.path(""));
        let output = shell.output().unwrap();
        assert_eq!(output.status.code(), Some(3));
        assert!(String::from_utf8_lossy(&output.stderr).contains(&format!("cannot write to {folder}")));
    }
    assert!(before == sandbox.files("out"));
    assert!(!sandbox.path("new").exists());
}

/// The same limit, left to kill the command, stands in for Ctrl-C in the middle of a write.
#[cfg(unix)]
#[test]
fn the_next_run_clears_what_a_killed_one_left_and_nothing_else() {
    let sandbox = Sandbox::crash();
    let hidden = || {
        let names = fs::read_dir(sandbox.path("out")).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names: Vec<_> = names.filter_map(|name| name.into_string().ok()).collect();
        names.retain(|name| name.starts_with(".rebalance-sim") && sandbox.path("out").join(name).is_dir());
        names.sort();
        names
    };
    let mut shell = std::process::Command::new("bash");
    let script = "ulimit -c 0 -f 64; exec \"$0\" drill crash.toml --seeds 1 --out out";
    shell.args(["-c", script, crate::support::binary()]).current_dir(sandbox.path(""));
    assert_eq!(shell.output().unwrap().status.code(), None);
    assert_eq!(hidden().len(), 1);

    sandbox.write("out/.rebalance-simBefore/report.html", "from a version that took no lock");
    sandbox.write("out/.rebalance-simMyCopy/notes.txt", "mine");
    let running = fs::File::open(
        sandbox.write("out/.rebalance-simActive/.staging-lock", "").path("out/.rebalance-simActive/.staging-lock"),
    )
    .unwrap();
    running.lock().unwrap();
    sandbox.ok("run crash.toml --seeds 1 --out out");
    assert_eq!(hidden(), [".rebalance-simActive", ".rebalance-simMyCopy"]);
}

#[test]
fn the_journal_of_a_running_sweep_is_left_alone() {
    let (sandbox, journal) = (Sandbox::crash(), "out/shard-0-of-1.jsonl");
    let sweep = "sweep crash.toml --seeds 1 --shard 0/1 --out out";
    sandbox.ok(sweep);
    let running = fs::File::open(sandbox.path(journal)).unwrap();
    running.lock().unwrap();
    sandbox.ok("run crash.toml --seeds 1 --out out");
    assert!(sandbox.exits(2, sweep).stderr.contains("another sweep is writing"));
    running.unlock().unwrap();
    assert!(sandbox.exits(0, sweep).stderr.contains("1 of 1 run"));
}
