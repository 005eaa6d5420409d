//! The pools of listeners that share a process with the first.

use std::collections::BTreeSet;

use scenario::format_micros;

use super::sheet::{Basis, Sheet, source};
use super::size::Size;
use super::topics::Load;
use super::writer::Writer;
use crate::evidence::{Evidence, Key};
use crate::listener::Listener;

pub(super) fn write_guests(writer: &Writer, size: &Size, load: &Load, sheet: &mut Sheet) {
    let (shared, mut names) = (writer.evidence, BTreeSet::new());
    for (index, listener) in shared.listeners.iter().enumerate().filter(|_| size.has_guests) {
        // The host has all of the first listener's members in a pod, but only one in a plain process.
        let all = listener.concurrency(shared);
        let in_host = match index {
            0 if shared.workload.is_some() => all,
            0 => 1,
            _ => 0,
        };
        if all == in_host {
            continue;
        }
        let topic: String = listener.topics[0].chars().take(60).map(|c| if c == '.' { '-' } else { c }).collect();
        let name = format!("{}-{topic}", writer.pool);
        // A name that ends in a number could be that of another pool's member.
        let is_free = !topic.ends_with(|c: char| c.is_ascii_digit()) && names.insert(name.clone());
        let name = toml_edit::Key::new(if is_free { name } else { format!("{name}-listener{}", index + 1) });
        sheet.table(format_args!("[consumers.{name}]"), "");
        sheet.set("runs_in", writer.pool.as_str(), "");
        let basis = concurrency_basis(listener, shared);
        sheet.set("count", all - in_host, if in_host > 0 { basis.and(", less the one above") } else { basis });
        sheet.set("topics", listener.topics.clone(), "");
        sheet.set("process_time", load.process_time.0.clone(), load.process_time.1.clone());
        if let Some(micros) = writer.options.shutdown_time {
            sheet.set("shutdown_time", format_micros(micros), Basis::flag("--shutdown-time"));
        }
        write_own(&name, shared, Some(listener), sheet);
    }
}

pub(super) fn concurrency_basis(listener: &Listener, shared: &Evidence) -> Basis {
    listener.own.fact(Key::Concurrency).or(shared.fact(Key::Concurrency)).map_or("one for each listener".into(), source)
}

/// Ends a pool's table with the facts about it, and adds its `errors` and its own `config`.
pub(super) fn write_own(name: &toml_edit::Key, shared: &Evidence, listener: Option<&Listener>, sheet: &mut Sheet) {
    let own = listener.map(|listener| &listener.own);
    let inherited = shared.facts.iter().filter(|fact| own.is_none_or(|own| own.fact(fact.key).is_none()));
    let facts = inherited.chain(own.into_iter().flat_map(|own| &own.facts)).cloned().collect();
    let all = Evidence { facts, ..Evidence::default() };
    sheet.state_all(&all, |key| matches!(key, Key::Pool(_)));
    sheet.state_table(format_args!("[consumers.{name}.errors]"), &all, |key| matches!(key, Key::Errors(_)));
    if let Some(own) = own {
        sheet.state_table(format_args!("[consumers.{name}.config]"), own, |key| matches!(key, Key::Config(_)));
    }
}
