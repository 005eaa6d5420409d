import com.fasterxml.jackson.databind.JsonNode;
import java.io.PrintWriter;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** One consumer's application: its orders, and its work on records and in callbacks. A subclass does the polling. */
abstract class Member {
    final JsonNode app;
    final Attempts attempts;
    volatile WatchedConsumer consumer;
    volatile boolean stopping;

    private final String id;
    private final PrintWriter processed;
    private final Map<String, Integer> drawn = new ConcurrentHashMap<>();
    private final Queue<Long> blocks = new ConcurrentLinkedQueue<>();
    private volatile double factor = 1;
    private volatile long workFrom;
    private boolean awaitsCoordinator;
    private boolean hasNewBatch;
    /** When the polling thread's last piece of work was due to end. */
    private long due;

    Member(JsonNode start, PrintWriter processed) {
        app = start;
        id = start.get("id").asText();
        this.processed = processed;
        workFrom = start.get("work_from").asLong();
        attempts = new Attempts(start.get("errors"), id, hasWorkers());
    }

    /** Polls until it is stopped or fails, and then closes the consumer. */
    abstract void consume(Map<String, Object> config) throws ReflectiveOperationException;

    /** Cuts a poll short, now that `stopping` is set. */
    abstract void interrupt();

    boolean hasBusyWorkers() {
        return false;
    }

    void obey(JsonNode order) {
        switch (order.get("order").asText()) {
            case "start" -> Host.spawn(order.get("name").asText(), this::live);
            case "begin" -> {
                workFrom = order.get("work_from").asLong();
                consumer.scatterTimers();
            }
            case "stop" -> stop();
            case "block" -> blocks.add(order.get("micros").asLong());
            case "slow" -> factor = order.get("factor").asDouble();
            case "fail" -> attempts.share = order.get("share").asDouble();
            default -> throw new IllegalArgumentException(order.toString());
        }
    }

    final void stop() {
        stopping = true;
        interrupt();
    }

    private void live() throws ReflectiveOperationException {
        long firstPoll = Host.now() + draw("startup");
        Map<String, Object> config = new HashMap<>();
        app.get("config").properties().forEach(entry -> config.put(entry.getKey(), entry.getValue().asText()));
        consumer = new WatchedConsumer(config, this);
        Host.sleepUntil(firstPoll);
        consume(config);
    }

    /** Other scenarios' topics share the cluster, so this lists the names that the scenario's own pattern matches. */
    final Pattern pattern() {
        return Pattern.compile(String.join("|", strings(app.get("topics"))).replace(".", "\\."));
    }

    void polled(ConsumerRecords<byte[], byte[]> batch) {
        hasNewBatch = !batch.isEmpty();
    }

    /** Does the work that precedes the records of a poll, once. */
    final void beginBatch() {
        if (hasNewBatch) {
            hasNewBatch = false;
            due = Host.now() + (long) (draw("batch") * factor);
            Host.sleepUntil(due);
        }
    }

    /** Tries a record once, or as often as it may if it is retried in place. */
    final Attempts.Outcome handle(ConsumerRecord<byte[], byte[]> record) {
        while (true) {
            awaitBlock();
            // A poison record carries its cost, or a negative one if it fails.
            long poison = ByteBuffer.wrap(record.value()).getLong();
            var outcome = attempts.begin(record, poison < 0);
            spend(poison);
            if (outcome == Attempts.Outcome.DONE) {
                noteProcessed(record);
            }
            if (outcome != Attempts.Outcome.FAILED) {
                return outcome;
            }
            report("attempt_failed");
            if (!attempts.retriesBy("in_place")) {
                return outcome;
            }
            Host.sleepUntil(Host.now() + attempts.backoffAfter(record));
            waited();
        }
    }

    /** A record that is skipped counts as processed. */
    final void giveUp(ConsumerRecord<?, ?> record) {
        report("gave_up");
        if (attempts.exits()) {
            stop();
        } else {
            noteProcessed(record);
        }
    }

    private void awaitBlock() {
        // What hangs one of the workers hangs them all.
        synchronized (blocks) {
            Long block = blocks.poll();
            if (block != null) {
                hang("blocked", Math.min(block, number("call_timeout")));
            }
        }
    }

    /** The polling thread counts each record's end from the last one's, so that oversleeping does not add up. */
    private void spend(long poison) {
        long cost = Math.min(poison > 0 ? poison : (long) (draw("record") * factor), number("call_timeout"));
        if (hasWorkers()) {
            Host.sleepUntil(Host.now() + cost);
        } else if (poison > 0) {
            hang("poisoned", cost);
            waited();
        } else {
            due = (Host.now() - due > 50_000 ? Host.now() : due) + cost;
            Host.sleepUntil(due);
        }
    }

    /** The polling thread has waited for something else, which the next record must not make up for. */
    final void waited() {
        due = Host.now();
    }

    private void hang(String fault, long micros) {
        report("hung " + fault);
        Host.sleepUntil(Host.now() + micros);
        report("resumed " + fault);
    }

    private void noteProcessed(ConsumerRecord<?, ?> record) {
        processed.println(Host.now() + " " + id + " " + Host.name(Host.partition(record)) + " " + record.offset());
    }

    final void workInCallback(String callback, Collection<TopicPartition> partitions) {
        long micros = partitions.stream().mapToLong(one -> draw(callback + "_each")).sum();
        Host.sleepUntil(Host.now() + (partitions.isEmpty() ? 0 : micros + draw(callback)));
    }

    final void committed(Map<TopicPartition, OffsetAndMetadata> offsets, Exception error) {
        if (error != null) {
            report("commit_failed " + error.getClass().getSimpleName());
        }
    }

    /** Another thread has to look, as the call may never return. */
    final void reportCoordinatorWait() throws ReflectiveOperationException {
        boolean awaits = consumer != null && consumer.awaitsCoordinator() && !hasBusyWorkers();
        if (awaits != awaitsCoordinator) {
            awaitsCoordinator = awaits;
            report((awaits ? "hung" : "resumed") + " coordinator");
        }
    }

    /** The next of the costs that the driver drew. Nothing costs anything while the group forms. */
    final long draw(String cost) {
        JsonNode costs = app.get("costs").get(cost);
        return hasBegun() ? costs.get(drawn.merge(cost, 1, Integer::sum) % costs.size()).asLong() : 0;
    }

    final boolean hasBegun() {
        return Host.now() >= workFrom;
    }

    final boolean hasWorkers() {
        return number("workers") > 0;
    }

    final long number(String key) {
        return app.get(key).asLong();
    }

    final void report(String what) {
        Host.report(id, what);
    }

    static List<String> strings(JsonNode array) {
        List<String> strings = new ArrayList<>();
        array.forEach(item -> strings.add(item.asText()));
        return strings;
    }
}
