//! Starts the brokers, on loopback and on ports that were free.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::{fs, iter};

use scenario::Scenario;
use serde_json::json;
use trace::Time;

use crate::broker_log;
use crate::child::Child;
use crate::clock::wall_clock;
use crate::message::{Line, Message, Source};
use crate::proxy::{Proxy, loopback};
use crate::run::Run;
use crate::tools::{Tools, append};
use crate::traffic::Topic;

/// Sized for a small machine. One partition of offsets gives all groups one coordinator, which an outage moves.
const SETTINGS: &str = "\
controller.listener.names=CONTROLLER
inter.broker.listener.name=LAB
listener.security.protocol.map=CONTROLLER:PLAINTEXT,LAB:PLAINTEXT,MEMBERS:PLAINTEXT
auto.create.topics.enable=false
auto.leader.rebalance.enable=false
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
num.network.threads=2
num.io.threads=4
background.threads=2
broker.session.timeout.ms=60000
log.index.size.max.bytes=1048576
log.cleaner.dedupe.buffer.size=2097152
max.incremental.fetch.session.cache.slots=10000
";

/// The topic that rehearsals read.
pub const REHEARSAL: &str = "rebalance-sim-rehearsal";

pub struct Cluster {
    /// The proxy is dropped first, so that it stops forwarding before the brokers' ports are free for others.
    pub proxy: Proxy,
    pub child: Child,
}

struct Ports {
    controller: u16,
    lab: Vec<u16>,
    members: Vec<u16>,
}

impl Cluster {
    /// `run` stands for all on the cluster. A broker whose port was taken meanwhile fails before any client starts.
    pub fn start(
        run: &Run,
        mut topics: Vec<Topic>,
        folder: &Path,
        tools: &Tools,
        messages: &Sender<Message>,
    ) -> io::Result<Self> {
        let count = run.scenario.broker.count as usize;
        let reserved: Vec<_> =
            iter::repeat_with(|| TcpListener::bind(loopback(0))).take(2 * count + 1).collect::<Result<_, _>>()?;
        let free = reserved.iter().map(|port| Ok(port.local_addr()?.port())).collect::<io::Result<Vec<_>>>()?;
        let ports = Ports { controller: free[0], lab: free[1..=count].to_vec(), members: free[count + 1..].to_vec() };
        let proxy = Proxy::start(&ports.members)?;
        drop(reserved);

        let brokers: Vec<_> = (0..count).map(|node| folder.join(format!("broker-{node}.properties"))).collect();
        for (node, file) in brokers.iter().enumerate() {
            fs::write(file, properties(run.scenario, node, &ports, proxy.ports[node], folder))?;
        }
        fs::write(folder.join(REHEARSAL), "now record 0 0\n".repeat(2_000))?;
        let (name, script) = (REHEARSAL.to_owned(), folder.join(REHEARSAL));
        topics.push(Topic { name, partitions: 1, size: 100, transactional: false, linger_ms: 0, script });
        let bootstrap = loopback(ports.lab[0]).to_string();
        let plan = json!({ "brokers": brokers, "bootstrap": bootstrap, "topics": topics, "outages": run.outages() });
        fs::write(folder.join("plan.json"), plan.to_string())?;

        let mut java = tools.java("Cluster", "error");
        let mut child = Child::spawn(java.arg(folder.join("plan.json")).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        child.on_output(Line::forward(Source::Cluster, messages.clone()));
        let (mut log, messages) = (append(&tools.broker_log())?, messages.clone());
        child.on_errors(move |line| {
            let Some(line) = line else { return };
            if let Some((at, group, logged)) = broker_log::parse(&line) {
                let _ = messages.send(Message::Logged { at, group, logged });
            }
            if !line.contains("] DEBUG ") {
                let _ = log.write_all((line + "\n").as_bytes());
            }
        });
        Ok(Self { proxy, child })
    }

    /// Starts the producers' scripts, and gives the moment that their times count from.
    pub fn begin(&self, lead_time: Time) -> Time {
        let origin = wall_clock() + lead_time;
        self.child.send_line(origin.0.to_string());
        origin
    }
}

fn properties(scenario: &Scenario, node: usize, ports: &Ports, proxy: u16, folder: &Path) -> String {
    let [controller, lab, members, proxy] =
        [ports.controller, ports.lab[node], ports.members[node], proxy].map(loopback);
    let (role, listener) =
        if node == 0 { (",controller", format!(",CONTROLLER://{controller}")) } else { Default::default() };
    // The process runs in the folder above, and a path that we chose needs no escaping.
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let mut text = format!(
        "{SETTINGS}node.id={node}\nprocess.roles=broker{role}\ncontroller.quorum.voters=0@{controller}\n\
         listeners=LAB://{lab},MEMBERS://{members}{listener}\nadvertised.listeners=LAB://{lab},MEMBERS://{proxy}\n\
         log.dirs={name}/data-{node}\noffsets.topic.replication.factor={}\n",
        scenario.broker.count.min(3)
    );
    for property in scenario.broker_properties.iter().filter(|property| property.given) {
        let _ = writeln!(text, "{}={}", property.name, property.value);
    }
    text
}
