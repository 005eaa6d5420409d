//! Terminal text, CSV, plots, HTML and Markdown for rebalance-sim.
