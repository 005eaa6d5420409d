//! What the field cases claim across settings and seeds, which one `[expect]` cannot say.

use crate::scenarios::{figure, under_each_protocol};
use crate::support::Sandbox;

#[test]
fn evictions_start_where_a_full_batch_passes_the_poll_interval() {
    let evictions =
        |factor| figure(&format!("slow-downstream --set duration=16m --set events.0.factor={factor}"), "evictions");
    assert_eq!(evictions(29), 0.0);
    assert!(evictions(31) > 0.0);
}

#[test]
fn newcomers_wait_for_the_record_in_hand_under_every_protocol() {
    for settled in under_each_protocol("idle-newcomers --set process_time=4m", "settled_at_ms") {
        assert!((240_000.0..246_000.0).contains(&settled), "{settled} ms");
    }
}

#[test]
fn duplicates_jump_where_the_final_commit_no_longer_fits() {
    let repeats = |seconds| figure(&format!("long-drain --set shutdown_time={seconds}s"), "duplicates") > 0.0;
    assert_eq!([2, 7, 9, 12].map(repeats), [false, false, true, true]);
}

#[test]
fn slow_records_in_a_worker_pool_are_normal_and_an_endless_one_is_not() {
    let pool = "--set workers=16 --set queue=100 --set duration=3m --set expect={} --json --no-files";
    let sandbox = Sandbox::new();
    let tail = r#"--set 'process_time={ p50 = "100ms", p99 = "10s" }'"#;
    let deployed = sandbox.json(&format!("run killed-closing-fits --set rate=30 {tail} {pool}"));
    assert!(deployed["verdict"] == "healthy" && deployed["caught_up_at_ms"].as_i64() < Some(90_000), "{deployed}");
    assert_eq!(sandbox.json(&format!("run green-pods {pool}"))["verdict"], "stalled");
}

#[test]
fn a_kip848_handover_varies_by_seconds_with_the_seed() {
    let handovers = (1..=8).map(|seed| figure(&format!("kip848-handover --seed {seed}"), "longest_handover_ms"));
    let (least, most) = handovers.fold((f64::MAX, 0.0_f64), |(least, most), one| (least.min(one), most.max(one)));
    assert!(most - least > 2_000.0, "{least} to {most} ms");
}

#[test]
fn a_group_that_still_loops_or_cannot_roll_has_no_recovery_time() {
    for scenario in ["long-record", "green-pods-liveness", "assignor-switch"] {
        let summary = Sandbox::new().json(&format!("run {scenario} --json --no-files"));
        assert!(summary["caught_up_at_ms"].is_null() && summary["drain_ms"].is_null(), "{scenario}: {summary}");
    }
}
