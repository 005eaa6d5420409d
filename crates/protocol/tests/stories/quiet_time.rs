//! A driver may take routine heartbeats and commits as read. That must change nothing that follows.

use rebalance_sim_protocol::client::Skipped;
use trace::{CommitTimer, ConsumerConfig, PartitionId, Policies, Time, WaitsForApp};

use crate::harness::*;

/// Returns whether both sides agreed to it.
fn rest(group: &mut Group, name: &str) -> bool {
    let (now, identity, client) = (group.now, group.identity(name), &group.member(name).client);
    let (willing, generation, arrives) =
        (client.can_skip_heartbeats(secs(0.002)), client.member().unwrap().1, client.next_heartbeat());
    let period = client.heartbeat_period();
    let rests = willing && group.coordinator.skip_heartbeats(now, &identity, generation, arrives, period);
    group.member(name).skipped.heartbeats = rests;
    rests
}

fn wake(group: &mut Group, name: &str) {
    let (now, identity, member) = (group.now, group.identity(name), group.member(name));
    member.skipped = Skipped::default();
    let last = member.client.skip_heartbeats(now);
    if let Some(epoch) = group.coordinator.resume_heartbeats(now, &identity, last) {
        group.member(name).client.set_epoch(epoch);
    }
}

#[test]
fn a_member_that_rested_is_evicted_when_one_that_beat_would_be() {
    for config in [eager(), kip848()] {
        for crash_at in [0.5, 98.5] {
            let (mut played, mut rested) = (Group::stable(1, config.clone()), Group::stable(1, config.clone()));
            assert!(rest(&mut rested, "a"));
            wake(rested.at(crash_at), "a");
            assert_eq!(rested.times("a -> "), NEVER);
            assert_eq!(rested.crash("a").at(200.0).evictions(), played.at(crash_at).crash("a").at(200.0).evictions());
        }
    }
}

#[test]
fn a_member_that_rested_beats_on_in_its_old_phase() {
    let mut group = Group::stable(1, eager());
    assert!(rest(&mut group, "a"));
    wake(group.at(98.5), "a");
    assert_eq!(group.at(104.0).times("a -> "), [100.0, 103.0]);
}

#[test]
fn nobody_rests_while_its_next_heartbeat_would_bring_news() {
    for (config, woken) in [(eager(), None), (kip848(), Some("a"))] {
        let mut group = Group::stable(2, config.clone());
        assert!(rest(&mut group, "a"));
        wake(group.close("b").at(0.5), "a");
        assert_eq!((rest(&mut group, "a"), group.woken.as_slice()), (false, &[woken][..]));
        assert!(rest(group.at(1.5), "a"));

        let mut group = Group::stable(1, config);
        group.fail_over(0.2).at(0.5);
        assert_eq!((rest(&mut group, "a"), group.woken.as_slice()), (false, &[None][..]));
    }
    let mut group = Group::stable(1, kip848());
    assert!(!rest(group.at(GROWTH + 0.5), "a"));
    assert!(!rest(Group::stable(1, kip848()).subscribe("a", &[0, 1]), "a"));
}

#[test]
fn nobody_rests_with_a_request_in_flight_or_with_heartbeats_that_come_too_late() {
    assert!(!rest(Group::stable(1, eager()).at(1.001), "a"));
    let client_rests = |config: ConsumerConfig, round_trip| {
        Group::stable(1, config).member("a").client.can_skip_heartbeats(secs(round_trip))
    };
    assert_eq!([6.9, 7.0].map(|round_trip| client_rests(eager(), round_trip)), [true, false]);
    assert_eq!([4.9, 5.0].map(|round_trip| client_rests(kip848(), round_trip)), [true, false]);
    assert!(!client_rests(ConsumerConfig { request_timeout: secs(1.0), ..eager() }, 1.0));

    // The barrier renewed a's session at 2 s. Its late sync renews nothing, and its next heartbeat is due at 13 s.
    let mut group = Group::stable(3, eager());
    group.close("c").at(1.5).at(2.0025).pause("b", 8.0).at(10.5);
    assert_eq!((group.state(), rest(&mut group, "a"), rest(&mut group, "b")), (trace::GroupState::Stable, true, false));
}

