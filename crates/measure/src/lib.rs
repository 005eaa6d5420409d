//! Turns a trace of a consumer group into figures.
