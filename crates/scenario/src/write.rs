//! A scenario as TOML again, with its defaults spelt out.

use std::fmt::{Display, Write};

use trace::{Time, TopicId};

use crate::keys::{self, Words};
use crate::{
    Action, Amount, Autoscale, Client, Distribution, Event, Expectation, Kubernetes, Named, Pin, Policy, Pool,
    Property, Ready, Scenario, Target, Topic, Wanted, format_micros,
};

impl Scenario {
    /// The file that repeats this run by itself. It names no other file, and has no property that the model ignores.
    pub fn to_toml(&self) -> String {
        let mut out = Writer { scenario: self, text: String::new() };
        out.set("description", string(&self.description));
        out.set("duration", time(self.duration));
        // TOML's integers end at 2^63.
        out.set("seed", i64::try_from(self.seed).map_or_else(|_| string(self.seed), |seed| seed.to_string()));
        out.set("start", word(keys::STARTS, self.start));
        out.set("resolution", time(self.resolution));
        self.topics.iter().for_each(|topic| out.topic(topic));
        self.pools.iter().for_each(|pool| out.pool(pool));
        self.pins.iter().for_each(|pin| out.pin(pin));
        out.table("broker");
        out.set("count", self.broker.count);
        out.set("log_write", time(self.broker.log_write));
        out.properties(&self.broker_properties);
        out.table("alert");
        out.set("lag", self.alert.lag);
        out.set("for", time(self.alert.lasting));
        out.table("network");
        out.set("latency", length(self.latency));
        out.set("connect_time", time(self.broker.connect_time));
        out.set("timer_slack", time(self.broker.timer_slack));
        self.events.iter().for_each(|event| out.event(event));
        if !self.expect.is_empty() {
            out.expectations("expect", &self.expect);
        }
        if self.goal != self.expect {
            out.expectations("goal", &self.goal);
        }
        out.text
    }
}

struct Writer<'a> {
    scenario: &'a Scenario,
    text: String,
}

