//! Each part of a member by itself, with no queue and no coordinator.

use std::rc::Rc;

use protocol::wire::Request;
use scenario::Scenario;
use trace::{ConsumerId, Event, Exit, OffsetRange, PartitionId, PoolId, Purpose, Time, stream};

use super::costs::{CostModel, Costs};
use super::fetcher::Fetcher;
use super::handlers::{Handlers, Layout};
use super::retries::Retries;
use super::{Context, Effect, Effects, Input, Member, State, Template};
use crate::cluster::Cluster;

/// Two partitions on one broker, each with 100 records at t = 0. A record takes 10 ms, and a fetch holds 40.
const SCENARIO: &str = r#"
duration = "1m"
broker.count = 1
topics.t = { partitions = 2, rate = 0, backlog = 200, record_size = "1000B" }
consumers.c = { count = 1, process_time = "10ms", startup_time = "2s", shutdown_time = "3s" }
config = { "max.partition.fetch.bytes" = 40000, "auto.offset.reset" = "earliest" }
"#;

fn test(body: impl FnOnce(&Scenario, &mut Context)) {
    let scenario = Scenario::parse("test.toml", SCENARIO).unwrap();
    let setup = scenario.setup(1);
    let (cluster, effects) =
        (&Cluster::new(&scenario, &setup.logs, 1, &[], &scenario.leadership(1)), &mut Effects::default());
    body(&scenario, &mut Context { id: ConsumerId(0), now: Time::ZERO, cluster, effects });
}

fn range(partition: u32, from: i64, to: i64) -> OffsetRange {
    OffsetRange { partition: PartitionId(partition), from, to }
}

fn handlers(layout: Layout, scenario: &Scenario) -> Handlers<'_> {
    let costs =
        Costs::new(CostModel::new(&scenario.pools[0], scenario, &scenario.logs(1)), stream(1, Purpose::Cost, 0));
    Handlers::new(
        layout,
        None,
        Time::ZERO,
        costs,
        Retries::new(&scenario.pools[0], layout, 1, stream(1, Purpose::Failure, 0)),
    )
}

#[test]
fn an_interrupted_handler_reports_what_it_has_done_and_keeps_only_the_record_in_hand() {
    test(|scenario, cx| {
        let mut handlers = handlers(Layout::Inline, scenario);
        handlers.push(&[range(0, 0, 10)]);
        handlers.start(i64::MAX, cx);
        assert_eq!(handlers.deadline(), Time::from_ms(100));
        handlers.interrupt(Time::from_ms(35), cx);
        assert_eq!((handlers.deadline(), &cx.effects.ranges[..]), (Time::from_ms(40), &[range(0, 0, 3)][..]));
        assert_eq!(handlers.abandon(0), [range(0, 4, 10)]);
    });
}

#[test]
fn workers_share_a_partition_and_a_handler_for_each_partition_does_not() {
    for (layout, waiting) in [(Layout::Workers(4), 6), (Layout::PerPartition, 8)] {
        test(|scenario, cx| {
            let mut handlers = handlers(layout, scenario);
            handlers.push(&[range(0, 0, 5), range(1, 0, 5)]);
            handlers.start(i64::MAX, cx);
            assert_eq!(handlers.waiting, waiting);
        });
    }
}

#[test]
fn a_fetcher_needs_a_position_brings_at_most_its_limit_and_hands_rewound_records_out_again() {
    test(|scenario, cx| {
        let (mut fetcher, brokers, second) =
            (Fetcher::default(), cx.cluster.brokers(&scenario.pools[0].config), Time::from_secs(1));
        fetcher.assign(&[PartitionId(0)], cx.cluster, brokers);
        fetcher.send(Time::ZERO, brokers);
        assert_eq!(fetcher.next_fetch(), Time::NEVER);

        fetcher.set_committed(PartitionId(0), Some(-70), Time::ZERO, brokers);
        fetcher.validate_positions(Time::ZERO, brokers);
        fetcher.receive(second, brokers);
        fetcher.send(second, brokers);
        assert_eq!(fetcher.next_fetch(), second + brokers.latency * 2);

        let mut batch = Vec::new();
        fetcher.receive(second * 2, brokers);
        fetcher.take(500, &mut batch);
        fetcher.rewind([range(0, -35, -30)].into());
        fetcher.take(500, &mut batch);
        assert_eq!(batch, [range(0, -70, -30), range(0, -35, -30)]);
    });
}

/// Gives the member an input at that second, and returns the effects of all the steps that follow.
fn give(member: &mut Member, input: Input, second: i64, cx: &mut Context) -> Vec<Effect> {
    cx.now = Time::from_secs(second);
    member.accept(input, cx);
    member.end_faults(cx);
    while !member.is_paused() && !member.has_exited() {
        match member.follow_up().or_else(|| member.next_step(cx.now)) {
            Some(step) => member.take(step, cx),
            None if member.client_is_due(false, cx) => {}
            None => break,
        }
    }
    member.sleep(Time::NEVER, cx);
    std::mem::take(&mut cx.effects.list)
}

fn started<'a>(scenario: &'a Scenario, cx: &mut Context) -> Member<'a> {
    let mut member = Member::new(
        "c-0",
        Rc::new(scenario.pools[0].config.clone()),
        &Template::new(scenario, cx.cluster.logs, PoolId(0), 1),
        cx,
    );
    give(&mut member, Input::Start, 0, cx);
    member
}

#[test]
fn an_application_first_polls_after_its_start_up_which_a_pause_lengthens() {
    test(|scenario, cx| {
        let mut member = started(scenario, cx);
        give(&mut member, Input::Pause(Time::from_secs(5)), 1, cx);
        let is_lookup = |effect: &Effect| matches!(effect, Effect::Send(_, Request::FindCoordinator));
        assert!(!give(&mut member, Input::Timer, 5, cx).iter().any(is_lookup));
        assert!(give(&mut member, Input::Timer, 6, cx).iter().any(is_lookup));
    });
}

#[test]
fn an_application_that_is_stopped_closes_only_after_its_shutdown_time() {
    test(|scenario, cx| {
        let mut member = started(scenario, cx);
        give(&mut member, Input::Timer, 2, cx);
        give(&mut member, Input::Stop, 3, cx);
        assert_eq!(member.application.state, State::ShuttingDown(Time::from_secs(6)));
        let is_exit = |effect: &Effect| matches!(effect, Effect::Trace(Event::Exited { exit: Exit::Closed, .. }));
        assert!(give(&mut member, Input::Timer, 6, cx).iter().any(is_exit));
    });
}
