import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.consumer.OffsetCommitCallback;
import org.apache.kafka.clients.consumer.internals.ClassicKafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.Timer;

/** Java consumers, a thread each, that do as the driver says. See src/host/order.rs and src/message.rs. */
final class Consumers implements ConsumerRebalanceListener {
    private static PrintWriter processed;

    private final JsonNode app;
    private final String id;
    private final String commit;
    private final Map<String, Integer> drawn = new ConcurrentHashMap<>();
    /** Null if the polling thread does the work. */
    private final Workers workers;
    private final Queue<Long> blocks = new ConcurrentLinkedQueue<>();
    private final Queue<List<String>> subscriptions = new ConcurrentLinkedQueue<>();
    private volatile KafkaConsumer<byte[], byte[]> consumer;
    private volatile boolean stopping;
    private volatile double factor = 1;
    private volatile long workFrom;
    private volatile long nextTimedCommit;
    private Map<TopicPartition, OffsetAndMetadata> lastCommitted = Map.of();
    private String memberId = "";
    private long lastPollReport;
    private volatile boolean inPoll;
    /** When the call in progress, if it commits, has taken longer than its round trip. */
    private volatile long commitOverdue = Long.MAX_VALUE;
    /** The classic consumer's ConsumerCoordinator. Null under KIP-848, whose poll() waits for no lookup. */
    private volatile Object classicCoordinator;
    private boolean awaitsCoordinator;

