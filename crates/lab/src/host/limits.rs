//! What several hosts cannot play.

use scenario::{Retry, Then};
use trace::{CommitMode, OnClose};

use super::Limit;

pub const WORKERS: Limit = Limit {
    applies: |pool| pool.workers > 0,
    why: "verify has no pool of workers for this client, and `{pool}` has workers",
    help: "to check the rest of the scenario, add --set consumers.{pool}.workers=0",
};

pub const RETRY: Limit = Limit {
    applies: |pool| pool.errors.retry != Retry::InPlace,
    why: "with this client verify's consumers retry in place, and `{pool}` seeks or pauses",
    help: "to check the rest of the scenario, add --set consumers.{pool}.errors.retry=in_place",
};

pub const GIVE_UP: Limit = Limit {
    applies: |pool| pool.errors.then == Then::Exit,
    why: "with this client verify's consumers skip a record that they give up, and `{pool}` exits",
    help: "to check the rest of the scenario, add --set consumers.{pool}.errors.then=skip",
};

pub const CALLBACK_WORK: Limit = Limit {
    applies: |pool| {
        let costs = [pool.on_assign, pool.on_revoke, pool.on_assign_per_partition, pool.on_revoke_per_partition];
        costs.iter().any(|cost| cost.mean() > 0.0)
    },
    why: "this client has no rebalance callbacks, and `{pool}` works in them",
    help: "remove on_assign, on_revoke and their costs per partition from [consumers.{pool}]",
};

pub const ASYNC_COMMIT: Limit = Limit {
    applies: |pool| pool.config.commit == CommitMode::Async,
    why: "this client waits for each commit, and `{pool}` does not",
    help: "add --set consumers.{pool}.commit=sync",
};

pub const ON_CLOSE: Limit = Limit {
    applies: |pool| pool.config.on_close != OnClose::Default,
    why: "this client decides by itself whether to leave when it closes, and `{pool}` has an on_close",
    help: "add --set consumers.{pool}.on_close=default",
};
