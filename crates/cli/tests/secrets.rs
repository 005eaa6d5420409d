//! A password on the command line reaches no output.

use crate::support::Sandbox;

const SECRET: &str = "hunter2";
/// From version 0.1.0, which stored `--set sasl.password=hunter2 --vary ssl.key.password=hunter2a,hunter2b`.
const OLD_SHARD: &str = include_str!("stored/shard-0-of-1.jsonl");

/// All that the command prints, after checking that and all that it writes to `out`.
#[track_caller]
fn keeps_quiet(sandbox: &Sandbox, status: i32, command: &str) -> String {
    let printed = sandbox.exits(status, command);
    let printed = printed.stdout + &printed.stderr;
    assert!(!printed.contains(SECRET), "{command}\n{printed}");
    let written = sandbox.path("out").exists().then(|| sandbox.files("out"));
    for (name, bytes) in written.into_iter().flatten() {
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{command}: {name}");
    }
    printed
}

#[test]
fn no_command_prints_or_stores_a_secret() {
    let secrets = r#"--set sasl.password=hunter2 --set=ssl.key.password=hunter2
        --set 'consumers.worker.config.sasl.jaas.config=Login required password="hunter2";'
        --set 'consumers.worker.config={ "basic.auth.user.info" = "me:hunter2", "max.poll.records" = 7 }'"#;
    let sandbox = Sandbox::crash();
    for command in [
        "run crash.toml --seeds 1 --out out",
        "run crash.toml --seeds 1 --markdown --out out",
        "compare crash.toml --assignors range --seeds 1 --markdown --out out",
        "drill crash.toml --seeds 1 --markdown --out out",
        "tune crash.toml --set goal.lost=0 --seeds 1 --markdown --out out",
        "headroom crash.toml --vary rate --seeds 1 --markdown",
        "sweep crash.toml --vary sasl.oauthbearer.client.secret=hunter2a,hunter2b --seeds 1 --markdown --out out",
        "sweep crash.toml --vary sasl.password=hunter2a,hunter2b --seeds 1 --json --out out",
        "sweep crash.toml --vary sasl.password=hunter2a==,hunter2b== --seeds 1 --markdown --out out",
        r#"sweep crash.toml --vary 'config={sasl.password="hunter2a"},{sasl.password="hunter2b"}' --shard 0/2 --out out"#,
        "check crash.toml --json",
    ] {
        keeps_quiet(&sandbox, 0, &format!("{command} {secrets}"));
    }
}

#[test]
fn the_printed_command_repeats_the_run_without_the_secret() {
    let sandbox = Sandbox::crash();
    let command = r#"compare crash.toml --assignors range --seeds 1 --no-files
        --set 'config={ sasl.password = "hunter2", session.timeout.ms = 20000 }'"#;
    let text = keeps_quiet(&sandbox, 0, &format!("{command} --markdown"));
    let again = text.lines().find_map(|line| line.strip_prefix("rebalance-sim ")).unwrap();
    let json = sandbox.json(&format!("{again} --json --no-files"));
    assert_eq!(json, sandbox.json(&format!("{command} --json")));
    assert!(json["variants"][0]["median"]["longest_stall_ms"].as_f64() > Some(17e3), "{json}");
}

#[test]
fn no_error_repeats_a_secret() {
    let sandbox = Sandbox::crash();
    for flags in [
        "--set sasl.pasword:hunter2",
        "--set sasel.password=hunter2",
        "--set sasl.password hunter2",
        "--set =hunter2",
        "--set 'sasl.password hunter2'",
        "--set sasl.jaas.config=Login required password=hunter2",
        "--set count=3,sasl.password=hunter2",
        "--set events.0.config.ssl.key.password=hunter2",
        "--set 'config={ sasl.password = \"hunter2 }'",
        "--sett sasl.password=hunter2",
        "--sett=sasl.password=hunter2",
        "--sasl.password=hunter2",
        "--seeds sasl.password=hunter2",
        "sasl.password=hunter2",
        "--vary sasel.password=hunter2,hunter2",
        "--vary sasl.password=hunter2,,x",
        "--vary count=3,sasl.password=hunter2,3",
        "--vary count=3,sasl.password=hunter2a==,hunter2b==,hunter2c",
    ] {
        for command in ["run", "sweep"] {
            keeps_quiet(&sandbox, 2, &format!("{command} crash.toml --no-files {flags}"));
        }
    }
}

#[test]
fn a_shard_of_the_first_release_merges_and_its_secrets_stay_in_it() {
    assert!(OLD_SHARD.contains(SECRET));
    let sandbox = Sandbox::holding("parts/shard-0-of-1.jsonl", OLD_SHARD);
    let text = keeps_quiet(&sandbox, 0, "sweep --merge parts --out out");
    assert!(text.starts_with("2 of 4 cells meet the goal."), "{text}");
}

#[test]
fn numbers_and_switches_are_shown_only_under_a_property_that_is_known_to_be_no_secret() {
    let sandbox = Sandbox::crash();
    for (axis, is_shown) in [
        ("receive.buffer.bytes=1000,65536", true),
        ("consumers.worker.config.check.crcs=true,false", true),
        ("client.rack=hunter2a,hunter2b", false),
        ("ssl.key.password=1000,65536", false),
    ] {
        let text = keeps_quiet(&sandbox, 0, &format!("sweep crash.toml --vary {axis} --seeds 1 --markdown --no-files"));
        assert_eq!([text.contains(axis), !text.contains("REDACTED")], [is_shown; 2], "{text}");
    }
    let old = OLD_SHARD
        .replace("ssl.key.password", "send.buffer.bytes")
        .replace("hunter2a", "1000")
        .replace("hunter2b", "65536");
    let text = keeps_quiet(&Sandbox::holding("parts/shard-0-of-1.jsonl", old), 0, "sweep --merge parts --out out");
    assert!(text.contains("65536"), "{text}");
}
