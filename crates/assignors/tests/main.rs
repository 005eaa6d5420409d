//! The crate's tests, as one binary.

mod franz_go;
mod kafka;
mod properties;
mod sticky;
