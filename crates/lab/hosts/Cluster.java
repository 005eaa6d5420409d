import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.File;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** The brokers, and all that the plan scripts around the consumers: topics, their traffic and coordinator outages. */
final class Cluster {
    /** The offsets topic has one partition, so its leader coordinates every group. */
    private static final TopicPartition OFFSETS = new TopicPartition("__consumer_offsets", 0);

    private final List<KafkaRaftServer> brokers = new ArrayList<>();
    private final Map<String, Object> connection;
    private final Admin admin;

    /** Comes when the groups have formed. Scripts count their times from it. */
    private static final CompletableFuture<Long> ORIGIN = new CompletableFuture<>();

    public static void main(String[] args) throws Exception {
        JsonNode plan = new ObjectMapper().readTree(new File(args[0]));
        Host.spawn("cluster", () -> new Cluster(plan).play(plan));
        var driver = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = driver.readLine(); line != null; line = driver.readLine()) {
            ORIGIN.complete(Long.parseLong(line));
        }
        Runtime.getRuntime().halt(0);
    }

    private Cluster(JsonNode plan) throws Exception {
        String id = Uuid.randomUuid().toString();
        for (JsonNode file : plan.get("brokers")) {
            StorageTool.execute(new String[] {"format", "--cluster-id=" + id, "--config=" + file.asText()}, System.err);
            var broker = new KafkaRaftServer(KafkaConfig.fromProps(Utils.loadProps(file.asText()), false), Time.SYSTEM);
            broker.startup();
            brokers.add(broker);
        }
        connection = Map.of("bootstrap.servers", plan.get("bootstrap").asText(), "enable.metrics.push", false);
        admin = Admin.create(connection);
    }

    private void play(JsonNode plan) throws Exception {
        List<NewTopic> topics = new ArrayList<>();
        for (JsonNode topic : plan.get("topics")) {
            Map<Integer, List<Integer>> leaders = new HashMap<>();
            deal(0, topic.get("partitions").asInt()).forEach(leader -> leaders.put(leaders.size(), leader));
            topics.add(new NewTopic(topic.get("name").asText(), leaders));
        }
        admin.createTopics(topics).all().get();
        // Asking about any group creates the offsets topic and waits for its coordinator.
        admin.listConsumerGroupOffsets("none").all().get();
        for (JsonNode topic : plan.get("topics")) {
            var producer = producer(topic);
            Host.spawn("producer", () -> produce(topic, producer));
        }
        Host.spawn("commits", this::reportCommits);
        Host.spawn("outages", () -> moveCoordinator(plan.get("outages")));
        Host.reportReady();
        Host.watchWakeUps();
    }

    private List<List<Integer>> deal(int from, int to) {
        return IntStream.range(from, to).mapToObj(partition -> List.of(partition % brokers.size())).toList();
    }

    private KafkaProducer<byte[], byte[]> producer(JsonNode topic) {
        Map<String, Object> config = new HashMap<>(connection);
        config.putAll(Map.of("linger.ms", topic.get("linger_ms").asInt(), "retry.backoff.ms", 10));
        boolean transactional = topic.get("transactional").asBoolean();
        if (transactional) {
            config.putAll(Map.of("transactional.id", topic.get("name").asText(), "transaction.timeout.ms", 900_000));
        }
        var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
        producer.partitionsFor(topic.get("name").asText());
        if (transactional) {
            producer.initTransactions();
            producer.beginTransaction();
        }
        return producer;
    }

    /** Follows a topic's script, whose lines are "time verb number number". Times of "now" do not wait. */
    private void produce(JsonNode topic, KafkaProducer<byte[], byte[]> producer) throws Exception {
        String name = topic.get("name").asText();
        int size = topic.get("size").asInt();
        try (var script = Files.newBufferedReader(Path.of(topic.get("script").asText()))) {
            for (String line = script.readLine(); line != null; line = script.readLine()) {
                String[] words = line.split(" ");
                long due = words[0].equals("now") ? Host.now() : ORIGIN.get() + Long.parseLong(words[0]);
                int first = Integer.parseInt(words[2]);
                long second = Long.parseLong(words[3]);
                Host.sleepUntil(due);
                switch (words[1]) {
                    case "record" -> {
                        // A poison record carries its cost.
                        byte[] value = ByteBuffer.allocate(size).putLong(second).array();
                        producer.send(new ProducerRecord<>(name, first, null, value), (written, error) -> {
                            if (error != null) {
                                Host.report("-", "failed " + error);
                            }
                            Host.reportIfLate(due);
                        });
                    }
                    case "commit" -> {
                        producer.commitTransaction();
                        producer.beginTransaction();
                    }
                    case "grow" -> {
                        var wider = NewPartitions.increaseTo((int) second, deal(first, (int) second));
                        admin.createPartitions(Map.of(name, wider)).all().get();
                    }
                    case "delete" -> admin.deleteRecords(
                            Map.of(new TopicPartition(name, first), RecordsToDelete.beforeOffset(second)));
                    default -> throw new IllegalArgumentException(line);
                }
            }
        }
    }

    /** The offsets topic holds every accepted commit, whichever client sent it. */
    private void reportCommits() {
        try (var reader = new KafkaConsumer<>(connection, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            reader.assign(Set.of(OFFSETS));
            reader.seek(OFFSETS, 0);
            while (true) {
                for (var record : reader.poll(Duration.ofSeconds(1))) {
                    ByteBuffer key = ByteBuffer.wrap(record.key());
                    if (key.getShort() <= 1 && record.value() != null) {
                        String group = string(key);
                        String partition = string(key) + ":" + key.getInt();
                        long offset = ByteBuffer.wrap(record.value()).getLong(Short.BYTES);
                        Host.report(group, "committed " + partition + " " + offset);
                    }
                }
            }
        }
    }

    private static String string(ByteBuffer buffer) {
        byte[] bytes = new byte[buffer.getShort()];
        buffer.get(bytes);
        return new String(bytes, StandardCharsets.UTF_8);
    }

    /** Each outage hands the offsets topic to the next broker, whose loader is kept busy until the outage ends. */
    private void moveCoordinator(JsonNode outages) throws Exception {
        var topic = admin.describeTopics(Set.of(OFFSETS.topic())).allTopicNames().get().get(OFFSETS.topic());
        List<Integer> replicas = new ArrayList<>();
        topic.partitions().get(0).replicas().forEach(node -> replicas.add(node.id()));
        for (JsonNode outage : outages) {
            Collections.rotate(replicas, -1);
            var order = Optional.of(new NewPartitionReassignment(replicas));
            admin.alterPartitionReassignments(Map.of(OFFSETS, order)).all().get();
            var loader = (Executor) Host.dig(brokers.get(replicas.get(0)),
                    "broker", "value", "groupCoordinator", "runtime", "loader", "scheduler", "executor");
            Host.sleepUntil(ORIGIN.get() + outage.get(0).asLong());
            loader.execute(() -> Host.sleepUntil(ORIGIN.join() + outage.get(1).asLong()));
            admin.electLeaders(ElectionType.PREFERRED, Set.of(OFFSETS)).all().get();
        }
    }
}
