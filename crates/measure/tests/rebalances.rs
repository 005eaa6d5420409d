use rebalance_sim_measure::{HoldUp, Phases, Wait};
use trace::*;

use crate::script::*;

#[test]
fn a_crash_splits_into_five_phases() {
    let mut script = Script::new(100.0, topic(2, 0.0));
    let [a, b] = script.stable(PACE, [&[0], &[1]]);
    script.exit(10.0, b, Exit::Crashed);
    script.evict(54.0, b, Timeout::Session, 9.0);
    script.event(55.0, Event::Rejoining { consumer: a });
    script.generation(59.0, 2, 1, Some(a));
    script.callback(59.5, 61.5, a, Callback::Assign, &[1]);
    script.event(61.75, Event::FirstFetch { consumer: a });
    let (summary, history) = script.finish();

    let rebalance = &history.rebalances[0];
    let [detection, barrier, sync, callbacks, first_fetch] = [44.0, 5.0, 0.5, 2.0, 0.25].map(secs);
    assert_eq!(rebalance.phases, Phases { detection, barrier, sync, callbacks, first_fetch });
    assert_eq!((rebalance.timer, rebalance.consumer, rebalance.finished), (Some(Timeout::Session), Some(b), true));
    assert_eq!(rebalance.held_up, Some(HoldUp { consumer: a, doing: Wait::Batch, waited: secs(5.0), timer: None }));
    assert_eq!((summary.longest_rebalance_ms, summary.evictions, rebalance.partitions_moved), (7_500, 1, 1));
}

#[test]
fn a_second_round_belongs_to_its_rebalance_and_another_trigger_does_not() {
    let run = |trigger| {
        let mut script = Script::new(30.0, topic(2, 0.0));
        let [a] = script.stable(PACE, [&[0, 1]]);
        let b = script.start(4.0, "worker-1", PACE);
        script.trigger(4.0, Trigger::Join, b);
        script.generation(6.0, 2, 2, Some(a));
        script.revoke(6.1, a, &[1]);
        script.assign(6.1, a, &[]);
        script.trigger(6.2, trigger, a);
        script.assign(6.3, b, &[]);
        script.generation(9.0, 3, 2, Some(b));
        script.assign(9.1, a, &[]);
        script.assign(9.2, b, &[1]);
        script.assign(20.0, b, &[]);
        let (_, history) = script.finish();
        history.rebalances.iter().map(|one| (one.length().ms(), one.rounds)).collect::<Vec<_>>()
    };
    assert_eq!(run(Trigger::SecondRound), [(5_200, 2)]);
    assert_eq!(run(Trigger::Subscription), [(2_100, 1), (3_000, 1)]);
}

#[test]
fn a_barrier_names_the_hung_member_and_the_timer_that_ended_the_wait() {
    let mut script = Script::new(100.0, topic(2, 0.0));
    let [a, b] = script.stable(PACE, [&[0], &[1]]);
    script.fault(1.0, b, Fault::Blocked);
    script.trigger(5.0, Trigger::Subscription, a);
    script.evict(31.0, b, Timeout::Poll, 1.0);
    script.generation(31.0, 2, 1, Some(b));
    script.assign(31.0, a, &[1]);
    let (summary, history) = script.finish();

    let expected = HoldUp { consumer: b, doing: Wait::Blocked, waited: secs(26.0), timer: Some(Timeout::Poll) };
    assert_eq!((summary.rebalances, history.rebalances[0].held_up), (1, Some(expected)));
}

#[test]
fn a_barrier_that_never_opens_lasts_to_the_end() {
    let mut script = Script::new(100.0, topic(2, 0.0));
    let [a, b] = script.stable(PACE, [&[0], &[1]]);
    script.fault(1.0, b, Fault::Blocked);
    script.trigger(5.0, Trigger::Subscription, a);
    let (summary, history) = script.finish();

    assert_eq!((summary.longest_rebalance_ms, history.rebalances[0].finished), (95_000, false));
    assert_eq!(history.rebalances[0].held_up.map(|held_up| held_up.consumer), Some(b));
}

#[test]
fn a_new_group_waits_out_the_initial_delay() {
    let mut script = Script::new(10.0, topic(1, 0.0));
    let a = script.start(0.0, "worker-0", PACE);
    script.trigger(0.0, Trigger::Join, a);
    script.generation(3.0, 1, 1, None);
    script.assign(3.0, a, &[0]);
    let (summary, history) = script.finish();

    assert_eq!((summary.generations, summary.group_pause_ms, summary.partitions_moved), (1, 3_000, 0));
    assert_eq!(history.rebalances[0].held_up.unwrap().doing, Wait::InitialDelay);
}

