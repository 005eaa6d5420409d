//! The command line of rebalance-sim.
