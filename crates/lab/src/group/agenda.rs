use std::collections::BTreeMap;

use kubernetes::Timer;
use scenario::Occurrence;
use trace::{ConsumerId, PoolId, Time};

/// What the driver has yet to do for one group, by the wall clock.
pub struct Agenda {
    /// Tasks are in order of time, and then of being planned.
    tasks: BTreeMap<(Time, usize), Task>,
    planned: usize,
    end: Time,
}

pub enum Task {
    Zero,
    Begin(Occurrence),
    /// The `for` of an occurrence is over, for the consumers that it hit.
    End(Occurrence, Vec<ConsumerId>),
    Restart {
        pool: PoolId,
        number: u32,
    },
    /// The shutdown phase of a process is over.
    Halt(usize),
    Kubernetes(PoolId, Timer),
}

impl Agenda {
    /// Until [`Self::begin`], times count from [`Time::NEVER`].
    pub fn new(duration: Time) -> Self {
        Self { tasks: BTreeMap::new(), planned: 0, end: Time::NEVER + duration }
    }

    /// Fixes t = 0. Kubernetes has set its first timers while there was none to count them from.
    pub fn begin(&mut self, zero: Time) {
        self.end = self.end - Time::NEVER + zero;
        let early = std::mem::take(&mut self.tasks).into_iter();
        self.plan(zero, Task::Zero);
        early.for_each(|((at, _), task)| self.plan(at - Time::NEVER + zero, task));
    }

    /// A task that is due after the run's end is dropped.
    pub fn plan(&mut self, at: Time, task: Task) {
        self.planned += 1;
        if at < self.end {
            self.tasks.insert((at, self.planned), task);
        } else if let Task::End(..) = task {
            // The task never falls due. It stays to show that the fault is still in force.
            self.tasks.insert((Time::NEVER, self.planned), task);
        }
    }

    pub fn next_due(&self) -> Option<Time> {
        self.tasks.keys().next().map(|&(at, _)| at)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<Task> {
        Some(self.tasks.first_entry().filter(|entry| entry.key().0 <= now)?.remove())
    }

    pub fn tasks_mut(&mut self) -> impl Iterator<Item = &mut Task> {
        self.tasks.values_mut()
    }
}
