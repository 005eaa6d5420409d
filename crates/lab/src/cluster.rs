//! Starts the brokers, on loopback and on ports that were free.

use std::fmt::Write as _;
use std::io::{self, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc::Sender;
use std::{fs, iter};

use scenario::Leadership;
use serde_json::json;
use trace::Time;

use crate::broker_log;
use crate::child::Child;
use crate::clock::wall_clock;
use crate::host::runtime::Installed;
use crate::message::{Line, Message, Source};
use crate::proxy::{Proxy, loopback, servers};
use crate::run::Run;
use crate::tools::{Files, append};
use crate::traffic::Topic;

pub const FILES: Files =
    &[("Cluster.java", include_str!("../hosts/Cluster.java")), ("Brokers.java", include_str!("../hosts/Brokers.java"))];

/// The controller is a node of its own, which no restart hits.
const CONTROLLER: u32 = 100;

/// Sized for a small machine. One partition of offsets gives all groups one coordinator, which an outage moves.
const SETTINGS: &str = "\
controller.listener.names=CONTROLLER
inter.broker.listener.name=LAB
listener.security.protocol.map=CONTROLLER:PLAINTEXT,LAB:PLAINTEXT,MEMBERS:PLAINTEXT
auto.create.topics.enable=false
offsets.topic.num.partitions=1
transaction.state.log.num.partitions=1
transaction.state.log.min.isr=1
num.network.threads=2
num.io.threads=4
background.threads=2
log.index.size.max.bytes=1048576
log.cleaner.dedupe.buffer.size=2097152
max.incremental.fetch.session.cache.slots=10000
";

/// Unless brokers restart, leaders stay where they are put, however busy the machine is.
const FIXED_LEADERS: &str = "auto.leader.rebalance.enable=false\nbroker.session.timeout.ms=60000\n";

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
        installed: &Installed,
        messages: &Sender<Message>,
    ) -> io::Result<Self> {
        let count = run.scenario.broker.count as usize;
        let reserved: Vec<_> =
            iter::repeat_with(|| TcpListener::bind(loopback(0))).take(2 * count + 1).collect::<Result<_, _>>()?;
        let free = reserved.iter().map(|port| Ok(port.local_addr()?.port())).collect::<io::Result<Vec<_>>>()?;
        let ports = Ports { controller: free[0], lab: free[1..=count].to_vec(), members: free[count + 1..].to_vec() };
        let proxy = Proxy::start(&ports.members)?;
        drop(reserved);

        let write = |name: String, own: String| {
            let file = folder.join(format!("{name}.properties"));
            // The process runs in the folder above, and a path that we chose needs no escaping.
            let data = format!("log.dirs={}/{name}\n", folder.file_name().unwrap_or_default().to_string_lossy());
            fs::write(&file, shared_properties(run, &ports) + &own + &data).map(|()| file)
        };
        let listener = loopback(ports.controller);
        let own = format!("node.id={CONTROLLER}\nprocess.roles=controller\nlisteners=CONTROLLER://{listener}\n");
        let controller = write("controller".to_owned(), own)?;
        let broker = |node| write(format!("broker-{node}"), broker_properties(node, &ports, proxy.ports[node]));
        let brokers = (0..count).map(broker).collect::<io::Result<Vec<_>>>()?;
        fs::write(folder.join(REHEARSAL), "now record 0 0\n".repeat(2_000))?;
        let (name, script, replicas) = (REHEARSAL.to_owned(), folder.join(REHEARSAL), vec![vec![0]]);
        topics.push(Topic { name, partitions: 1, replicas, size: 100, transactional: false, linger_ms: 0, script });
        let plan = json!({
            "controller": controller,
            "brokers": brokers,
            "bootstrap": servers(&ports.lab),
            "topics": topics,
            "offsets_replicas": Vec::from_iter(Leadership::replicas(Leadership::COORDINATOR, &run.scenario.broker)),
            "outages": run.outages(),
            "restarts": run.restarts(),
        });
        fs::write(folder.join("plan.json"), plan.to_string())?;

        let mut java = installed.cluster(run.scenario.broker.version);
        let mut child = Child::spawn(java.arg(folder.join("plan.json")).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
        child.on_output(Line::forward(Source::Cluster, messages.clone()));
        let (mut log, messages) = (append(&installed.tools.broker_log())?, messages.clone());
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

fn shared_properties(run: &Run, ports: &Ports) -> String {
    let (copies, leaders) =
        if run.restarts().is_empty() { (1, FIXED_LEADERS) } else { (run.scenario.broker.count.min(3), "") };
    let mut text = format!(
        "{SETTINGS}controller.quorum.voters={CONTROLLER}@{}\ntransaction.state.log.replication.factor={copies}\n",
        loopback(ports.controller)
    );
    for property in run.scenario.broker_properties.iter().filter(|property| property.given) {
        let _ = writeln!(text, "{}={}", property.name, property.value);
    }
    text + leaders
}

fn broker_properties(node: usize, ports: &Ports, proxy: u16) -> String {
    let [lab, members, proxy] = [ports.lab[node], ports.members[node], proxy].map(loopback);
    format!(
        "node.id={node}\nprocess.roles=broker\nlisteners=LAB://{lab},MEMBERS://{members}\n\
         advertised.listeners=LAB://{lab},MEMBERS://{proxy}\n"
    )
}
