use trace::{CommitMode, Time};

use crate::document::Node;
use crate::error::{Checked, quote};
use crate::kafka::{Broker, Diagnostics, Settings};
use crate::pool::POOL;
use crate::target::numbers_after;
use crate::{AckMode, Client, Kubernetes, Pool, Topic};

/// Each pool, with the settings that its rollouts will build on.
pub(super) fn read(
    root: &Node,
    tables: &[Node],
    topics: &[Topic],
    broker: &Broker,
    diagnostics: &mut Diagnostics,
) -> Checked<(Vec<Pool>, Vec<Settings>)> {
    let mut pools = tables.iter().map(|table| Pool::with_defaults(table, topics)).collect::<Checked<Vec<_>>>()?;
    let clients =
        Vec::from_iter(Client::ALL.into_iter().filter(|&client| pools.iter().any(|pool| pool.client == client)));
    for client in clients.iter().filter(|client| !client.is_recorded()) {
        diagnostics.note(format!("The {client} client's profile was read from its source; no recording checks it."));
    }
    let mut all_settings = Vec::new();
    for (table, pool) in tables.iter().zip(&mut pools) {
        table.only(&POOL.keys)?;
        check_name(table, tables)?;
        POOL.ignored(pool, table).into_iter().for_each(|note| diagnostics.note(note));
        if pool.client == Client::Spring
            && table.get("ack_mode").is_some_and(|mode| mode.says(&["count", "count_time"]))
        {
            diagnostics.note(
            "Spring's counting ack modes commit after each batch here. An ack count above a batch repeats more records."
                .to_owned(),
        );
        }
        POOL.read_early(pool, table, topics)?;

        let mut settings = Settings::new(pool.client, pool.usage);
        settings.apply(root.get("config"), &clients, diagnostics);
        settings.apply(table.get("config"), &[], diagnostics);
        settings.apply_commit(&table.get("commit").unwrap_or(table).at, diagnostics);
        (pool.config, pool.properties) = (settings.config(), settings.properties());
        diagnostics.faults.extend(settings.refusals(&pool.config, broker, &pool.name));
        all_settings.push(settings);

        POOL.read(pool, table, topics)?;
        if let Some(note) = pool.kubernetes.as_ref().and_then(Kubernetes::note) {
            diagnostics.note(note.to_owned());
        }
        if pool.autoscale.is_some() {
            pool.kubernetes.get_or_insert_default();
        }
        let transactions = pool.topics.iter().filter_map(|id| topics[id.index()].transaction_interval);
        pool.transaction_interval = transactions.max().unwrap_or_default();
        // A loop around `poll(0)` spins, and Kafka's clock counts milliseconds.
        pool.poll_timeout = pool.poll_timeout.max(Time::from_ms(1));
        pool.queue = pool.queue.max(pool.workers.min(1));
        pool.commit_each_record = pool.usage.ack_mode == AckMode::Record && pool.config.commit == CommitMode::Sync;
    }
    Ok((pools, all_settings))
}

/// Refuses a pool's name that could be taken for another kind of target.
fn check_name(table: &Node, all: &[Node]) -> Checked<()> {
    let name = table.key.as_str();
    let complaint = if name.is_empty() || name.len() > 200 || name.contains(char::is_control) {
        "it must be one line of 1 to 200 bytes"
    } else if ["leader", "random"].iter().any(|word| word.eq_ignore_ascii_case(name)) {
        "that word is a target of its own"
    } else if all.iter().any(|other| numbers_after(&other.key, name).is_some()) {
        "it is the name of another pool's member"
    } else {
        return Ok(());
    };
    Err(table.key_at.fault(format!("a pool cannot be called {}: {complaint}", quote(name))).help("choose another name"))
}
