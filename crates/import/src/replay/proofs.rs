//! What a log proves about settings that it does not name. A group that ran had none that its client or broker refuses.

use scenario::Client;
use trace::{BrokerConfig, ConsumerConfig, Protocol, Time};

use crate::Origin;
use crate::evidence::{Evidence, Key, Trust};
use crate::history::What;

const SESSION: Key = Key::Config("session.timeout.ms");
const HEARTBEAT: Key = Key::Config("heartbeat.interval.ms");
const POLL_INTERVAL: Key = Key::Config("max.poll.interval.ms");

impl Evidence {
    /// A client gave up its session after this much `silence`. A paused process notices late, so that is only a bound.
    pub fn saw_session_end(&mut self, silence: Time, origin: &Origin) {
        let bound = silence.ms() / 1_000 * 1_000;
        if (1..self.session()).contains(&bound) {
            let remark = format!("an estimate, and the most that it can be: the client gave up after {silence}");
            self.set(SESSION, bound, origin, Trust::Guess).remark(remark);
        }
    }

    /// Moves the defaults that would have kept the logged group from running.
    pub fn allow_what_ran(&mut self, client: Client) {
        let was_member = self.history.by_clients.iter().any(|one| !matches!(one.what, What::Created | What::Joined));
        if self.protocol() != Protocol::Classic || !was_member && self.history.by_broker.is_empty() {
            return;
        }
        if client == Client::Librdkafka
            && let Some((poll, origin, trust)) = self.logged(POLL_INTERVAL)
            && poll < self.session()
        {
            // Only a logged interval may overrule a file, which is then told of as a conflict.
            let is_stated = self.fact(SESSION).is_some_and(|fact| fact.trust > Trust::Guess);
            self.set(SESSION, poll, &origin, if is_stated { trust } else { Trust::Guess })
                .remark("an estimate, and the most that it can be: librdkafka takes none above max.poll.interval.ms");
        }
        let Some((session, origin, _)) = self.logged(SESSION) else { return };
        let (broker, heartbeat) = (BrokerConfig::default(), ConsumerConfig::default().heartbeat_interval);
        let implied = [
            (Key::Broker("group.min.session.timeout.ms"), session < broker.min_session_timeout.ms(), session),
            (Key::Broker("group.max.session.timeout.ms"), session > broker.max_session_timeout.ms(), session),
            (HEARTBEAT, session <= heartbeat.ms(), session / 3),
        ];
        for (key, is_needed, ms) in implied {
            if is_needed && self.fact(key).is_none() {
                self.set(key, ms, &origin, Trust::Guess)
                    .remark("an estimate: the default does not allow the session that the group ran with");
            }
        }
    }

    fn session(&self) -> i64 {
        self.number(SESSION).unwrap_or(ConsumerConfig::default().session_timeout.ms())
    }

    /// A number that was read in a log or estimated from one, and that no file overrules.
    fn logged(&self, key: Key) -> Option<(i64, Origin, Trust)> {
        let fact = self.fact(key).filter(|fact| matches!(fact.trust, Trust::Guess | Trust::Observed))?;
        Some((self.number(key)?, fact.origin.clone(), fact.trust))
    }
}
