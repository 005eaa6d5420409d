//! The figures of pools on Kubernetes.

use trace::{PoolId, Time};

use crate::{Replicas, Rollout};

pub struct Pods {
    /// By pool.
    pools: Vec<Pool>,
    since: Time,
    pub running: i64,
    pub peak: i64,
    pub pod_seconds: f64,
    pub restarts: i64,
    longest_rollout: Time,
    pub books: Option<(Vec<Replicas>, Vec<Rollout>)>,
}

#[derive(Clone, Default)]
struct Pool {
    running: u32,
    rolling_since: Option<Time>,
}

impl Pods {
    pub fn new(pools: usize, full: bool) -> Self {
        Self {
            pools: vec![Pool::default(); pools],
            since: Time::ZERO,
            running: 0,
            peak: 0,
            pod_seconds: 0.0,
            restarts: 0,
            longest_rollout: Time::ZERO,
            books: full.then(Default::default),
        }
    }

    pub fn advance(&mut self, to: Time) {
        if to > self.since {
            self.pod_seconds += self.running as f64 * (to - self.since).secs_f64();
            self.peak = self.peak.max(self.running);
            self.since = to;
        }
    }

    pub fn set_replicas(&mut self, replicas: Replicas) {
        self.advance(replicas.at);
        let before = std::mem::replace(&mut self.pools[replicas.pool.index()].running, replicas.running);
        self.running += i64::from(replicas.running) - i64::from(before);
        if let Some((steps, _)) = &mut self.books {
            steps.pop_if(|last| (last.at, last.pool) == (replicas.at, replicas.pool));
            steps.push(replicas);
        }
    }

    pub fn rollout(&mut self, at: Time, pool: PoolId, finished: bool) {
        let since = &mut self.pools[pool.index()].rolling_since;
        let rollouts = self.books.as_mut().map(|books| &mut books.1);
        match (*since, finished) {
            (None, false) => {
                *since = Some(at);
                rollouts.into_iter().for_each(|all| all.push(Rollout { pool, start: at, end: None }));
            }
            (Some(start), true) => {
                *since = None;
                self.longest_rollout = self.longest_rollout.max(at - start);
                if let Some(rollout) = rollouts.and_then(|all| all.iter_mut().rfind(|one| one.pool == pool)) {
                    rollout.end = Some(at);
                }
            }
            _ => {}
        }
    }

    /// `None` while one is unfinished.
    pub fn longest_rollout(&self) -> Option<Time> {
        self.pools.iter().all(|pool| pool.rolling_since.is_none()).then_some(self.longest_rollout)
    }
}
