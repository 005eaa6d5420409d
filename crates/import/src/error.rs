use std::io;
use std::sync::Arc;

use crate::Origin;

/// Why no scenario can be made. No message quotes a file, but for labels and a server's own reason.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {0}: {1}")]
    Io(Arc<str>, io::Error),
    #[error("{0}: {1}")]
    Malformed(Origin, &'static str),
    #[error("{0}: this is an unrendered Helm template")]
    Template(Origin),
    #[error("{0} is empty")]
    Empty(Arc<str>),
    #[error("{0} is compressed")]
    Compressed(Arc<str>),
    #[error("{0} is no log of a consumer group, and other kinds of file may have at most 16 MiB")]
    TooLarge(Arc<str>),
    #[error("{0} goes on and on with no line of a log or a table; other input may have at most 16 MiB")]
    Endless(Arc<str>),
    #[error("{0} is of no known kind, or says nothing of a Kafka consumer")]
    UnknownKind(Arc<str>),
    #[error("the files say nothing of a Kafka consumer")]
    Nothing,
    #[error("{0}: `{1}` is not read, and nothing else in the files shows a Kafka consumer")]
    OnlyUnread(Origin, String),
    #[error("{0}: this shows {1}, which is not modelled")]
    OtherKind(Origin, String),
    #[error("{0} would have no effect: none of the files is a log, or has measurements with times")]
    NoLog(&'static str),
    /// What is wrong with measurements or their server, and what to do next.
    #[error("{0}")]
    Measurements(String, Option<String>),
    #[error("{0} brings the measurements past the limit of 100,000 series or partitions, or 32 MiB of labels")]
    TooManySeries(Arc<str>),
    /// The label's values, and a selector for one of them.
    #[error("the measurements are of several clusters: {listed}")]
    Clusters { listed: String, selector: String },
    /// The file's name and its text, for a caller that can use a scenario.
    #[error("{0} is a scenario already")]
    Scenario(Arc<str>, String),
    #[error("{}", choice("group", unknown, known))]
    Groups { unknown: Option<String>, known: Vec<String> },
    #[error("{}", choice("profile", unknown, known))]
    Profiles { unknown: Option<String>, known: Vec<String> },
    #[error("{}", choice("workload", unknown, known))]
    Workloads { unknown: Option<String>, known: Vec<String> },
    #[error("{}", choice("topic", unknown, known))]
    Topics { unknown: Option<String>, known: Vec<String> },
    #[error("the files give a scenario that cannot run: {}", .0.message)]
    Unusable(Box<scenario::Problem>),
}

const KINDS: &str = "\
these kinds of file are read:
  consumer properties for Java or librdkafka, INI, .env and .NET appsettings.json
  Spring's and Quarkus's application.yml and application.properties, and Java or Kotlin files with @KafkaListener
  Go files for kafka-go, sarama or franz-go, go.mod, and Python files for aiokafka or kafka-python
  a Kafka Connect sink's settings and its worker's
  Kubernetes Deployments, StatefulSets, ConfigMaps, budgets, HPAs and KEDA ScaledObjects, and Compose files
  the output of kafka-consumer-groups.sh --describe, kafka-topics.sh --describe and rpk group describe
  Prometheus' answers and exporters' scrapes, and scrapes or --describe outputs that each follow a line from `date`
  logs at INFO: of a client, with Java's `ConsumerConfig values:` block, and of a broker
  a broker's server.properties";

impl Error {
    /// What to do next.
    pub fn help(&self) -> Option<String> {
        Some(match self {
            Self::Io(..) | Self::Malformed(..) | Self::NoLog(_) | Self::Topics { .. } => return None,
            Self::Measurements(_, help) => return help.clone(),
            Self::TooManySeries(_) => "narrow them with --group NAME, or --selector 'topic=\"NAME\"'".into(),
            Self::Clusters { selector, .. } => {
                format!("choose one, as with --selector '{}'", selector.replace('\'', r"'\''"))
            }
            Self::Template(_) => "render it first: helm template RELEASE CHART | rebalance-sim import -".into(),
            Self::Compressed(_) => "unpack it first: zcat FILE | rebalance-sim import -".into(),
            Self::Empty(_)
            | Self::TooLarge(_)
            | Self::Endless(_)
            | Self::UnknownKind(_)
            | Self::Nothing
            | Self::OnlyUnread(..) => KINDS.into(),
            Self::OtherKind(..) => {
                "only consumer groups are; if the files also have one, name it with --group NAME".into()
            }
            Self::Scenario(..) => "give it to `rebalance-sim run` or `rebalance-sim check`".into(),
            Self::Groups { .. } => "choose one with --group NAME".into(),
            Self::Profiles { .. } => "choose with --profile NAME, or --profile default for none".into(),
            Self::Workloads { .. } => "choose one with --workload NAME, and list one namespace only".into(),
            Self::Unusable(problem) => return problem.help.clone(),
        })
    }
}

fn choice(what: &str, unknown: &Option<String>, known: &[String]) -> String {
    let mut list = known[..known.len().min(30)].join(", ");
    if known.len() > 30 {
        list += &format!(" and {} more", known.len() - 30);
    }
    match unknown {
        Some(name) if known.is_empty() => format!("the files have no {what} `{name}`"),
        Some(name) => format!("the files have no {what} `{name}`, only {list}"),
        None => format!("the files have several {what}s: {list}"),
    }
}