#[test]
fn a_member_is_woken_when_it_is_replaced() {
    for config in [eager(), kip848()] {
        let mut group = Group::of(&[made_static(config), kip848()]);
        group.start("a", made_static(eager())).at(0.5);
        assert_eq!(group.woken, [Some("a")]);
    }
}

#[test]
fn skipped_auto_commits_slip_with_the_polls_unless_their_timer_is_in_the_background() {
    for (commit_timer, expected) in [(CommitTimer::InPoll, (19.5, 4, 6.0)), (CommitTimer::Background, (21.5, 5, 5.0))] {
        let config = ConsumerConfig {
            policies: changed(Policies::JAVA, |it| it.commit.timer = commit_timer),
            ..auto_committing(eager())
        };
        let mut group = Group::stable(1, config);
        let client = &mut group.member("a").client;
        assert!(client.skip_auto_commits(secs(0.0), secs(1.5), secs(1.0)).is_none());
        let series = client.skip_auto_commits(secs(0.0), secs(22.0), secs(1.0)).unwrap();
        assert_eq!((series.last.secs_f64(), series.count, series.every.secs_f64()), expected);
    }
}

#[test]
fn a_commit_that_is_taken_as_read_is_stored_and_renews_a_classic_session() {
    let mut group = Group::stable(1, eager());
    let identity = group.crash("a").at(5.0).identity("a");
    assert_eq!(
        [1, 2].map(|generation| group.coordinator.would_accept_commit(secs(5.0), &identity, generation)),
        [true, false]
    );
    group.coordinator.apply_skipped_commit(secs(5.0), secs(4.0), &identity, &[(PartitionId(0), 7)]);
    assert_eq!(group.coordinator.session_deadline(&identity), Some(secs(14.0)));
    assert_eq!((group.committed(0), group.at(20.0).evictions()), (Some(7), vec![14.0]));

    let mut group = Group::stable(1, kip848());
    let identity = group.identity("a");
    assert_eq!([2, 3].map(|epoch| group.coordinator.would_accept_commit(Time::ZERO, &identity, epoch)), [true, false]);
    assert!(!group.fail_over(1.0).coordinator.would_accept_commit(Time::ZERO, &identity, 2));
}

#[test]
fn records_flow_freely_except_around_callbacks_reconnections_and_closing() {
    let delivers = |group: &mut Group| group.member("a").client.delivers_freely();
    let mut group = Group::stable(2, cooperative());
    group.member("a").revoke_time = secs(1.0);
    group.start("c", cooperative());
    // In mid-join, in the revoke callback, and after it.
    assert_eq!([1.5, 2.5, 3.5].map(|at| delivers(group.at(at))), [true, false, true]);
    assert!(!delivers(group.close("a")));
    assert!(!delivers(Group::stable(1, eager()).fail_over(1.0).at(1.01)));
    assert!(!delivers(Group::stable(1, eager()).work("a", 30.0).at(25.0)));

    let mut group = Group::stable(1, kip848());
    group.work("a", 5.0).start("b", kip848());
    assert_eq!([0.5, 1.5, 6.0].map(|at| delivers(group.at(at))), [true, false, true]);
}

#[test]
fn a_client_does_not_rest_through_the_end_of_its_own_session() {
    let policies = changed(Policies::JAVA.rebalancing_in_background(WaitsForApp::Nothing), |it| {
        it.membership.gives_up_when_cut_off = true
    });
    let mut group = Group::stable(1, ConsumerConfig { policies, heartbeat_interval: secs(6.0), ..eager() });
    // Its last good heartbeat was at 1 s. The one at 7 s met the old broker, and the next is due at 13 s.
    assert!(!rest(group.at(5.0).fail_over(0.5).at(8.0), "a"));
    assert_eq!(group.at(12.0).when("a is rejoining"), 11.0);
}
