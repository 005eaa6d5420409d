import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;

/** A member that uses the Java client directly. */
final class PollLoop extends Member implements ConsumerRebalanceListener {
    private final String commit;
    /** Null if the polling thread does the work. */
    private final Workers workers;
    private final Queue<List<String>> subscriptions = new ConcurrentLinkedQueue<>();
    /** The records of the batch that are not done yet. Only a pause keeps any across a poll. */
    private final Deque<ConsumerRecord<byte[], byte[]>> inHand = new ArrayDeque<>();
    private final Map<TopicPartition, OffsetAndMetadata> polledUpTo = new HashMap<>();
    private long pausedUntil;
    private volatile long nextTimedCommit;
    private Map<TopicPartition, OffsetAndMetadata> lastCommitted = Map.of();

    public static void main(String[] args) throws IOException {
        Consumers.serve(args[0], Host.kafkaVersion(), PollLoop::new);
    }

    private PollLoop(JsonNode start, PrintWriter processed) {
        super(start, processed);
        commit = start.get("commit").asText();
        workers = hasWorkers() ? new Workers((int) number("workers")) : null;
    }

    @Override
    void obey(JsonNode order) {
        String kind = order.get("order").asText();
        if (kind.equals("begin")) {
            nextTimedCommit = Host.now() + (long) (Math.random() * number("commit_interval"));
        }
        if (kind.equals("subscribe")) {
            subscriptions.add(strings(order.get("topics")));
        } else {
            super.obey(order);
        }
    }

    @Override
    void interrupt() {
        if (consumer != null) {
            consumer.wakeup();
        }
    }

    @Override
    boolean hasBusyWorkers() {
        return workers != null && !workers.isIdle();
    }

    @Override
    void consume(Map<String, Object> config) throws ReflectiveOperationException {
        switch (app.get("matcher").asText()) {
            case "client" -> consumer.subscribe(pattern(), this);
            case "broker" -> consumer.subscribeOnBroker(pattern(), this);
            default -> consumer.subscribe(strings(app.get("topics")), this);
        }
        try {
            while (!stopping) {
                poll();
            }
        } catch (KafkaException wokenOrFatal) {
            System.err.println(wokenOrFatal);
        }
        seekBack();
        consumer.close();
        if (workers != null) {
            workers.abandon();
        }
    }

    private void poll() {
        for (var topics = subscriptions.poll(); topics != null; topics = subscriptions.poll()) {
            consumer.subscribe(topics, this);
        }
        // Workers that finish make room, and something to commit, without waking the poll.
        long timeout = workers != null && workers.hasWork(consumer.assignment()) ? 10_000 : number("poll_timeout");
        if (!inHand.isEmpty()) {
            timeout = Math.max(0, Math.min(timeout, pausedUntil - Host.now()));
        }
        var batch = consumer.poll(Duration.ofNanos(timeout * 1_000));
        beginBatch();
        if (workers != null) {
            batch.forEach(record -> workers.submit(record, () -> finishes(record, handle(record))));
            tendWorkers();
        } else if (inHand.isEmpty() || Host.now() >= pausedUntil) {
            batch.forEach(inHand::add);
            workThrough();
        }
    }

    private void workThrough() {
        if (attempts.retriesBy("pause")) {
            consumer.resume(consumer.paused());
            waited();
        }
        int before = inHand.size();
        var outcome = Attempts.Outcome.DONE;
        while (!inHand.isEmpty()) {
            outcome = handle(inHand.peek());
            if (!finishes(inHand.peek(), outcome)) {
                break;
            }
            inHand.remove();
            if (outcome == Attempts.Outcome.EXHAUSTED && attempts.retriesBy("seek")) {
                break;
            }
        }
        if (inHand.size() < before && !commit.equals("auto")) {
            commit(commit.equals("sync"));
        }
        if (outcome != Attempts.Outcome.FAILED) {
            seekBack();
        } else if (attempts.retriesBy("pause")) {
            pausedUntil = Host.now() + attempts.backoffAfter(inHand.peek());
            consumer.pause(consumer.assignment());
        } else {
            long until = Host.now() + attempts.backoffAfter(inHand.peek());
            attempts.backOff(() -> {
                while (!stopping && Host.now() < until) {
                    Host.sleepUntil(Math.min(until, Host.now() + 10_000));
                }
            });
            seekBack();
        }
    }

    /** Whether the member is through with a record after this outcome. */
    private boolean finishes(ConsumerRecord<?, ?> record, Attempts.Outcome outcome) {
        if (outcome == Attempts.Outcome.EXHAUSTED) {
            giveUp(record);
            return !attempts.exits();
        }
        return outcome == Attempts.Outcome.DONE;
    }

    private void seekBack() {
        firstInHand().forEach((partition, first) -> consumer.seek(partition, first.offset()));
        inHand.clear();
    }

    private Map<TopicPartition, OffsetAndMetadata> firstInHand() {
        Map<TopicPartition, OffsetAndMetadata> first = new HashMap<>();
        inHand.forEach(record -> first.putIfAbsent(Host.partition(record), new OffsetAndMetadata(record.offset())));
        return first;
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

    private void commit(boolean wait) {
        try {
            if (workers != null || !inHand.isEmpty()) {
                lastCommitted = workers != null ? workers.committable() : doneSoFar();
                if (wait) {
                    consumer.commitSync(lastCommitted);
                } else {
                    consumer.commitAsync(lastCommitted, this::committed);
                }
            } else if (wait) {
                consumer.commitSync();
            } else {
                consumer.commitAsync(this::committed);
            }
        } catch (WakeupException woken) {
            commit(wait);
        } catch (KafkaException error) {
            // The consumer itself reports a commit that it waited for.
            committed(Map.of(), wait ? null : error);
        }
    }

    /** The batch's partitions up to their first records in hand, or else to their ends in it. */
    private Map<TopicPartition, OffsetAndMetadata> doneSoFar() {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>(polledUpTo);
        offsets.putAll(firstInHand());
        return offsets;
    }

    @Override
    void polled(ConsumerRecords<byte[], byte[]> batch) {
        super.polled(batch);
        if (inHand.isEmpty()) {
            polledUpTo.clear();
        }
        for (var partition : batch.partitions()) {
            var records = batch.records(partition);
            polledUpTo.put(partition, new OffsetAndMetadata(records.get(records.size() - 1).offset() + 1));
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        workInCallback("assign", partitions);
        if (!inHand.isEmpty()) {
            consumer.pause(partitions);
        }
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        long patience = Host.now() + number("drain_timeout");
        while (workers != null && workers.hasWork(partitions) && Host.now() < patience) {
            Host.sleepUntil(Host.now() + 1_000);
        }
        workInCallback("revoke", partitions);
        if (workers != null || !commit.equals("auto")) {
            commit(true);
        }
        onPartitionsLost(partitions);
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        inHand.removeIf(record -> partitions.contains(Host.partition(record)));
        polledUpTo.keySet().removeAll(partitions);
        if (workers != null) {
            workers.release(partitions);
        }
    }
}
