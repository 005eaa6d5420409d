//! Many runs of a scenario: seeds, comparisons, sweeps and searches.
