//! Which runs play together on one cluster.

use scenario::Scenario;

use crate::Error;
use crate::host::key::HostKey;
use crate::load::Load;
use crate::run::Run;

const USUAL_RUNS: u32 = 5;
const MOST_HOSTS: usize = 24;

/// Divides the runs among clusters that play one after another, each with a load that the machine can carry.
pub fn by_cluster<'a>(scenarios: &[&'a Scenario], runs: Option<u32>) -> Result<Vec<Vec<Run<'a>>>, Error> {
    let mut clusters: Vec<Vec<Run>> = Vec::new();
    for (index, &scenario) in scenarios.iter().enumerate() {
        let seeds = (0..runs.unwrap_or(USUAL_RUNS)).map(|run| scenario.seed.wrapping_add(run.into()));
        let mut own: Vec<_> =
            seeds.map(|seed| Run { scenario, index, number: 0, seed, timetable: scenario.timetable(seed) }).collect();
        while runs.is_none() && own.len() > 1 && !fit_together(own.iter()) {
            own.pop();
        }
        for mut run in own {
            run.number = 1 + clusters.iter().map(Vec::len).sum::<usize>();
            if HostKey::foreseen([&run]).len() > MOST_HOSTS {
                return Err(Error::Refused {
                    why: format!("the GC pauses of {} need more than {MOST_HOSTS} processes", scenario.name),
                    help: "name the members that pause, in place of \"random\" or \"leader\"".to_owned(),
                });
            }
            match clusters.iter_mut().find(|cluster| fit_together(cluster.iter().chain([&run]))) {
                Some(cluster) => cluster.push(run),
                None => clusters.push(vec![run]),
            }
        }
    }
    Ok(clusters)
}

fn fit_together<'a>(runs: impl Iterator<Item = &'a Run<'a>>) -> bool {
    let runs: Vec<&Run> = runs.collect();
    // Runs are added one at a time, so only the last can be at odds with another.
    runs.last().is_none_or(|last| runs.iter().all(|run| run.shares_cluster_with(last)))
        && runs.iter().map(|run| Load::of(run.scenario).share()).sum::<f64>() <= 1.0
        && HostKey::foreseen(runs).len() <= MOST_HOSTS
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scenario(rate: u32, events: &str) -> Scenario {
        let group = format!("topics.orders = {{ partitions = 6, rate = {rate} }}\nconsumers.worker.count = 3");
        Scenario::parse("small.toml", &format!("duration = \"10s\"\n{group}\nevents = [{events}]")).unwrap()
    }

    fn sizes(scenarios: &[&Scenario], runs: Option<u32>) -> Vec<usize> {
        by_cluster(scenarios, runs).unwrap().iter().map(Vec::len).collect()
    }

    #[test]
    fn an_outage_gets_a_cluster_of_its_own() {
        let (quiet, outage) =
            (scenario(60, ""), scenario(60, r#"{ at = "1s", action = "coordinator_outage", for = "1s" }"#));
        assert_eq!(sizes(&[&quiet, &outage, &quiet], None), [10, 5]);
    }

    #[test]
    fn only_runs_with_the_same_restarts_share_a_cluster() {
        let restart = |at: &str| scenario(60, &format!(r#"{{ at = "{at}", action = "broker_restart", broker = 0 }}"#));
        assert_eq!(sizes(&[&restart("1s"), &restart("2s"), &restart("1s")], Some(2)), [4, 2]);
    }

    #[test]
    fn heavy_runs_play_in_turn_and_only_if_asked_for() {
        let heavy = scenario(8_000, "");
        assert_eq!((sizes(&[&heavy], None), sizes(&[&heavy], Some(3))), (vec![1], vec![1, 1, 1]));
    }

    #[test]
    fn only_those_whom_a_pause_may_hit_get_their_own_process() {
        let hosts = |target: &str| {
            let paused =
                scenario(60, &format!(r#"{{ at = "1s", action = "gc_pause", target = "{target}", for = "1s" }}"#));
            HostKey::foreseen(&by_cluster(&[&paused], Some(2)).unwrap()[0]).len()
        };
        assert_eq!([hosts("worker"), hosts("worker-1"), hosts("leader")], [1, 2, 6]);
    }
}
