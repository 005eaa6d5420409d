//! The crate's tests, as one binary.

mod kafka;
mod properties;
mod sticky;
