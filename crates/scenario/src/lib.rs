//! Reads and checks rebalance-sim scenarios.
