//! How well the simulator agrees with recordings of real Kafka. `docs/accuracy.md` gives the method.

mod headline;
mod recording;
mod score;

pub use headline::{Headline, headline};
pub use recording::{Family, Figures, RealRun, Recorded, Recording, RecordingError, bundled_files};
pub use score::{Comparison, SHARE, SLACK_MS, Score, Tally, compare};
