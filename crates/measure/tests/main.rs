mod against_brute_force;
mod history;
mod rebalances;
mod records;
mod script;
mod stalls;
mod verdicts;
