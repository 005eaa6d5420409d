use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use import::{Files, Moment, Options, Selector};
use itertools::Itertools;
use library::Result;
use scenario::{Client, limits, parse_micros};

use crate::prometheus::{self, Prometheus};
use crate::{arguments, input, terminal};

/// Print a runnable scenario made from your own settings, manifests and logs
///
/// Reads any mix of: Java and librdkafka properties, .NET appsettings.json, Spring's and Quarkus's settings, Java
/// and Kotlin files with @KafkaListener, Go and Python files that make a consumer, go.mod, Connect sinks, Compose
/// files, Kubernetes manifests, the output of `kafka-consumer-groups.sh --describe` and `kafka-topics.sh --describe`,
/// and client and broker logs, whose joins, leaves and timeouts become events.
///
/// Measurements give the traffic, the cost and the incidents: a Prometheus server, its saved answers, scrapes, or several
/// outputs of `--describe`, each after a line from `date`.
///
/// A comment gives the file and line of each value. Every other key is listed, as having no effect or as not
/// modelled, and never with its value.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rebalance-sim import consumer.properties deployment.yaml --rate 2000 --process-time 3ms > mine.toml
  kubectl get deploy,cm,hpa,scaledobject -o yaml | rebalance-sim import - --group orders
  rebalance-sim import application.yml --prometheus http://localhost:9090 --group orders --since 2h > mine.toml
  rebalance-sim import server.log describe.txt --group orders --since '2026-03-24 02:00' > night.toml")]
pub struct Args {
    /// Files of any of those kinds; - is standard input
    #[arg(required_unless_present = "prometheus", value_name = "FILE")]
    files: Vec<PathBuf>,

    #[command(flatten)]
    choices: Choices,

    /// Ask this Prometheus, Thanos, Mimir or VictoriaMetrics for the group's metrics. A bearer token comes from
    /// PROMETHEUS_TOKEN, and basic auth from the URL
    #[arg(long, value_name = "URL", help_heading = TIMED)]
    prometheus: Option<String>,

    /// Send this header to it, such as 'X-Scope-OrgID: shop' (repeatable)
    #[arg(long, value_name = "HEADER", requires = "prometheus", help_heading = TIMED)]
    header: Vec<String>,

    /// Start at this time: as the logs write it, in UTC or RFC 3339, in Unix seconds, or so long ago, such as 2h
    /// [default for a server: an hour before --until]
    #[arg(long, value_name = "TIME", value_parser = moment, help_heading = TIMED)]
    since: Option<Moment>,

    /// End at this time
    #[arg(long, value_name = "TIME", value_parser = moment, help_heading = TIMED)]
    until: Option<Moment>,

    /// Take the group's shape and settings from them, but not their events
    #[arg(long, help_heading = TIMED)]
    no_replay: bool,
}

#[derive(clap::Args)]
pub struct Choices {
    /// The consumer group, if the files have several
    #[arg(long, value_name = "NAME")]
    group: Option<String>,

    /// The Spring profiles, if not those that the files make active; or the .NET environment
    #[arg(long, value_name = "NAME,...")]
    profile: Option<String>,

    /// The Deployment or StatefulSet, if the group does not tell which
    #[arg(long, value_name = "NAME")]
    workload: Option<String>,

    /// Take only the metrics with this label, such as 'cluster="eu"' (repeatable)
    #[arg(long, value_name = "LABEL=VALUE")]
    selector: Vec<Selector>,

    /// Records a second, in each topic or in one (repeatable)
    #[arg(long, value_name = "[TOPIC=]N", value_parser = rate, help_heading = UNTOLD)]
    rate: Vec<(Option<String>, f64)>,

    /// The work for each record, such as 3ms
    #[arg(long, value_name = "TIME", value_parser = parse_micros, help_heading = UNTOLD)]
    process_time: Option<f64>,

    /// From the start of a process to its first poll, such as 35s
    #[arg(long, value_name = "TIME", value_parser = parse_micros, help_heading = UNTOLD)]
    startup_time: Option<f64>,

