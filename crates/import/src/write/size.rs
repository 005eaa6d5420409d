//! How many pods and consumers there are.

use super::listeners::concurrency_basis;
use super::sheet::{Basis, source};
use super::writer::Writer;
use crate::evidence::{Key, Severity, Trust};
use crate::replay::Replay;

pub(super) struct Size {
    /// The pool's `count`, and where it is from.
    pub count: u32,
    pub source: Basis,
    pub per_pod: Option<(u32, Basis)>,
    /// Of `count`, the members with no instance id in a group where others have one.
    pub dynamic: u32,
    pub pods: u32,
    /// The members for each of `count`.
    pub unit: u32,
    /// Members at t = 0, and the most that the files provide for.
    pub members: u32,
    pub most: u32,
    /// Each listener has a pool of its own, and `count` is that of the processes.
    pub has_guests: bool,
    pub replays: bool,
    /// The replay starts with an empty group.
    pub cold: bool,
    /// Members that a replayed log never names. They take the lowest numbers.
    pub unnamed: u32,
}

pub(super) fn size(writer: &mut Writer, replay: Option<&Replay>) -> Size {
    let (evidence, model) = (writer.evidence, writer.model);
    let told = |key| {
        let number = evidence.number(key)?.clamp(0, scenario::limits::MEMBERS.into());
        Some((number as u32, source(evidence.fact(key)?)))
    };
    let on_kubernetes = evidence.workload.is_some();
    let replicas = told(Key::Replicas);
    let firm_replicas =
        replicas.clone().filter(|_| evidence.fact(Key::Replicas).is_some_and(|fact| fact.trust > Trust::Guess));
    let autoscaled = evidence.fact(Key::Autoscale("lag_threshold")).is_some();
    let logged = replay
        .filter(|replay| replay.peak > 0)
        .map(|replay| (replay.peak, Basis::from(&replay.origin).and(", the most in the log")));
    let measured = model.members.as_ref().map(|members| (members.value, writer.basis_of(members, "--consumers")));
    let running =
        measured.or(told(Key::Members)).or(logged.clone().filter(|_| replay.is_some_and(|replay| replay.counted)));

    let listeners = &evidence.listeners;
    let of_listeners = listeners.first().map(|first| {
        let each = listeners.iter().map(|listener| listener.concurrency(evidence)).sum::<u32>().min(10_000);
        (each, concurrency_basis(first, evidence))
    });
    let (each, each_source) = match (of_listeners.or(told(Key::Concurrency)), &running, &firm_replicas) {
        (Some(told), ..) => told,
        (None, Some((members @ 1.., source)), Some((pods @ 1.., _))) if !autoscaled && members % pods == 0 => {
            ((members / pods).min(1_000), source.clone().and(format_args!(": {members} members in {pods} pods")))
        }
        _ => (1, Basis::default()),
    };
    let (members, source) = match (writer.options.consumers, running, replicas) {
        (Some(count), ..) => (count.saturating_mul(if on_kubernetes { each } else { 1 }), Basis::flag("--consumers")),
        (_, Some((members, source)), replicas) if members > 0 || replicas.is_none() => {
            let differs = |(pods, _): &(u32, Basis)| pods * each != members && !autoscaled && logged.is_none();
            if let Some((pods, at)) = firm_replicas.filter(differs) {
                let planned = format!("{pods} pods with {each} in each ({at})");
                let text =
                    format!("conflict: {planned} are not the {members} members that run ({source}), who are taken");
                writer.note(Severity::Warning, text);
            }
            (members, source)
        }
        (_, _, Some((pods, source))) => (pods.saturating_mul(each), source),
        (_, _, None) => {
            let seen = logged.or((each > 1).then(|| (each, each_source.clone().and(", in one process"))));
            let assumed = writer.assume("--consumers");
            seen.map_or((1, assumed.clone()), |(seen, source)| {
                (seen, assumed.before(format_args!("{source}; that these are all is ")))
            })
        }
    };

    let replay = replay.filter(|replay| replay.is_incident && !writer.options.no_replay);
    let mut size = Size {
        count: if on_kubernetes { members.div_ceil(each) } else { members },
        source,
        per_pod: (on_kubernetes && each > 1).then_some((each, each_source)),
        dynamic: 0,
        pods: members.div_ceil(each),
        unit: if on_kubernetes { each.max(1) } else { 1 },
        members,
        most: members,
        has_guests: false,
        replays: replay.is_some() || model.replay.is_some(),
        cold: false,
        unnamed: 0,
    };
    if let Some(replay) = replay {
        if !replay.counted || writer.options.consumers.is_some() {
            size.unnamed = members.saturating_sub(replay.peak);
        }
        size.members = if size.unnamed == 0 { replay.initial_members() } else { size.unnamed + replay.first };
        size.most = size.unnamed + replay.slots();
        size.count = size.members;
        size.cold = size.unnamed + replay.first == 0;
        if size.unnamed == 0 {
            size.source = Basis::from(&replay.origin).and(", at the start of the log");
        }
        if size.per_pod.take().is_some() {
            let text = "in a replay each consumer has a pod of its own; --no-replay keeps the real pods";
            writer.note(Severity::Info, text);
        }
    } else if let Some((most, _)) =
        told(Key::Autoscale("max")).or(autoscaled.then(|| (2 * size.count.max(1), Basis::default())))
    {
        size.most = members.max(most.saturating_mul(each));
    } else if let Some((with_ids, _)) =
        told(Key::StaticMembers).filter(|_| !on_kubernetes && writer.options.consumers.is_none())
    {
        size.dynamic = members.saturating_sub(with_ids);
    }
    if let Some(first) = listeners.first() {
        if replay.is_some() || size.dynamic > 0 {
            writer.note(Severity::Warning, "the listeners are played as one pool that reads all their topics");
        } else {
            (size.has_guests, size.count, size.unit) = (true, size.pods, each.max(1));
            let each = first.concurrency(evidence);
            size.per_pod = size.per_pod.filter(|_| each > 1).map(|(_, basis)| (each, basis));
        }
    }
    size
}
