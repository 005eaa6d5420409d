// Java's consumer properties as KafkaJS's options.

/**
 * @typedef {object} Options
 * @property {import("kafkajs").KafkaConfig} client
 * @property {import("kafkajs").RetryOptions} retry
 * @property {import("kafkajs").ConsumerConfig} consumer
 * @property {{ fromBeginning?: boolean }} subscription
 * @property {import("kafkajs").ConsumerRunConfig} run
 */

/** @type {Record<string, [keyof Options, string, (text: string) => unknown]>} */
const OPTIONS = {
  "bootstrap.servers": ["client", "brokers", (text) => text.split(",")],
  "client.id": ["client", "clientId", String],
  "request.timeout.ms": ["client", "requestTimeout", Number],
  "retry.backoff.ms": ["retry", "initialRetryTime", Number],
  "retry.backoff.max.ms": ["retry", "maxRetryTime", Number],
  "group.id": ["consumer", "groupId", String],
  "session.timeout.ms": ["consumer", "sessionTimeout", Number],
  "heartbeat.interval.ms": ["consumer", "heartbeatInterval", Number],
  "max.poll.interval.ms": ["consumer", "rebalanceTimeout", Number],
  "metadata.max.age.ms": ["consumer", "metadataMaxAge", Number],
  "fetch.min.bytes": ["consumer", "minBytes", Number],
  "fetch.max.bytes": ["consumer", "maxBytes", Number],
  "fetch.max.wait.ms": ["consumer", "maxWaitTimeInMs", Number],
  "max.partition.fetch.bytes": ["consumer", "maxBytesPerPartition", Number],
  "isolation.level": ["consumer", "readUncommitted", (text) => text === "read_uncommitted"],
  "auto.offset.reset": ["subscription", "fromBeginning", (text) => text === "earliest"],
  "auto.commit.interval.ms": ["run", "autoCommitInterval", Number],
};

/** What KafkaJS does anyway. Its automatic commit follows each batch and is awaited, so it is the manual one too. */
const IMPLIED = [
  "enable.auto.commit=true",
  "enable.auto.commit=false",
  "enable.metrics.push=false",
  "group.protocol=classic",
  "partition.assignment.strategy=roundrobin",
];

/** @param {Record<string, string>} config */
export function options(config) {
  /** @type {Options} */
  const options = { client: { brokers: [] }, retry: {}, consumer: { groupId: "" }, subscription: {}, run: {} };
  for (const [name, text] of Object.entries(config)) {
    if (IMPLIED.includes(`${name}=${text}`)) continue;
    if (!(name in OPTIONS)) throw new Error(`KafkaJS has no option for ${name} = ${text}`);
    const [group, option, parse] = OPTIONS[name];
    Object.assign(options[group], { [option]: parse(text) });
  }
  if (config["enable.auto.commit"] === "false") delete options.run.autoCommitInterval;
  return options;
}
