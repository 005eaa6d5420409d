//! Whole runs: one rebalance under each assignor, and the hour-long workloads of `docs/performance.md`.

use std::hint::black_box;
use std::time::Duration;

use criterion::{Criterion, SamplingMode, criterion_group, criterion_main};
use rebalance_sim::trace::Assignor;
use rebalance_sim::{Draft, Scenario};

/// Members and partitions.
const GROUPS: [(u32, u32); 3] = [(12, 96), (100, 1_000), (1_000, 10_000)];
const WORKLOADS: [(&str, &str); 5] = [
    ("hour-tail", include_str!("workloads/hour-tail.toml")),
    ("hour-12", include_str!("workloads/hour-12.toml")),
    ("hour-12-tail", include_str!("workloads/hour-12-tail.toml")),
    ("hour-1000", include_str!("workloads/hour-1000.toml")),
    ("deploy-1000", include_str!("workloads/deploy-1000.toml")),
];

fn scenario(text: &str, assignor: Assignor) -> Scenario {
    let mut draft = Draft::parse("bench.toml", text).expect("the workload parses");
    draft.set_assignor(assignor);
    draft.check().expect("the workload is valid")
}

/// Times each scenario, and prints what it simulates beside the timing.
fn time(criterion: &mut Criterion, name: &str, text: &str, assignors: &[Assignor]) {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat).sample_size(10);
    group.warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    for &assignor in assignors {
        let scenario = scenario(text, assignor);
        let mut last = None;
        group.bench_function(assignor.to_string(), |bencher| {
            bencher.iter(|| last = Some(rebalance_sim::run(black_box(&scenario)).expect("the run finishes")));
        });
        if let Some(summary) = last {
            let (longest, all) = (summary.longest_stall_ms, summary.stalled_partition_ms);
            println!("{:24}simulated: longest stall {longest} ms, {all} partition-ms in all\n", "");
        }
    }
}

fn rebalances(criterion: &mut Criterion) {
    for (members, partitions) in GROUPS {
        let text = format!(
            "duration = '30s'
            topics.orders = {{ partitions = {partitions}, rate = {} }}
            consumers.worker = {{ count = {members}, process_time = {{ p50 = '60us', p99 = '800us' }} }}
            events = [{{ at = '5s', action = 'scale', target = 'worker', count = {} }}]",
            members * 4_000,
            members + 2,
        );
        time(criterion, &format!("join/{members}x{partitions}"), &text, &Assignor::ALL);
    }
}

fn workloads(criterion: &mut Criterion) {
    for (name, text) in WORKLOADS {
        time(criterion, name, text, &[Assignor::Range, Assignor::CooperativeSticky, Assignor::Uniform]);
    }
}

criterion_group!(benches, rebalances, workloads);
criterion_main!(benches);
