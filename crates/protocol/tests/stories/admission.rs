//! Whom the coordinator lets in, and which assignor wins.

use trace::Assignor::{self, Range, RoundRobin, ServerRange, Sticky, Uniform};
use trace::{BrokerConfig, ConsumerConfig};

use crate::harness::*;

fn limited_to_two(configs: &[ConsumerConfig]) -> Group {
    Group::empty(BrokerConfig { max_size: 2, consumer_max_size: 2, ..broker() }, 1).with(configs)
}

fn asking_for(assignor: Assignor) -> ConsumerConfig {
    ConsumerConfig { assignors: vec![assignor], ..kip848() }
}

#[test]
fn a_full_group_turns_a_newcomer_away_and_is_not_disturbed() {
    for config in [eager(), kip848()] {
        let mut group = limited_to_two(std::slice::from_ref(&config));
        group.start("b", config.clone()).at(7.0).start("c", config).at(15.0).assert_settled(&[3, 3]);
        assert_eq!((group.when("c dies of GROUP_MAX_SIZE_REACHED"), group.rebalances()), (7.0, vec![0.0]));
    }
}

#[test]
fn during_a_rebalance_of_a_full_group_a_late_old_member_is_the_one_dropped() {
    let mut group = limited_to_two(&[eager(), eager()]);
    group.work("b", 5.0).subscribe("a", &[0, 1]).at(1.0).start("c", eager()).at(6.0);
    assert_eq!((group.when("b dies of GROUP_MAX_SIZE_REACHED"), group.when("generation 2 of 2")), (5.0, 5.0));
}

#[test]
fn a_static_member_can_skip_heartbeatsart_in_a_full_kip848_group_but_not_in_a_full_classic_one() {
    for (config, refusals) in [(made_static(kip848()), 0), (made_static(eager()), 1)] {
        let mut group = limited_to_two(&[config.clone(), config.clone()]);
        group.close("b").at(1.0).start("b", config).at(2.0);
        assert_eq!(
            (group.times("b dies of GROUP_MAX_SIZE_REACHED").len(), group.holds("b").len()),
            (refusals, 3 - 3 * refusals)
        );
    }
}

#[test]
fn a_session_timeout_outside_the_brokers_bounds_is_refused_not_clamped() {
    for (session, refusals) in [(5.9, 1), (6.0, 0), (1800.0, 0), (1800.1, 1)] {
        let mut group = Group::empty(broker(), 1);
        group.start("a", ConsumerConfig { session_timeout: secs(session), ..eager() }).at(1.0);
        assert_eq!(group.times("a dies of INVALID_SESSION_TIMEOUT").len(), refusals);
    }
}

#[test]
fn a_classic_joiner_needs_an_assignor_that_every_classic_member_lists() {
    for other in [listing(&[Range]), kip848()] {
        let mut group = Group::of(&[listing(&[Range]), listing(&[RoundRobin, Range]), other]);
        group.start("d", listing(&[RoundRobin])).at(5.0).assert_settled(&[2, 2, 2]);
        assert_eq!((group.when("d dies of INCONSISTENT_GROUP_PROTOCOL"), group.rebalances()), (0.0, vec![]));
    }
}

#[test]
fn each_classic_member_votes_for_its_first_assignor_that_all_list() {
    let mut group = Group::of(&[listing(&[Range, RoundRobin]), listing(&[Sticky, RoundRobin, Range])]);
    // A tie.
    assert_eq!((group.view().assignor, group.holds("a")), (Some(Range), vec![0, 1, 2]));
    // The leader prefers range, and assigns by what won all the same.
    group.start("c", listing(&[RoundRobin, Range])).at(3.0);
    assert_eq!((group.view().assignor, group.holds("a")), (Some(RoundRobin), vec![0, 3]));
    // Once the others are gone, b's first choice counts.
    group.close("a").close("c").at(6.0);
    assert_eq!(group.view().assignor, Some(Sticky));
}

#[test]
fn under_kip848_members_that_name_no_assignor_do_not_vote() {
    let mut group = Group::stable(2, kip848());
    assert_eq!(group.view().assignor, Some(Uniform));
    group.start("c", asking_for(ServerRange)).at(12.0).assert_settled(&[2, 2, 2]);
    assert_eq!(group.view().assignor, Some(ServerRange));
    assert_eq!(group.close("c").at(13.0).view().assignor, Some(Uniform));
}

#[test]
fn a_static_restart_raises_the_epoch_only_if_it_turns_the_vote() {
    for (assignor, epoch) in [(Uniform, 3), (ServerRange, 4)] {
        let mut group = Group::stable(2, made_static(kip848()));
        group.close("b").at(0.5).start("b", made_static(asking_for(assignor))).at(12.0).assert_settled(&[3, 3]);
        assert_eq!(group.generation(), epoch);
    }
}

#[test]
fn an_assignor_that_the_broker_lacks_is_fatal() {
    let mut group = Group::empty(BrokerConfig { consumer_assignors: vec![Uniform], ..broker() }, 1);
    assert_eq!(group.start("a", asking_for(ServerRange)).at(1.0).when("a dies of UNSUPPORTED_ASSIGNOR"), 0.0);
}
