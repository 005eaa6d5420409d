import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.LongSupplier;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;
import org.apache.kafka.image.MetadataImage;

/** The controller and the brokers. It restarts brokers, and reports what that does to the partitions' leaders. */
final class Brokers {
    /** The offsets topic has one partition, so its leader coordinates every group. */
    static final TopicPartition OFFSETS = new TopicPartition("__consumer_offsets", 0);

    private final JsonNode plan;
    private final KafkaRaftServer controller;
    private final Map<Integer, KafkaRaftServer> running = new ConcurrentHashMap<>();
    /** Those that went away without telling the controller. */
    private final Set<Integer> dead = ConcurrentHashMap.newKeySet();

    Brokers(JsonNode plan) throws Exception {
        this.plan = plan;
        String cluster = Uuid.randomUuid().toString();
        format(cluster, plan.get("controller"));
        controller = start(plan.get("controller"), true);
        for (int broker = 0; broker < plan.get("brokers").size(); broker++) {
            format(cluster, plan.get("brokers").get(broker));
            startBroker(broker, 0);
        }
    }

    private static void format(String cluster, JsonNode file) {
        String[] arguments = {"format", "--cluster-id=" + cluster, "--config=" + file.asText()};
        StorageTool.execute(arguments, System.err);
    }

    private static KafkaRaftServer start(JsonNode file, boolean endsCleanly) throws Exception {
        var properties = Utils.loadProps(file.asText());
        properties.put("controlled.shutdown.enable", String.valueOf(endsCleanly));
        var server = new KafkaRaftServer(KafkaConfig.fromProps(properties, false), Time.SYSTEM);
        server.startup();
        return server;
    }

    /**
     * A JVM for each broker would take seconds of CPU to start in mid-run. So one that is to die is started with no
     * controlled shutdown: it closes its sockets and falls silent, which is all that the others see of a crash.
     */
    private void startBroker(int broker, int restartsSoFar) throws Exception {
        var next = restartsOf(broker).stream().skip(restartsSoFar).findFirst();
        boolean dies = next.map(restart -> restart.get("unclean").asBoolean()).orElse(false);
        running.put(broker, start(plan.get("brokers").get(broker), !dies));
    }

    private List<JsonNode> restartsOf(int broker) {
        List<JsonNode> restarts = new ArrayList<>();
        plan.get("restarts").forEach(restarts::add);
        restarts.removeIf(restart -> restart.get("broker").asInt() != broker);
        return restarts;
    }

    /** `askCoordinator` returns once a coordinator answers. */
    void playRestarts(LongSupplier origin, Host.Task askCoordinator) {
        running.keySet().forEach(broker -> Host.spawn("restarts", () -> restart(broker, origin.getAsLong())));
        Host.spawn("leaders", () -> watchLeaders(askCoordinator));
    }

    private void restart(int broker, long origin) throws Exception {
        int done = 0;
        for (JsonNode restart : restartsOf(broker)) {
            Host.sleepUntil(origin + restart.get("from").asLong());
            Host.report("*", "absence began " + broker);
            if (restart.get("unclean").asBoolean()) {
                dead.add(broker);
            }
            running.get(broker).shutdown();
            Host.sleepUntil(origin + restart.get("until").asLong());
            startBroker(broker, ++done);
            dead.remove(broker);
            Host.report("*", "absence ended " + broker);
        }
    }

    /** A partition gives no new record while the controller has no leader for it, or has a dead broker in its ISR. */
    private void watchLeaders(Host.Task askCoordinator) throws Exception {
        Object cache = Host.dig(controller, "controller", "value", "metadataCache");
        var currentImage = cache.getClass().getMethod("currentImage");
        Set<String> unavailable = Set.of();
        int coordinator = plan.get("offsets_replicas").get(0).asInt();
        Thread asking = null;
        while (true) {
            var topics = ((MetadataImage) currentImage.invoke(cache)).topics();
            Set<String> found = new HashSet<>();
            topics.topicsByName().forEach((name, topic) -> topic.partitions().forEach((number, partition) -> {
                if (partition.leader < 0 || Arrays.stream(partition.isr).anyMatch(dead::contains)) {
                    found.add(Host.name(new TopicPartition(name, number)));
                }
            }));
            reportUnavailability("began", found, unavailable);
            reportUnavailability("ended", unavailable, found);
            unavailable = found;

            int leader = topics.getTopic(OFFSETS.topic()).partitions().get(OFFSETS.partition()).leader;
            int serving = dead.contains(leader) ? -1 : leader;
            if (serving != coordinator && coordinator >= 0 && (asking == null || !asking.isAlive())) {
                Host.report("*", "coordinator_outage began");
            }
            if (serving != coordinator && serving >= 0 && (asking == null || !asking.isAlive())) {
                asking = Host.spawn("coordinator", () -> {
                    askCoordinator.run();
                    Host.report("*", "coordinator_outage ended");
                });
            }
            coordinator = serving;
            Host.sleepUntil(Host.now() + 10_000);
        }
    }

    private static void reportUnavailability(String change, Set<String> partitions, Set<String> except) {
        List<String> changed = partitions.stream().filter(one -> !except.contains(one)).sorted().toList();
        if (!changed.isEmpty()) {
            Host.report("*", "unavailability " + change + " " + String.join(" ", changed));
        }
    }

    /** The thread on which a broker loads the groups that it takes over. */
    Executor loader(int broker) throws ReflectiveOperationException {
        Object groups = Host.dig(running.get(broker), "broker", "value", "groupCoordinator");
        boolean isOfKafka3 = groups.getClass().getSimpleName().equals("GroupCoordinatorAdapter");
        Object loader =
                isOfKafka3 ? Host.dig(groups, "coordinator", "groupManager") : Host.dig(groups, "runtime", "loader");
        return (Executor) Host.dig(loader, "scheduler", "executor");
    }
}
