//! Terminal text, CSV, plots, HTML and Markdown for rebalance-sim.

mod absences;
pub mod accuracy;
pub mod answer;
mod assumptions;
pub mod describe;
pub mod escape;
mod findings;
pub mod layout;
pub mod number;
pub mod observed;
pub mod page;
pub mod plot;
pub mod records;
pub mod story;
pub mod studies;
pub mod style;
pub mod table;
pub mod transcript;

pub use findings::Offer;

#[cfg(test)]
mod churn;
