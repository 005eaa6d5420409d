//! Consumer properties under each client's own names.

use scenario::Client;
use trace::Assignor;

use super::yaml::Yaml;

/// A property's new value, or `None` if it has to go.
pub(super) type Setting<'a> = (&'static str, Option<&'a str>);

/// The keys of Spring Boot's `KafkaProperties.Consumer`, with the unit that each is written in. Only late versions
/// have one for the poll interval, so that goes under `properties` with the rest.
const SPRING_KEYS: [(&str, &str, &str); 5] = [
    ("max.poll.records", "max-poll-records", ""),
    ("heartbeat.interval.ms", "heartbeat-interval", "ms"),
    ("auto.commit.interval.ms", "auto-commit-interval", "ms"),
    ("fetch.max.wait.ms", "fetch-max-wait", "ms"),
    ("fetch.min.bytes", "fetch-min-size", "B"),
];

/// Where a client's settings go, for a caption.
pub(super) fn place(client: Client) -> &'static str {
    match client {
        Client::Java | Client::Librdkafka => "the consumer's properties",
        Client::Spring => "application.yml",
        Client::KafkaPython => "KafkaConsumer(...)",
        Client::FranzGo => "kgo.NewClient(...)",
        Client::Sarama => "the sarama.Config",
        Client::Kafkajs => "kafka.consumer({...})",
        Client::KafkaGo => "the kafka.ReaderConfig",
        Client::Aiokafka => "AIOKafkaConsumer(...)",
    }
}

/// The lines to paste. Spring's go into `yaml` instead.
pub(super) fn write(client: Client, settings: &[Setting], yaml: &mut Yaml) -> Vec<String> {
    let line = |&(name, value): &Setting| match client {
        Client::Java | Client::Librdkafka => Some(property((name, value))),
        Client::Spring => {
            spring(name, value, yaml);
            None
        }
        Client::Aiokafka if name == "max.poll.records" && value.is_some() => {
            Some(kafka_python(name, value) + "  # Read with getmany(), and let other tasks run after each batch")
        }
        Client::KafkaPython | Client::Aiokafka => Some(kafka_python(name, value)),
        Client::FranzGo => franz_go(name, value, settings),
        Client::Sarama => Some(sarama(name, value)),
        Client::Kafkajs => Some(kafkajs(name, value)),
        Client::KafkaGo => Some(kafka_go(name, value)),
    };
    settings.iter().filter_map(line).collect()
}

pub(super) fn property((name, value): Setting) -> String {
    value.map_or_else(|| format!("# Remove {name}"), |value| format!("{name}={value}"))
}

fn spring(name: &str, value: Option<&str>, yaml: &mut Yaml) {
    let (path, key, unit) = match SPRING_KEYS.iter().find(|(property, ..)| *property == name) {
        Some(&(_, key, unit)) => ("spring.kafka.consumer", key, unit),
        None => ("spring.kafka.consumer.properties", name, ""),
    };
    // A map with nothing but a comment in it would be bound as an empty text.
    match value {
        Some(value) if value.contains('{') => yaml.add(path, format!("{key}: {value:?}")),
        Some(value) => yaml.add(path, format!("{key}: {value}{unit}")),
        None => yaml.add("", format!("# Remove {path}.{key}")),
    }
}

fn kafka_python(name: &str, value: Option<&str>) -> String {
    let keyword = name.replace('.', "_");
    let class = |assignor| match assignor {
        Assignor::CooperativeSticky => "CooperativeStickyAssignor".to_owned(),
        _ => format!("{assignor:?}PartitionAssignor"),
    };
    match value {
        Some(value) if is_strategy(name) => format!("{keyword}=[{}],", assignors(value, class)),
        Some(value) => format!("{keyword}={},", literal(value)),
        None => format!("# Remove {keyword}"),
    }
}

fn franz_go(name: &str, value: Option<&str>, all: &[Setting]) -> Option<String> {
    let chooses_again = all.iter().any(|(name, value)| is_strategy(name) && value.is_some());
    Some(match (name, value) {
        ("group.protocol", Some("consumer")) => "kgo.ServerSideBalancer(),".to_owned(),
        ("group.protocol", _) => "// Remove kgo.ServerSideBalancer()".to_owned(),
        // Under KIP-848 the first balancer chooses the broker's assignor.
        ("group.remote.assignor", Some("range")) => "kgo.Balancers(kgo.RangeBalancer()),".to_owned(),
        ("group.remote.assignor", Some(_)) => "kgo.Balancers(kgo.CooperativeStickyBalancer()),".to_owned(),
        (_, None) if is_strategy(name) && chooses_again => return None,
        ("max.poll.records", Some(records)) => format!("// Poll with client.PollRecords(ctx, {records})"),
        (_, Some(value)) if is_strategy(name) => {
            format!("kgo.Balancers({}),", assignors(value, |assignor| format!("kgo.{assignor:?}Balancer()")))
        }
        _ => in_code(name, value, Client::FranzGo, |option, value| format!("kgo.{option}({}),", go_value(name, value))),
    })
}

