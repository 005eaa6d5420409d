//! What the parts of rebalance-sim say to each other: time, ids, Kafka's settings, the logs, and the trace.
//!
//! A trace is what happened, in Kafka's words. The simulator and the real-Kafka lab both feed one to a [`Sink`].

mod chance;
mod delays;
mod event;
mod figure;
mod ids;
mod logs;
mod message;
mod pace;
mod policies;
mod real;
mod settings;
mod sink;
mod time;
mod version;

pub use chance::{Purpose, Stream, scramble, stream};
pub use delays::{Delays, Quantiles};
pub use event::*;
pub use figure::{Figure, Unit, Verdict, Worse};
pub use ids::{ConsumerId, Offset, PartitionId, PoolId, TopicId};
pub use logs::{Logs, TopicPlan};
pub use message::{Api, ErrorCode, Leg, Message};
pub use pace::Pace;
pub use policies::*;
pub use real::{RealTrace, Seen};
pub use settings::*;
pub use sink::{Alert, Commit, LONGEST_SEQUEL, OffsetRange, Order, Setup, Sink, Work};
pub use time::Time;
pub use version::Version;
