use trace::{CommitMode, OnClose, PoolId, Protocol, Time};

use crate::document::Node;
use crate::error::{Checked, quote};
use crate::kafka::{Broker, Diagnostics, Settings, read_version};
use crate::pool::POOL;
use crate::target::numbers_after;
use crate::{AckMode, Client, Errors, Host, Pool, Topic};

/// What belongs to a process, so that a pool takes it from the one that it runs in unless it has its own.
const OF_THE_PROCESS: [&str; 3] = ["client_version", "startup_time", "shutdown_phase"];

/// Each pool, with the settings that its rollouts will build on.
pub(super) fn read(
    root: &Node,
    tables: &[Node],
    topics: &[Topic],
    broker: &Broker,
    diagnostics: &mut Diagnostics,
) -> Checked<(Vec<Pool>, Vec<Settings>)> {
    let hosts = tables.iter().map(|table| host_of(table, tables)).collect::<Checked<Vec<_>>>()?;
    let with_defaults =
        |(table, host): (_, &Option<usize>)| Pool::with_defaults(table, host.map(|at| &tables[at]), topics);
    let mut pools = tables.iter().zip(&hosts).map(with_defaults).collect::<Checked<Vec<_>>>()?;
    let clients =
        Vec::from_iter(Client::ALL.into_iter().filter(|&client| pools.iter().any(|pool| pool.client == client)));
    let are_sarama = Vec::from_iter(pools.iter().map(|pool| pool.client == Client::Sarama));
    let mut all_settings = Vec::new();
    for ((table, pool), host) in tables.iter().zip(&mut pools).zip(&hosts) {
        table.only(&POOL.keys)?;
        check_name(table, tables)?;
        POOL.ignored(pool, table).into_iter().for_each(|note| diagnostics.note(note));
        if let (Some(_), Some(pattern)) = (table.get("topics"), table.get("pattern")) {
            return Err(pattern.fault("and `topics` are both given").help("a consumer subscribes in one way"));
        }
        // One library's release says nothing of another's.
        let is_sarama = pool.client == Client::Sarama;
        let is_inherited = |key: &&str| *key != "client_version" || host.is_some_and(|at| are_sarama[at] == is_sarama);
        for entry in OF_THE_PROCESS.into_iter().filter(is_inherited).filter_map(|key| tables[(*host)?].get(key)) {
            POOL.read_entry(pool, entry, topics).transpose()?;
        }
        POOL.read_early(pool, table, topics)?;
        if is_sarama && table.get("client_version").is_some_and(|node| read_version(node).is_ok()) {
            diagnostics.note("`client_version` names a release of Kafka, which has no effect on sarama.".to_owned());
        }

        let mut settings = Settings::new(pool.client, pool.usage);
        settings.apply(root.get("config"), &clients, diagnostics);
        settings.apply(table.get("config"), &[], diagnostics);
        settings.apply_commit(&table.get("commit").unwrap_or(table).at, diagnostics);
        (pool.config, pool.properties) = (settings.config(), settings.properties());
        diagnostics.faults.extend(settings.refusals(&pool.config, broker, &pool.name));
        diagnostics.faults.extend(settings.lacking_in_usage(table, broker));
        if pool.config.on_close == OnClose::RemainInGroup
            && pool.client.is_java()
            && pool.config.protocol == Protocol::Consumer
            && pool.config.instance_id.is_none()
        {
            let text = "Under KIP-848 a dynamic Java member leaves the group in spite of remain_in_group. For one \
                        that sends no leave, set on_close = \"no_leave\".";
            diagnostics.note(text.to_owned());
        }
        settings.note_preview(broker, diagnostics);
        all_settings.push(settings);

        POOL.read(pool, table, topics)?;
        pool.errors = table.or("errors", Errors::default_for(pool), |errors| Errors::read(pool, errors))?;
        if let Some(note) = pool.kubernetes.as_ref().and_then(|pods| pods.note(table.get("kubernetes")?)) {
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
        pool.commit_each_record = pool.config.commit == CommitMode::Sync
            && (matches!(pool.usage.ack_mode, AckMode::Record | AckMode::ManualImmediate)
                || pool.config.policies.fetch.handler_per_partition && pool.workers == 0);
    }
    for (guest, host) in hosts.into_iter().enumerate().filter_map(|(guest, host)| Some((guest, host?))) {
        let Pool { name, count, .. } = &pools[host];
        pools[guest].runs_in = Some(Host { pool: PoolId(host as u32), name: name.clone(), count: *count });
    }
    Ok((pools, all_settings))
}

/// The place among `all` of the pool that this one runs in.
fn host_of(table: &Node, all: &[Node]) -> Checked<Option<usize>> {
    let Some(node) = table.get("runs_in") else { return Ok(None) };
    let (name, names) = (node.text()?, all.iter().map(|other| other.key.as_str()));
    let host = names.clone().position(|other| other == name).ok_or_else(|| node.at.unknown("pool", name, names))?;
    if all[host].get("runs_in").is_some() {
        return Err(node.fault("names a pool with no processes of its own").help("name one without `runs_in`"));
    }
    if let Some(own) = ["kubernetes", "autoscale"].into_iter().find_map(|key| table.get(key)) {
        let fault = own.key_at.fault(format!("a pool that runs in another has no `{}` of its own", own.key));
        return Err(fault.help(format!("move it to the pool {}", quote(name))));
    }
    if table.get("count").is_some_and(|count| count.whole(0..=0).is_ok()) {
        return Err(table.at.fault("a pool that runs in another needs a `count` of 1 or more in each process"));
    }
    Ok(Some(host))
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
