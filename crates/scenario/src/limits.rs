//! The largest input that is read. Within these, no time, count or size overflows.

use trace::Time;

/// The size of a scenario, and of a CSV of rates.
pub const FILE_BYTES: usize = 8 << 20;
/// Each `.`, `[` and `{` can open a table, which takes the parser a kilobyte.
pub const TABLE_MARKS: usize = 600_000;
/// A key with the names of the tables that it is in.
pub const KEY_BYTES: usize = 500;
/// Any length of time.
pub const TIME: Time = Time::from_secs(366 * 86_400);
pub const TOPICS: usize = 10_000;
pub const POOLS: usize = 1_000;
/// The partitions of all topics together.
pub const PARTITIONS: u32 = 1_000_000;
/// The members of all pools, each pool at its largest.
pub const MEMBERS: u32 = 100_000;
/// Members times topics.
pub const SUBSCRIPTIONS: u64 = 20_000_000;
pub const BROKERS: u32 = 10_000;
/// Records a second in one topic.
pub const RATE: f64 = 1e9;
/// The records of one run. Offsets up to this stay exact in floating point.
pub const RECORDS: f64 = 1e15;
pub const BYTES: f64 = 1e18;
pub const RECORD_BYTES: u64 = 1 << 30;
/// The steps in the rates of all topics together.
pub const RATE_STEPS: usize = 100_000;
pub const EVENTS: usize = 100_000;
/// Events with their repeats. A ramp counts once for each of its steps.
pub const OCCURRENCES: f64 = 1e6;
/// The Kafka properties in one table.
pub const PROPERTIES: usize = 1_000;
/// A `slow` factor, a weight, or a 99th percentile over its median.
pub const FACTOR: f64 = 1e6;
