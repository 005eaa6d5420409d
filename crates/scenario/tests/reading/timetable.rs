use rebalance_sim_scenario::{Live, Target};
use trace::PoolId;

use crate::{secs, small};

const NAMES: [&str; 4] = ["worker-10", "worker-1", "worker-2", "worker-0"];

fn live(names: &[&'static str]) -> Vec<Live<'static>> {
    (0..)
        .zip(names)
        .map(|(number, &name)| Live {
            name,
            pool: PoolId(0),
            process: (PoolId(0), number),
            leader: name == "worker-2",
            holder: false,
        })
        .collect()
}

#[test]
fn repeats_come_in_time_order_up_to_until() {
    let scenario = small(
        "[[events]]\nat = '10s'\naction = 'gc_pause'\ntarget = 'worker-1'\nfor = '2s'\nevery = '20s'\nuntil = '50s'\n\
         [[events]]\nat = '30s'\naction = 'scale'\ncount = 6\nevery = '45s'",
    );
    let timetable = scenario.timetable(1);
    let times: Vec<_> = timetable.iter().map(|one| (one.at.ms() / 1000, one.event)).collect();
    assert_eq!(times, [(10, 0), (30, 0), (30, 1), (50, 0), (75, 1)]);
    assert_eq!(timetable[0].until(), Some(secs(12)));
    assert_eq!(scenario.label(&timetable[0], &["worker-1"]), "GC pause of worker-1 for 2 s");
    assert_eq!(scenario.label(&timetable[2], &[]), "scale worker to 6");
}

#[test]
fn a_name_hits_that_member_alone_and_the_leader_is_found() {
    let scenario = small("[[events]]\nat = '1s'\naction = 'crash'\ntarget = 'worker-1'");
    let occurrence = scenario.timetable(1)[0];
    assert_eq!(scenario.events[0].action.target().unwrap().resolve(&occurrence, &live(&NAMES)), [1]);
    assert_eq!(Target::Leader.resolve(&occurrence, &live(&NAMES)), [2]);
    assert_eq!(Target::Leader.resolve(&occurrence, &live(&NAMES[..2])), [1]);
    assert_eq!(Target::Random.resolve(&occurrence, &[]), [0; 0]);
}

#[test]
fn a_random_target_depends_on_the_seed_and_not_on_the_order_of_members() {
    let scenario = small("[[events]]\nat = '0s'\naction = 'crash'\ntarget = 'random'\nevery = { mean = '2s' }");
    let victims = |seed, names: [&'static str; 4]| -> Vec<_> {
        scenario.timetable(seed).iter().map(|one| names[Target::Random.resolve(one, &live(&names))[0]]).collect()
    };
    let mut reversed = NAMES;
    reversed.reverse();
    assert_eq!(victims(1, NAMES), victims(1, reversed));
    assert_ne!(victims(1, NAMES), victims(2, NAMES));
    assert!(NAMES.iter().all(|name| victims(1, NAMES).contains(name)));
}
