//! What the studies say, as terminal text, Markdown and CSV.

mod answer;
mod compare;
mod figures;
mod gate;
mod headroom;
mod sweep;
mod tune;

pub use answer::Answer;
pub(crate) use answer::listed;
pub use compare::{compare, drill, runs_csv};
pub use gate::missed;
pub use headroom::{headroom, set_flag};
pub(crate) use sweep::cell_labels;
pub use sweep::{SweepCsv, sweep, sweep_files};
pub use tune::{Snippet, properties, snippets, tune};
