use scenario::Scenario;
use study::{Change, Choice, Knob, TunedFile};
use trace::{Assignor, PollLimit, Protocol, Time};

use crate::number::length;

/// What a change takes or risks that no run shows.
pub(super) fn caution(change: Change, file: &TunedFile) -> Option<String> {
    let patience = |scenario: &Scenario| {
        let config = &scenario.pools[0].config;
        length(config.session(&scenario.broker) - config.heartbeat(&scenario.broker))
    };
    let old = &file.before.pools[0];
    Some(match change {
        Change::Assignor(assignor) if assignor.protocol() != old.config.protocol => match assignor.protocol() {
            Protocol::Consumer => "KIP-848 needs Kafka 4.0 or later on the brokers, and a client that has it.".into(),
            Protocol::Classic => "The group returns to the classic protocol once its last member has.".into(),
        },
        Change::Assignor(assignor) if !old.config.assignors.contains(&assignor) => {
            let shared = "New members must share an assignor with the old ones.";
            if !old.client.mixes_assignors()
                && [assignor, old.config.assignors[0]].contains(&Assignor::CooperativeSticky)
            {
                format!(
                    "{shared} {} cannot list eager and cooperative ones together, so stop all before starting any.",
                    old.client
                )
            } else {
                format!("{shared} Roll out a list with both first, then {assignor} alone.")
            }
        }

        Change::Dynamic => "Without instance ids, every restart causes a rebalance.".into(),
        Change::Static => {
            "{member} stands for a name that is unique to each consumer and outlives its restarts, such as \
            a StatefulSet's pod name. After a scale-in, partitions wait out the session."
                .into()
        }
        Change::Choice(Choice::ReadyWhenAssigned) => {
            "The application has to serve that probe. A pod with no partition never becomes ready, so keep fewer \
            consumers than partitions."
                .into()
        }
        Change::Choice(Choice::ReadyWhenConsuming) => "The application has to serve that probe.".into(),
        Change::Choice(Choice::OneAtATime) => "A drain takes longer, and waits while any pod is not ready.".into(),
        Change::Assignor(_) | Change::BothAssignors | Change::Choice(_) | Change::Partitions(..) => return None,
        Change::Number(knob, value) => {
            let lowered = change.numbers(&file.before).is_some_and(|(old, new)| new < old);
            match knob {
                Knob::Session if lowered => format!(
                    "A pause or network gap of {} can now evict a member; it took {}.",
                    patience(&file.after),
                    patience(&file.before)
                ),
                Knob::GroupSession => format!(
                    "To change this group alone: kafka-configs.sh --alter --entity-type groups --entity-name GROUP \
                     --add-config consumer.session.timeout.ms={value}"
                ),
                Knob::PollInterval if lowered && old.config.policies.membership.poll_limit == PollLimit::None => {
                    format!("A member that takes over {} to rejoin is now evicted.", length(Time::from_ms(value)))
                }
                Knob::PollInterval if lowered => {
                    let (new, old) = (length(Time::from_ms(value)), length(old.config.max_poll_interval));
                    format!(
                        "Any batch that takes over {new} now evicts its member, retries and slow calls included; it took {old}."
                    )
                }
                Knob::BatchSize | Knob::PartitionFetchBytes | Knob::FetchMaxBytes | Knob::Queue if !lowered => {
                    "More records in hand take more memory, which is not simulated.".into()
                }
                Knob::Replicas(_) | Knob::MinReplicas | Knob::MaxReplicas | Knob::Surge if !lowered => {
                    "More consumers at once need room to run, and press harder on what they call. Neither is simulated."
                        .into()
                }
                Knob::Attempts | Knob::Backoff | Knob::MaxBackoff if lowered => {
                    "Retries end sooner or press harder on what fails, whose recovery is not simulated.".into()
                }
                Knob::Attempts if !lowered => "A record that can never succeed holds its partition for longer.".into(),
                Knob::BrokerSession if lowered => {
                    "A broker that is silent for that long now loses its partitions, which is not simulated. Keep \
                     broker.heartbeat.interval.ms at a third of it or less."
                        .into()
                }
                Knob::NodeToleration if lowered => "Pods are now replaced after a shorter loss of contact too.".into(),
                Knob::GracePeriod if !lowered => "Draining a node waits for the longer grace period too.".into(),
                Knob::CommitInterval | Knob::Heartbeat if lowered => {
                    "The coordinator gets more requests, and its load is not simulated.".into()
                }
                _ => return None,
            }
        }
    })
}