    public static void main(String[] args) throws Exception {
        processed = new PrintWriter(args[0], StandardCharsets.UTF_8);
        var json = new ObjectMapper();
        Map<String, Consumers> members = new ConcurrentHashMap<>();
        Host.spawn("watch", Host::watchWakeUps);
        Host.spawn("waits", () -> {
            while (true) {
                Host.sleepUntil(Host.now() + 10_000);
                for (var member : members.values()) {
                    member.reportCoordinatorWait();
                }
            }
        });
        Host.reportReady();
        var driver = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = driver.readLine(); line != null; line = driver.readLine()) {
            JsonNode order = json.readTree(line);
            members.computeIfAbsent(order.get("id").asText(), id -> new Consumers(order)).obey(order);
        }
        processed.close();
        Runtime.getRuntime().halt(0);
    }

    private Consumers(JsonNode start) {
        app = start;
        id = start.get("id").asText();
        commit = start.get("commit").asText();
        workFrom = start.get("work_from").asLong();
        workers = number("workers") > 0 ? new Workers((int) number("workers")) : null;
    }

    private void obey(JsonNode order) {
        switch (order.get("order").asText()) {
            case "start" -> {
                subscriptions.add(strings(order.get("topics")));
                Host.spawn(order.get("name").asText(), this::live);
            }
            case "begin" -> {
                workFrom = order.get("work_from").asLong();
                nextTimedCommit = Host.now() + (long) (Math.random() * number("commit_interval"));
                scatterTimers();
            }
            case "stop" -> {
                stopping = true;
                if (consumer != null) {
                    consumer.wakeup();
                }
            }
            case "block" -> blocks.add(order.get("micros").asLong());
            case "slow" -> factor = order.get("factor").asDouble();
            case "subscribe" -> subscriptions.add(strings(order.get("topics")));
            default -> throw new IllegalArgumentException(order.toString());
        }
    }

    private void live() throws ReflectiveOperationException {
        long firstPoll = Host.now() + draw("startup");
        Map<String, Object> config = new HashMap<>();
        app.get("config").properties().forEach(entry -> config.put(entry.getKey(), entry.getValue().asText()));
        consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        if (Host.dig(consumer, "delegate") instanceof ClassicKafkaConsumer<?, ?> classic) {
            classicCoordinator = Host.dig(classic, "coordinator");
        }
        Host.sleepUntil(firstPoll);
        try {
            while (!stopping) {
                poll();
            }
        } catch (WakeupException woken) {
            stopping = true;
        } catch (KafkaException error) {
            report("fatal " + error.getClass().getSimpleName());
        }
        inPoll = false;
        report("closing");
        Host.sleepUntil(Host.now() + draw("shutdown"));
        try {
            consumer.close(CloseOptions.groupMembershipOperation(
                    CloseOptions.GroupMembershipOperation.valueOf(app.get("on_close").asText())));
        } catch (KafkaException error) {
            System.err.println(error);
        }
        report("closed");
        if (workers != null) {
            workers.abandon();
        }
    }

    private void poll() {
        for (var topics = subscriptions.poll(); topics != null; topics = subscriptions.poll()) {
            consumer.subscribe(topics, this);
            report("subscribed " + String.join(" ", topics));
        }
        reportPoll();
        // Workers that finish make room, and something to commit, without waking the poll.
        long timeout = workers != null && workers.hasWork(consumer.assignment()) ? 10_000 : number("poll_timeout");
        inPoll = true;
        var batch = consumer.poll(Duration.ofNanos(timeout * 1_000));
        inPoll = false;
        reportPoll();
        long due = Host.now() + (batch.isEmpty() ? 0 : (long) (draw("batch") * factor));
        Host.sleepUntil(due);
        for (var record : batch) {
            if (workers == null) {
                due = handle(record, due);
            } else {
                workers.submit(record, () -> handle(record, Host.now()));
            }
        }
        if (workers != null) {
            tendWorkers();
        } else if (!batch.isEmpty() && !commit.equals("auto")) {
            commit(commit.equals("sync"));
        }
    }

    private void tendWorkers() {
        if (workers.waiting() >= number("queue")) {
            consumer.pause(consumer.assignment());
        } else {
            consumer.resume(consumer.paused());
        }
        if (commit.equals("auto") ? Host.now() >= nextTimedCommit : !workers.committable().equals(lastCommitted)) {
            nextTimedCommit = Host.now() + number("commit_interval");
            commit(commit.equals("sync"));
        }
    }

    /** Each record's end is counted from the last one's, so that oversleeping does not add up. */
    private long handle(ConsumerRecord<byte[], byte[]> record, long lastDue) {
        long limit = number("call_timeout");
        // What hangs one of the workers hangs them all.
        synchronized (blocks) {
            Long block = blocks.poll();
            if (block != null) {
                hang("blocked", Math.min(block, limit));
            }
        }
        long poison = ByteBuffer.wrap(record.value()).getLong();
        long cost = Math.min(poison > 0 ? poison : (long) (draw("record") * factor), limit);
        if (poison > 0 && workers == null) {
            hang("poisoned", cost);
            cost = 0;
        }
        boolean interrupted = Host.now() - lastDue > 50_000;
        long due = (interrupted ? Host.now() : lastDue) + cost;
        Host.sleepUntil(due);
        processed.println(Host.now() + " " + id + " " + record.topic() + ":" + record.partition() + " " + record.offset());
        return due;
    }

    private void hang(String fault, long micros) {
        report("hung " + fault);
        Host.sleepUntil(Host.now() + micros);
        report("resumed " + fault);
    }

    private void commit(boolean wait) {
        OffsetCommitCallback answered = (offsets, error) -> {
            if (error != null) {
                report("commit_failed " + error.getClass().getSimpleName());
            }
        };
        commitOverdue = wait ? Host.now() + number("commit_patience") : Long.MAX_VALUE;
        try {
            if (workers != null) {
                lastCommitted = workers.committable();
                if (wait) {
                    consumer.commitSync(lastCommitted);
                } else {
                    consumer.commitAsync(lastCommitted, answered);
                }
            } else if (wait) {
                consumer.commitSync();
            } else {
                consumer.commitAsync(answered);
            }
        } catch (WakeupException woken) {
            commit(wait);
        } catch (KafkaException error) {
            answered.onComplete(Map.of(), error);
        }
        commitOverdue = Long.MAX_VALUE;
    }

    /** Another thread has to look, as the call may never return. */
    private void reportCoordinatorWait() throws ReflectiveOperationException {
        boolean looksUp = inPoll && classicCoordinator != null && Host.dig(classicCoordinator, "coordinator") == null;
        boolean blocked = looksUp || Host.now() > commitOverdue;
        boolean awaits = blocked && (workers == null || workers.isIdle());
        if (awaits != awaitsCoordinator) {
            awaitsCoordinator = awaits;
            report((awaits ? "hung" : "resumed") + " coordinator");
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        String current = consumer.groupMetadata().memberId();
        if (!current.equals(memberId)) {
            memberId = current;
            report("member " + current);
        }
        callback("assign", partitions, () -> work("assign", partitions));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        callback("revoke", partitions, () -> {
            long patience = Host.now() + number("drain_timeout");
            while (workers != null && workers.hasWork(partitions) && Host.now() < patience) {
                Host.sleepUntil(Host.now() + 1_000);
            }
            work("revoke", partitions);
            if (workers != null || !commit.equals("auto")) {
                commit(true);
            }
        });
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        callback("lost", partitions, () -> {});
    }

    private void callback(String name, Collection<TopicPartition> partitions, Runnable body) {
        var what = new StringBuilder(name);
        partitions.forEach(one -> what.append(' ').append(one.topic()).append(':').append(one.partition()));
        report("began " + what);
        boolean wasInPoll = inPoll;
        inPoll = false;
        body.run();
        inPoll = wasInPoll;
        if (workers != null && !name.equals("assign")) {
            workers.release(partitions);
        }
        report("ended " + what);
    }

    private void work(String callback, Collection<TopicPartition> partitions) {
        long micros = partitions.stream().mapToLong(one -> draw(callback + "_each")).sum();
        Host.sleepUntil(Host.now() + (partitions.isEmpty() ? 0 : micros + draw(callback)));
    }

    /** The next of the costs that the driver drew. Nothing costs anything while the group forms. */
    private long draw(String cost) {
        JsonNode costs = app.get("costs").get(cost);
        return Host.now() < workFrom ? 0 : costs.get(drawn.merge(cost, 1, Integer::sum) % costs.size()).asLong();
    }

    /** A rebalance lines the members' timers up, and in a group that has run for days they have drifted apart. */
    private void scatterTimers() {
        String managers = "delegate applicationEventHandler networkThread requestManagers ";
        for (String path : List.of(
                "delegate coordinator heartbeat heartbeatTimer",
                "delegate coordinator nextAutoCommitTimer",
                managers + "consumerHeartbeatRequestManager heartbeatRequestState heartbeatTimer",
                managers + "commitRequestManager autoCommitState timer")) {
            try {
                if (Host.dig(consumer, path.split(" ")) instanceof Timer timer && timer.timeoutMs() > 0) {
                    timer.update();
                    timer.reset(ThreadLocalRandom.current().nextLong(timer.timeoutMs()));
                }
            } catch (ReflectiveOperationException otherProtocol) {
                continue;
            }
        }
    }

    private void reportPoll() {
        if (app.get("report_polls").asBoolean() && Host.now() - lastPollReport > 50_000) {
            lastPollReport = Host.now();
            report("polled");
        }
    }

    private long number(String key) {
        return app.get(key).asLong();
    }

    private void report(String what) {
        Host.report(id, what);
    }

    private static List<String> strings(JsonNode array) {
        List<String> strings = new ArrayList<>();
        array.forEach(item -> strings.add(item.asText()));
        return strings;
    }
}
