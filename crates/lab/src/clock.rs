use std::time::{SystemTime, UNIX_EPOCH};

use trace::Time;

/// The clock that all the processes share.
pub fn wall_clock() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64)
}