    /// From a process's last batch to its close()
    #[arg(long, value_name = "TIME", value_parser = parse_micros, help_heading = UNTOLD)]
    shutdown_time: Option<f64>,

    /// Partitions, of each topic or of one (repeatable)
    #[arg(long, value_name = "[TOPIC=]N", value_parser = partitions, help_heading = UNTOLD)]
    partitions: Vec<(Option<String>, u32)>,

    /// Members of the group, or on Kubernetes pods
    #[arg(long, value_name = "N", help_heading = UNTOLD)]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(limits::MEMBERS)))]
    consumers: Option<u32>,

    /// The client library: java, spring, librdkafka, kafka-python, aiokafka, franz-go, sarama, kafka-go or kafkajs
    #[arg(long, value_name = "NAME", value_parser = client, help_heading = UNTOLD)]
    client: Option<Client>,
}

const TIMED: &str = "Logs and measurements";
const UNTOLD: &str = "What the files may not tell";

pub fn run(args: Args) -> Result {
    let options = Options { since: args.since, until: args.until, no_replay: args.no_replay, ..args.choices.options() };
    let mut files = Files::new(&options);
    // The parser saw only masks of these.
    if let Some(url) = arguments::unmasked("--prometheus").pop().filter(|_| args.prometheus.is_some()) {
        files.ask(Prometheus::new(&url, &arguments::unmasked("--header"))?);
    }
    for path in &args.files {
        read(&mut files, path)?;
    }
    let reply = library::import::import(files)?;
    terminal::print_data(reply.text)?;
    terminal::tell(reply.remarks);
    Ok(())
}

pub fn read(files: &mut Files, path: &Path) -> Result<(), import::Error> {
    if path == Path::new("-") {
        return files.read_stream("stdin", io::stdin().lock());
    }
    input::read_own(files, &path.to_string_lossy(), path)
}

impl Choices {
    pub fn options(self) -> Options {
        Options {
            group: self.group,
            profile: self.profile,
            workload: self.workload,
            selectors: self.selector,
            rates: self.rate,
            process_time: self.process_time,
            startup_time: self.startup_time,
            shutdown_time: self.shutdown_time,
            partitions: self.partitions,
            consumers: self.consumers,
            client: self.client,
            ..Options::default()
        }
    }
}

/// A time, or `now`, `2h` or `now-2h`.
fn moment(text: &str) -> Result<Moment, String> {
    let ago = match text.trim() {
        "now" => Some(0.0),
        _ if text.contains(':') || text.ends_with(|last: char| last.is_ascii_digit()) => None,
        text => parse_micros(text.strip_prefix("now-").unwrap_or(text)).ok(),
    };
    let relative = ago.and_then(|micros| Moment::from_epoch_ms(prometheus::now().ms() - (micros / 1e3) as i64));
    relative.map_or_else(|| text.parse().map_err(|help| format!("{help}, or as 2h or now-2h")), Ok)
}

fn for_topic<T: FromStr + PartialOrd>(text: &str, least: T, most: T) -> Option<(Option<String>, T)> {
    let (topic, number) = text.split_once('=').map_or((None, text), |(topic, number)| (Some(topic.trim()), number));
    let number = number.trim().replace('_', "").parse().ok().filter(|number| (least..=most).contains(number))?;
    Some((topic.map(str::to_owned), number))
}

fn rate(text: &str) -> Result<(Option<String>, f64), String> {
    for_topic(text.trim_end_matches("/s"), 0.0, limits::RATE)
        .ok_or_else(|| format!("write records a second, up to {}, such as 5000 or orders=5000", limits::RATE))
}

fn partitions(text: &str) -> Result<(Option<String>, u32), String> {
    for_topic(text, 1, limits::PARTITIONS)
        .ok_or_else(|| format!("write a number from 1 to {}, such as 24 or orders=24", limits::PARTITIONS))
}

fn client(text: &str) -> Result<Client, String> {
    let found = Client::ALL.into_iter().find(|client| client.to_string().eq_ignore_ascii_case(text));
    found.ok_or_else(|| format!("choose from {}", Client::ALL.iter().join(", ")))
}
