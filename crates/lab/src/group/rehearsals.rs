use trace::{Purpose, stream};

use super::consumers::{Consumers, RealConsumer};
use crate::Error;
use crate::cluster::REHEARSAL;
use crate::host::Host;
use crate::host::key::HostKey;
use crate::host::order::{App, Order};
use crate::name::legal_name;
use crate::testbed::Testbed;

/// Consumers that join groups of their own before the run, so that loading a client's code is not part of the result.
#[derive(Default)]
pub struct Rehearsals {
    /// The host process of each rehearsal.
    hosts: Vec<usize>,
    /// How many rehearsals have not reported a member id yet.
    pub unfinished: usize,
}

impl Rehearsals {
    /// Starts a rehearsal for each protocol that a host process will use and has not used yet.
    pub fn start(&mut self, consumers: &Consumers, testbed: &mut Testbed) -> Result<(), Error> {
        let scenario = consumers.run.scenario;
        for id in scenario.pool_ids().filter(|&id| Host::of(scenario.pool(id).client).needs_rehearsal) {
            let (pool, keys) = (scenario.pool(id), HostKey::of_pool(consumers.run, id));
            for (_, config, properties) in scenario.settings().filter(|&(of, ..)| of == id) {
                for key in &keys {
                    let host = testbed.host(key.clone())?;
                    let warm = |real: &RealConsumer| real.host == host && real.config.protocol == config.protocol;
                    if consumers.all.iter().any(warm) || !testbed.hosts[host].rehearsed.insert(config.protocol) {
                        continue;
                    }
                    let subject = consumers.subject(format_args!("rehearsal-{}", self.hosts.len()));
                    let mut app = App::new(pool, config, properties, &mut stream(0, Purpose::Cost, 0));
                    (app.name, app.topics) = (REHEARSAL.to_owned(), vec![REHEARSAL.to_owned()]);
                    app.config.remove("group.instance.id");
                    app.config.insert("auto.offset.reset", "earliest".to_owned());
                    consumers.connect(&mut app, &legal_name(&subject), &legal_name(&subject), testbed);
                    testbed.hosts[host].order(&subject, Order::Start(Box::new(app)));
                    self.hosts.push(host);
                    self.unfinished += 1;
                }
            }
        }
        Ok(())
    }

    pub fn stop(&self, consumers: &Consumers, testbed: &Testbed) {
        for (number, &host) in self.hosts.iter().enumerate() {
            testbed.hosts[host].order(&consumers.subject(format_args!("rehearsal-{number}")), Order::Stop);
        }
    }
}
