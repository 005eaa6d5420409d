//! Safety while faults last, and recovery once they stop.

use measure::{Detail, Measure, Summary, Verdict};
use rebalance_sim_sim::{Description, Simulation};
use scenario::{Action, Client, OnCommitFailure, Scenario};
use trace::{Assignor, CommitMode, Committable, ConsumerConfig, GroupState, Logs, OffsetReset, Protocol, Time};

use crate::checker::{Book, Checker};
use crate::generator::{self, Style};

#[test]
fn random_scenarios_keep_kafkas_promises() {
    generator::on_seeds(300, |seed| {
        let text = generator::scenario(seed, Style::Wild);
        check(&crate::scenario(&text), seed).map_err(|violation| format!("{violation}\nseed = {seed}\n{text}"))
    });
}

pub fn check(scenario: &Scenario, seed: u64) -> Result<(), String> {
    let setup = scenario.setup(seed);
    let mut checker = Checker::new(scenario, &setup.logs, Measure::new(&setup, Detail::Summary));
    let mut simulation = Simulation::new(scenario, &setup, seed, &mut checker);
    simulation.run_until(Time::NEVER).map_err(|error| error.to_string())?;
    let group = simulation.describe();
    simulation.finish().map_err(|error| error.to_string())?;
    checker.violation.map_or(Ok(()), Err)?;
    let summary = checker.inner.finish(&study::Baselines::new(scenario, &setup.logs)).summary;
    check_records(scenario, &setup.logs, &checker.partitions, checker.repeats, &summary)?;

    // A pod that exits when a rebalance fails its commit starts another with its return, so that can go on for ever.
    if scenario.pools.iter().any(|pool| pool.kubernetes.is_some() && pool.on_commit_failure == OnCommitFailure::Exit) {
        return Ok(());
    }
    let alive = checker.members.iter().filter(|member| member.alive).count();
    let settled = matches!(group.state, GroupState::Stable | GroupState::Empty) && group.members.len() == alive;
    require(settled, || format!("the group is {:?} with {} of {alive} members", group.state, group.members.len()))?;
    for described in &group.partitions {
        let (assigned, held) = (
            described.member.map(|index| group.members[index].consumer),
            checker.partitions[described.partition.index()].holder,
        );
        require(assigned.is_none() || assigned == held, || {
            format!("{:?} is assigned to {assigned:?} and held by {held:?}", described.partition)
        })?;
    }
    check_recovery(scenario, &group, &summary)
}

fn require(holds: bool, promise: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(promise()) }
}

/// Produced = processed once + lost + waiting.
fn check_records(
    scenario: &Scenario,
    logs: &Logs,
    books: &[Book],
    repeats: i64,
    summary: &Summary,
) -> Result<(), String> {
    // What a topic gets while nobody subscribes to it does not count.
    let all = logs.partitions().map(|partition| logs.end(partition, scenario.duration)).sum();
    let produced: i64 = if subscriptions_differ(scenario) { summary.produced.min(all) } else { all };
    let once: i64 = books.iter().map(Book::processed).sum();
    let figures = [summary.produced, summary.processed, summary.duplicates, summary.lost];
    require(figures[..3] == [produced, once + repeats, repeats], || {
        format!("{figures:?} against {produced}, {once} once, {repeats} again")
    })?;
    // Workers finish out of order, so they leave gaps that are not losses.
    let pooled = scenario.pools.iter().any(|pool| pool.workers > 0);
    let passed_over = if pooled { 0 } else { books.iter().map(|book| book.furthest() - book.processed()).sum() };
    require((passed_over..=produced - once).contains(&figures[3]), || {
        format!("{} lost, {passed_over} passed over", figures[3])
    })?;

    let commits_after_work = scenario.pools.iter().all(|pool| {
        let config = &pool.config;
        let early =
            config.policies.commit.committable == Committable::Delivered || config.protocol == Protocol::Consumer;
        let is_automatic = config.commit == CommitMode::Auto || config.policies.commit.before_handover;
        !(is_automatic && early) && config.auto_offset_reset == OffsetReset::Earliest
    });
    if commits_after_work && scenario.topics.iter().all(|topic| topic.retention.is_none()) {
        require(summary.lost == 0, || format!("{} records were lost", summary.lost))?;
        let ahead = books.iter().position(|book| book.highest_commit > book.contiguous());
        require(ahead.is_none(), || format!("partition {ahead:?} was committed ahead of the work"))?;
    }
    Ok(())
}

/// Once faults stop, a group with spare capacity settles, balanced, with every partition held.
fn check_recovery(scenario: &Scenario, group: &Description, summary: &Summary) -> Result<(), String> {
    // A classic static member comes back with no rebalance. So Kafka itself can leave partitions to nobody: those
    // added while the leader was away, and those that a cooperative member died before it could give up.
    let grows = scenario.events.iter().any(|event| matches!(event.action, Action::AddPartitions { .. }));
    let may_orphan = |config: &ConsumerConfig| config.instance_id.is_some() && (grows || !config.is_eager());
    let orphans = group.protocol == Protocol::Classic && scenario.pools.iter().any(|pool| may_orphan(&pool.config));
    let complete = group.partitions.iter().all(|partition| partition.member.is_some());
    if group.members.is_empty() || subscriptions_differ(scenario) || (orphans && !complete) {
        return Ok(());
    }
    let unheld = group.partitions.iter().find(|partition| partition.member.is_none());
    require(unheld.is_none(), || format!("nobody has {unheld:?}"))?;
    let loads = || group.members.iter().map(|member| member.assignment.len());
    // kafka-go's `roundrobin` starts each topic at the first member.
    let has_kafka_go = scenario.pools.iter().any(|pool| pool.client == Client::KafkaGo);
    let by_topic = matches!(group.assignor, Some(Assignor::Range | Assignor::ServerRange))
        || has_kafka_go && group.assignor == Some(Assignor::RoundRobin);
    let spread = loads().max().unwrap_or(0) - loads().min().unwrap_or(0);
    require(spread <= if by_topic { scenario.topics.len() } else { 1 }, || format!("loads differ by {spread}"))?;
    // With little to spare, a burst's backlog can outlast the run.
    let draining = summary.verdict == Verdict::CatchingUp && summary.max_load_percent > 50.0;
    require(summary.verdict == Verdict::Healthy || draining, || format!("the verdict is {:?}", summary.verdict))
}

fn subscriptions_differ(scenario: &Scenario) -> bool {
    scenario.events.iter().any(|event| matches!(event.action, Action::Subscribe { .. }))
        || scenario.pools.iter().any(|pool| pool.topics.len() < scenario.topics.len())
}
