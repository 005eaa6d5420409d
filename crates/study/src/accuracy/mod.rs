//! How well the simulator agrees with recordings of real Kafka. `docs/accuracy.md` gives the method.

mod coverage;
mod headline;
mod packed;
mod real_run;
mod recording;
mod score;

pub use coverage::Coverage;
pub use headline::{Headline, headline};
pub use real_run::{Figures, RealRun};
pub use recording::{Family, Recorded, Recording, RecordingError, UNSEEN, bundled_files};
pub use score::{Comparison, SHARE, SLACK_MS, Score, Tally, compare};
