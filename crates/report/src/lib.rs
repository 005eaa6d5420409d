//! Terminal text, CSV, plots, HTML and Markdown for rebalance-sim.

pub mod escape;
pub mod number;
pub mod records;
pub mod story;
pub mod style;
pub mod table;
pub mod transcript;