fn sarama(name: &str, value: Option<&str>) -> String {
    let strategy = |assignor| format!("sarama.NewBalanceStrategy{assignor:?}()");
    in_code(name, value, Client::Sarama, |field, value| match name {
        _ if is_strategy(name) => {
            format!("config.{field} = []sarama.BalanceStrategy{{{}}}", assignors(value, strategy))
        }
        "group.instance.id" => format!("config.{field} = {} // With a config.Version of 2.3 or later", literal(value)),
        _ => format!("config.{field} = {}", go_value(name, value)),
    })
}

fn kafkajs(name: &str, value: Option<&str>) -> String {
    in_code(name, value, Client::Kafkajs, |option, value| match name {
        "auto.commit.interval.ms" => format!("// In consumer.run({{...}}): {option}: {value},"),
        _ => format!("{option}: {},", literal(value)),
    })
}

fn kafka_go(name: &str, value: Option<&str>) -> String {
    let balancer = |assignor| format!("kafka.{assignor:?}GroupBalancer{{}}");
    in_code(name, value, Client::KafkaGo, |field, value| match name {
        _ if is_strategy(name) => format!("{field}: []kafka.GroupBalancer{{{}}},", assignors(value, balancer)),
        "metadata.max.age.ms" => format!("WatchPartitionChanges: true, {field}: {},", go_value(name, value)),
        _ => format!("{field}: {},", go_value(name, value)),
    })
}

fn in_code(name: &str, value: Option<&str>, client: Client, set: impl Fn(&str, &str) -> String) -> String {
    match (client.option(name), value) {
        (Some(option), Some(value)) => set(option, value),
        (None, Some(value)) => format!("// Its equivalent of {name}={value}"),
        (option, None) => format!("// Remove {}", option.unwrap_or(name)),
    }
}

fn is_strategy(name: &str) -> bool {
    name == "partition.assignment.strategy" || name == "group.remote.assignor"
}

fn assignors(list: &str, name: impl Fn(Assignor) -> String) -> String {
    list.split(',').flat_map(scenario::parse_assignor).map(name).collect::<Vec<_>>().join(", ")
}

fn literal(value: &str) -> String {
    if value.parse::<i64>().is_ok() { value.to_owned() } else { format!("{value:?}") }
}

fn go_value(name: &str, value: &str) -> String {
    match value.parse::<i64>() {
        Ok(ms) if name.ends_with(".ms") && ms % 1_000 == 0 => format!("{} * time.Second", ms / 1_000),
        Ok(ms) if name.ends_with(".ms") => format!("{ms} * time.Millisecond"),
        _ => literal(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(client: Client, settings: &[Setting]) -> String {
        let mut yaml = Yaml::default();
        [write(client, settings, &mut yaml), yaml.lines()].concat().join("\n")
    }

    #[test]
    fn each_client_names_an_assignor_in_its_own_way() {
        let strategy = [("partition.assignment.strategy", Some("roundrobin"))];
        assert_eq!(
            written(Client::KafkaPython, &strategy),
            "partition_assignment_strategy=[RoundRobinPartitionAssignor],"
        );
        assert_eq!(written(Client::FranzGo, &strategy), "kgo.Balancers(kgo.RoundRobinBalancer()),");
        assert!(written(Client::Sarama, &strategy).ends_with("Strategy{sarama.NewBalanceStrategyRoundRobin()}"));
    }

    #[test]
    fn kafka_go_has_to_be_told_to_watch_its_partitions() {
        let watching = written(Client::KafkaGo, &[("metadata.max.age.ms", Some("30000"))]);
        assert_eq!(watching, "WatchPartitionChanges: true, PartitionWatchInterval: 30 * time.Second,");
    }

    #[test]
    fn a_line_says_what_else_its_client_needs() {
        assert_eq!(written(Client::FranzGo, &[("group.protocol", Some("consumer"))]), "kgo.ServerSideBalancer(),");
        assert!(
            written(Client::Aiokafka, &[("max.poll.records", Some("500"))]).contains("=500,  # Read with getmany()")
        );
        assert!(written(Client::Sarama, &[("group.instance.id", Some("{member}"))]).contains("config.Version of 2.3"));
    }

    #[test]
    fn spring_has_keys_for_some_properties_and_a_map_for_the_rest() {
        let settings = [
            ("group.instance.id", Some("{member}")),
            ("heartbeat.interval.ms", Some("500")),
            ("session.timeout.ms", None),
        ];
        let expected = "\
# Remove spring.kafka.consumer.properties.session.timeout.ms
spring:
  kafka:
    consumer:
      heartbeat-interval: 500ms
      properties:
        group.instance.id: \"{member}\"";
        assert_eq!(written(Client::Spring, &settings), expected);
    }
}
