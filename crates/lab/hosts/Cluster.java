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
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListConsumerGroupOffsetsOptions;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** All that the plan scripts around the consumers: topics, their traffic and coordinator outages. */
final class Cluster {
    private final Brokers brokers;
    private final boolean restarts;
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
        brokers = new Brokers(plan);
        restarts = !plan.get("restarts").isEmpty();
        // The scenario is about its consumers, so the lab's own clients follow a moved leader at once.
        connection = Map.of("bootstrap.servers", plan.get("bootstrap").asText(), "enable.metrics.push", false,
                "retry.backoff.ms", 10, "retry.backoff.max.ms", 50, "reconnect.backoff.max.ms", 100);
        admin = Admin.create(connection);
    }

    private void play(JsonNode plan) throws Exception {
        var offsets = new NewTopic(Brokers.OFFSETS.topic(), Map.of(0, numbers(plan.get("offsets_replicas"))));
        List<NewTopic> topics = new ArrayList<>(List.of(offsets.configs(Map.of("cleanup.policy", "compact"))));
        for (JsonNode topic : plan.get("topics")) {
            if (topic.get("partitions").asInt() > 0) {
                topics.add(newTopic(topic, topic.get("partitions").asInt()));
            }
        }
        admin.createTopics(topics).all().get();
        askCoordinator();
        for (JsonNode topic : plan.get("topics")) {
            var producer = producer(topic);
            Host.spawn("producer", () -> produce(topic, producer));
        }
        Host.spawn("commits", this::reportCommits);
        Host.spawn("outages", () -> moveCoordinator(plan.get("outages"), numbers(plan.get("offsets_replicas"))));
        if (restarts) {
            brokers.playRestarts(ORIGIN::join, this::askCoordinator);
        }
        Host.report("-", "ready " + Host.kafkaVersion());
        Host.watchWakeUps();
    }

    /** Asking about any group waits for its coordinator. */
    private void askCoordinator() throws Exception {
        var patient = new ListConsumerGroupOffsetsOptions().timeoutMs(Integer.MAX_VALUE);
        admin.listConsumerGroupOffsets("none", patient).all().get();
    }

    private static NewTopic newTopic(JsonNode topic, int partitions) {
        Map<Integer, List<Integer>> assignment = new HashMap<>();
        replicas(topic, 0, partitions).forEach(replicas -> assignment.put(assignment.size(), replicas));
        return new NewTopic(topic.get("name").asText(), assignment);
    }

    private static List<List<Integer>> replicas(JsonNode topic, int from, int to) {
        return IntStream.range(from, to).mapToObj(partition -> numbers(topic.get("replicas").get(partition))).toList();
    }

    private static List<Integer> numbers(JsonNode array) {
        List<Integer> numbers = new ArrayList<>();
        array.forEach(item -> numbers.add(item.asInt()));
        return numbers;
    }

    private KafkaProducer<byte[], byte[]> producer(JsonNode topic) {
        Map<String, Object> config = new HashMap<>(connection);
        config.putAll(Map.of("linger.ms", topic.get("linger_ms").asInt(), "delivery.timeout.ms", Integer.MAX_VALUE));
        boolean transactional = topic.get("transactional").asBoolean();
        if (transactional) {
            config.putAll(Map.of("transactional.id", topic.get("name").asText(), "transaction.timeout.ms", 900_000));
        }
        var producer = new KafkaProducer<>(config, new ByteArraySerializer(), new ByteArraySerializer());
        if (topic.get("partitions").asInt() > 0) {
            producer.partitionsFor(topic.get("name").asText());
        }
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
                            // A restart holds records up by design.
                            if (!restarts) {
                                Host.reportIfLate(due);
                            }
                        });
                    }
                    case "commit" -> {
                        producer.commitTransaction();
                        producer.beginTransaction();
                    }
                    case "create" -> admin.createTopics(Set.of(newTopic(topic, (int) second))).all().get();
                    case "grow" -> {
                        var wider = NewPartitions.increaseTo((int) second, replicas(topic, first, (int) second));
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
            reader.assign(Set.of(Brokers.OFFSETS));
            reader.seek(Brokers.OFFSETS, 0);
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
    private void moveCoordinator(JsonNode outages, List<Integer> replicas) throws Exception {
        for (JsonNode outage : outages) {
            Collections.rotate(replicas, -1);
            var order = Optional.of(new NewPartitionReassignment(replicas));
            admin.alterPartitionReassignments(Map.of(Brokers.OFFSETS, order)).all().get();
            var loader = brokers.loader(replicas.get(0));
            Host.sleepUntil(ORIGIN.get() + outage.get(0).asLong());
            loader.execute(() -> Host.sleepUntil(ORIGIN.join() + outage.get(1).asLong()));
            admin.electLeaders(ElectionType.PREFERRED, Set.of(Brokers.OFFSETS)).all().get();
        }
    }
}
