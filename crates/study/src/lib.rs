//! Many runs of a scenario: seeds, comparisons, sweeps and searches.
//!
//! [`run()`] joins the simulator to the measurements. Everything else here is made of such runs, spread over all cores
//! in a way that does not change the answer.

pub mod accuracy;
mod advice;
mod alert;
mod assumptions;
mod baseline;
mod budget;
mod causes;
mod change;
mod check;
mod compare;
mod drill;
mod failures;
mod findings;
mod headroom;
mod observed;
mod run;
mod sample;
mod spread;
mod sweep;
mod tune;
mod worse;

pub use advice::{Advice, Review};
pub use alert::FalseAlert;
pub use assumptions::{Assumptions, Dependence, Tried};
pub use baseline::Baselines;
pub use causes::{desired_pods, overloading_key, pool_at_zero};
pub use change::{Callback, Change, Choice, Edit, Home, Knob};
pub use check::{Found, Miss, misses};
pub use compare::{Candidate, Comparison, LeftOut, Runs, Variant, lineup};
pub use drill::{Drill, Failure, Gate, Incident, Remedy};
pub use findings::{BUSY_PERCENT, Cost, Finding, Findings, Played, Stress};
pub use headroom::{Breach, Dial, Headroom, Limit, Traffic};
pub use observed::{Episode, Fit, Grade, Headcount, Pair, Peak};
pub use run::{Progress, Run, run, run_watched};
pub use sample::{Figures, MAX_SEEDS, Sample, SeedRun, Seeds};
pub use spread::Spread;
pub use sweep::*;
pub use tune::{Cure, Disruption, Price, TuneError, TunedFile, Tuning};

/// Why settings were refused, without the place: a file's path differs between machines, and results must not.
fn reason(error: &scenario::Error) -> String {
    error.problems()[0].message.clone()
}