impl Writer<'_> {
    fn table(&mut self, name: impl Display) {
        _ = writeln!(self.text, "\n[{name}]");
    }

    fn set(&mut self, key: &str, value: impl Display) {
        _ = writeln!(self.text, "{key} = {value}");
    }

    fn maybe(&mut self, key: &str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.set(key, value);
        }
    }

    fn topic_name(&self, id: TopicId) -> String {
        string(&self.scenario.topic(id).name)
    }

    fn topic_names(&self, ids: &[TopicId]) -> String {
        list(ids.iter().map(|&id| self.topic_name(id)))
    }

    fn topic(&mut self, topic: &Topic) {
        self.table(format!("topics.{}", toml_key(&topic.name)));
        self.set("partitions", topic.partitions);
        match &topic.rates[..] {
            [(_, rate)] => self.set("rate", rate),
            steps => {
                let lines: String =
                    steps.iter().map(|&(from, rate)| format!("  [{}, {rate}],\n", time(from))).collect();
                self.set("rate", format!("[\n{lines}]"));
            }
        }
        self.set("record_size", format!("\"{}B\"", topic.record_size));
        self.set("backlog", topic.backlog);
        self.maybe("weights", (!topic.weights.is_empty()).then(|| list(&topic.weights)));
        self.maybe("retention", topic.retention.map(time));
        self.maybe("transaction_interval", topic.transaction_interval.map(time));
    }

    fn pool(&mut self, pool: &Pool) {
        let (name, usage) = (format!("consumers.{}", toml_key(&pool.name)), pool.usage);
        self.table(&name);
        self.set("count", pool.count);
        self.maybe("topics", (pool.topics.len() < self.scenario.topics.len()).then(|| self.topic_names(&pool.topics)));
        self.set("client", word(keys::CLIENTS, pool.client));
        self.set("process_time", length(pool.process_time));
        self.set("batch_time", length(pool.batch_time));
        self.maybe("call_timeout", pool.call_timeout.map(time));
        self.set("workers", pool.workers);
        self.set("queue", pool.queue);
        self.set("drain_timeout", time(pool.drain_timeout));
        self.maybe("commit", usage.commit.map(|commit| word(keys::COMMITS, commit)));
        self.set("on_commit_failure", word(keys::COMMIT_FAILURES, pool.on_commit_failure));
        self.set("on_assign", length(pool.on_assign));
        self.set("on_revoke", length(pool.on_revoke));
        self.set("on_assign_per_partition", length(pool.on_assign_per_partition));
        self.set("on_revoke_per_partition", length(pool.on_revoke_per_partition));
        self.set("startup_time", length(pool.startup_time));
        self.set("shutdown_time", length(pool.shutdown_time));
        self.set("poll_timeout", time(pool.poll_timeout));
        self.set("on_close", word(keys::CLOSES, usage.on_close));
        match pool.client {
            Client::Spring => {
                self.set("ack_mode", word(keys::ACK_MODES, usage.ack_mode));
                self.set("ack_time", time(usage.ack_time));
            }
            Client::Librdkafka => {
                self.maybe("batch_size", usage.batch_size);
                self.set("rebalance_callback", usage.rebalance_callback);
            }
            Client::FranzGo => self.set("block_rebalance_on_poll", usage.block_rebalance_on_poll),
            _ => {}
        }
        self.table(format!("{name}.config"));
        self.properties(&pool.properties);
        if let Some(pods) = &pool.kubernetes {
            self.table(format!("{name}.kubernetes"));
            self.kubernetes(pods);
        }
        if let Some(autoscale) = &pool.autoscale {
            self.table(format!("{name}.autoscale"));
            self.autoscale(autoscale);
        }
    }

    /// Defaults are comments: a client can refuse a property that is set, even to its default.
    fn properties(&mut self, properties: &[Property]) {
        for Property { name, value, given } in properties {
            let plain =
                value.parse::<i64>().is_ok_and(|number| number.to_string() == *value) || value.parse::<bool>().is_ok();
            let name = format!("{}{}", if *given { "" } else { "# " }, string(name));
            self.set(&name, if plain { value.to_string() } else { string(value) });
        }
    }

    fn kubernetes(&mut self, pods: &Kubernetes) {
        let amount = |amount| match amount {
            Amount::Pods(pods) => pods.to_string(),
            Amount::Percent(percent) => format!("\"{percent}%\""),
        };
        let ready = match pods.ready {
            Ready::Started => string("started"),
            Ready::Assigned => string("assigned"),
            Ready::After(wait) => time(wait),
        };
        self.set("kind", word(keys::KINDS, pods.kind));
        self.set("strategy", word(keys::STRATEGIES, pods.strategy));
        self.set("max_surge", amount(pods.max_surge));
        self.set("max_unavailable", amount(pods.max_unavailable));
        self.set("min_ready", time(pods.min_ready));
        self.set("pod_management", word(keys::POD_MANAGEMENTS, pods.pod_management));
        self.set("schedule_time", length(pods.schedule_time));
        self.set("grace_period", time(pods.grace_period));
        self.set("pre_stop", time(pods.pre_stop));
        self.set("consumers_per_pod", pods.consumers_per_pod);
        self.set("ready", ready);
        self.maybe("liveness", pods.liveness.map(time));
    }

    fn autoscale(&mut self, autoscale: &Autoscale) {
        let policy = |policy: &Policy| match policy.change {
            Amount::Pods(pods) => format!("{{ pods = {pods}, every = {} }}", time(policy.every)),
            Amount::Percent(percent) => format!("{{ percent = {percent}, every = {} }}", time(policy.every)),
        };
        self.set("lag_threshold", autoscale.lag_threshold);
        self.set("min", autoscale.min);
        self.set("max", autoscale.max);
        self.maybe("scale_down_window", autoscale.scale_down_window.map(time));
        self.maybe("scale_up_window", autoscale.scale_up_window.map(time));
        self.maybe("scale_down", autoscale.scale_down.as_ref().map(|all| list(all.iter().map(policy))));
        self.maybe("scale_up", autoscale.scale_up.as_ref().map(|all| list(all.iter().map(policy))));
        self.set("cooldown", time(autoscale.cooldown));
        self.set("polling_interval", time(autoscale.polling_interval));
        self.set("activation_lag", autoscale.activation_lag);
        self.set("allow_idle_consumers", autoscale.allow_idle_consumers);
    }

    fn pin(&mut self, pin: &Pin) {
        self.table(format!("members.{}", toml_key(&pin.name)));
        self.maybe("first_heartbeat", pin.first_heartbeat.map(time));
        self.maybe("first_commit", pin.first_commit.map(time));
        self.maybe("leader", pin.leader.then_some(true));
        if let Some(holds) = &pin.holds {
            let topics = holds.chunk_by(|one, other| one.0 == other.0).map(|held| {
                format!(
                    "{} = {}",
                    toml_key(&self.scenario.topic(held[0].0).name),
                    list(held.iter().map(|(_, number)| number))
                )
            });
            self.set("holds", format!("{{ {} }}", topics.collect::<Vec<_>>().join(", ")));
        }
    }

    fn event(&mut self, event: &Event) {
        self.table("[events]");
        self.set("at", time(event.at));
        self.set("action", string(event.action.name()));
        self.maybe("target", self.target(&event.action));
        self.maybe("for", event.lasting.map(length));
        self.maybe("every", event.every.map(length));
        self.maybe("until", event.until.map(time));
        match &event.action {
            Action::Scale { count, .. } => self.set("count", count),
            Action::Slow { factor, .. } => self.set("factor", factor),
            Action::Subscribe { topics, .. } => self.set("topics", self.topic_names(topics)),
            Action::AddPartitions { partitions, .. } => self.set("partitions", partitions),
            Action::SetRate { rate, ramp, .. } => {
                self.set("rate", rate);
                self.set("ramp", time(*ramp));
            }
            Action::Poison { partition, cost, .. } => {
                self.set("partition", partition);
                self.set("cost", if *cost == Time::NEVER { string("forever") } else { time(*cost) });
            }
            Action::Rollout { properties, .. } => {
                self.table("events.config");
                self.properties(properties);
            }
            _ => {}
        }
    }

    fn target(&self, action: &Action) -> Option<String> {
        let named = |named: &Named| string(self.scenario.name_of(named));
        Some(match action {
            Action::Scale { pool, .. } | Action::Rollout { pool, .. } => named(&Named::Pool(*pool)),
            Action::AddPartitions { topic, .. } | Action::SetRate { topic, .. } | Action::Poison { topic, .. } => {
                self.topic_name(*topic)
            }
            _ => match action.target()? {
                Target::Leader => string("leader"),
                Target::Random => string("random"),
                Target::Named(names) if names.len() == 1 => named(&names[0]),
                Target::Named(names) => list(names.iter().map(named)),
            },
        })
    }

    fn expectations(&mut self, table: &str, expectations: &[Expectation]) {
        self.table(table);
        for Expectation { key, wanted } in expectations {
            let value = match wanted {
                Wanted::Between { min, max } => {
                    let bounds = [("min", min), ("max", max)]
                        .map(|(name, bound)| bound.map(|bound| format!("{name} = {bound}")));
                    format!("{{ {} }}", bounds.into_iter().flatten().collect::<Vec<_>>().join(", "))
                }
                Wanted::OneOf(words) => list(words.iter().map(string)),
                Wanted::Never => string("never"),
            };
            self.set(key, value);
        }
    }
}

fn string(text: impl Display) -> String {
    toml::Value::String(text.to_string()).to_string()
}

/// A name as a key of TOML, in quotes if it needs them.
pub fn toml_key(name: &str) -> String {
    let bare = name.chars().all(|letter| letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-'));
    // A JSON string is also a TOML key, which TOML's own multi-line form is not.
    if bare { name.to_owned() } else { serde_json::Value::from(name).to_string() }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

fn word<T: PartialEq>(words: Words<'_, T>, value: T) -> String {
    string(words.iter().find(|(_, meaning)| *meaning == value).map_or("", |(word, _)| word))
}

fn time(time: Time) -> String {
    length(time.into())
}

fn length(length: Distribution) -> String {
    let text = |micros| string(format_micros(micros));
    match length {
        Distribution::Constant(micros) => text(micros),
        Distribution::LogNormal { .. } => {
            format!("{{ p50 = {}, p99 = {} }}", text(length.quantile(0.5)), text(length.quantile(0.99)))
        }
        Distribution::Uniform { min, max } => format!("{{ min = {}, max = {} }}", text(min), text(max)),
        Distribution::Exponential { mean } => format!("{{ mean = {} }}", text(mean)),
    }
}