#[test]
fn epochs_are_one_rebalance_until_the_last_member_has_its_partitions() {
    let mut script = Script::new(60.0, topic(3, 0.0));
    let [a] = script.stable(PACE, [&[0, 1, 2]]);
    let joiners = [2, 3].map(|epoch| {
        let consumer = script.start(4.0, &format!("worker-{epoch}"), PACE);
        script.trigger(4.0, Trigger::Join, consumer);
        script.event(4.0, Event::Epoch { epoch });
        script.event(4.0, Event::State(GroupState::Reconciling));
        consumer
    });
    script.callback(7.0, 8.0, a, Callback::Revoke, &[1, 2]);
    script.assign(9.0, joiners[0], &[1]);
    script.event(10.0, Event::State(GroupState::Stable));
    script.event(10.001, Event::Rejoining { consumer: joiners[1] });
    script.callback(10.5, 12.0, joiners[1], Callback::Assign, &[2]);
    script.event(12.0, Event::Rejoined { consumer: joiners[1] });
    let (summary, history) = script.finish();

    assert_eq!((summary.rebalances, summary.generations, summary.longest_rebalance_ms), (1, 2, 8_000));
    let phases = history.rebalances[0].phases;
    assert_eq!([phases.barrier, phases.sync, phases.callbacks], [3.0, 2.5, 2.5].map(secs));
    assert_eq!(history.rebalances[0].held_up.map(|one| (one.consumer, one.doing)), Some((a, Wait::Heartbeat)));
}

#[test]
fn epochs_without_the_coordinators_states_end_at_the_last_assignment() {
    let mut script = Script::new(60.0, topic(2, 0.0));
    let [a, b] = script.stable(PACE, [&[0, 1], &[]]);
    script.trigger(4.0, Trigger::Join, b);
    script.event(4.0, Event::Epoch { epoch: 2 });
    script.revoke(7.0, a, &[1]);
    script.assign(9.0, b, &[1]);
    let (summary, history) = script.finish();

    assert_eq!((summary.longest_rebalance_ms, history.rebalances[0].finished), (5_000, true));
    let phases = history.rebalances[0].phases;
    assert_eq!([phases.barrier, phases.sync], [3.0, 2.0].map(secs));
}

#[test]
fn only_the_longest_rebalances_keep_messages() {
    let mut script = Script::new(30_000.0, topic(1, 0.0));
    let [consumer] = script.stable(PACE, [&[0]]);
    let send = |script: &mut Script, at, api| {
        let message = Message { consumer, api, leg: Leg::Request, generation: None, arrives: secs(at) };
        script.event(at, Event::Message(message));
    };
    for round in 1..=220 {
        let at = f64::from(round) * 100.0;
        send(&mut script, at - 0.5, Api::Heartbeat);
        send(&mut script, at - 0.001, Api::JoinGroup);
        script.trigger(at, Trigger::Rejoin, consumer);
        let end = at + 1.0 + f64::from(round) / 4.0;
        script.generation(end - 0.5, round + 1, 1, None);
        send(&mut script, end - 0.5, Api::SyncGroup);
        script.assign(end, consumer, &[]);
        send(&mut script, end + 3.0, Api::Heartbeat);
    }
    let (_, history) = script.finish();

    let apis = |place: usize| history.rebalances[place].messages.iter().map(|sent| sent.1.api).collect::<Vec<_>>();
    assert_eq!((apis(0), apis(219)), (vec![], vec![Api::JoinGroup, Api::SyncGroup]));
    assert_eq!((0..220).filter(|&place| !apis(place).is_empty()).count(), 200);
    assert!(!history.events.iter().any(|(_, event)| matches!(event, Event::Message(_))));
}

#[test]
fn a_member_has_kafkas_own_metrics_under_kafkas_names() {
    let mut script = Script::new(2_000.0, topic(2, 100.0));
    let [consumer, _] = script.stable(PACE, [&[0], &[1]]);
    script.event(200.0, Event::Rebalanced { consumer, latency: secs(1.0) });
    script.event(300.0, Event::Rebalanced { consumer, latency: secs(2.0) });
    script.event(400.0, Event::RecordsLagMax { consumer, records: 70 });
    let json = serde_json::to_value(script.finish().0).unwrap();

    let member = &json["members"][0];
    assert_eq!((&member["rebalance-latency-avg"], &member["rebalance-latency-max"]), (&1500.into(), &2000.into()));
    assert_eq!((&member["rebalance-rate-per-hour"], &member["records-lag-max"]), (&1.33.into(), &70.into()));
    assert_eq!((&member["load_percent"], &json["format_version"]), (&5.0.into(), &1.into()));
    assert!(json["members"][1]["rebalance-latency-avg"].is_null());
}

#[test]
fn a_barrier_names_what_the_last_member_did_for_most_of_the_wait() {
    let doing = |woke| {
        let mut script = Script::new(200.0, topic(2, 0.0));
        let [a, b] = script.stable(PACE, [&[0], &[1]]);
        script.fault(50.0, b, Fault::Paused);
        script.trigger(100.0, Trigger::Subscription, a);
        script.heal(woke, b, Fault::Paused);
        script.generation(110.0, 2, 2, Some(b));
        script.finish().1.rebalances[0].held_up.unwrap().doing
    };
    assert_eq!((doing(108.0), doing(102.0)), (Wait::Paused, Wait::Heartbeat));
}

#[test]
fn a_stable_coordinator_does_not_end_the_rebalance_of_a_member_at_work() {
    let mut script = Script::new(60.0, topic(1, 0.0));
    let [consumer] = script.stable(PACE, [&[0]]);
    script.trigger(4.0, Trigger::Subscription, consumer);
    script.event(4.0, Event::Epoch { epoch: 2 });
    script.event(9.0, Event::Rejoining { consumer });
    script.event(10.0, Event::State(GroupState::Stable));
    script.event(15.0, Event::Rejoined { consumer });

    assert_eq!(script.finish().0.longest_rebalance_ms, 11_000);
}
