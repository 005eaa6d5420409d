import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;

/** Handlers behind the polling thread. A partition may be committed up to its first unfinished record. */
final class Workers {
    private final ThreadPoolExecutor handlers;
    private final Map<TopicPartition, PriorityQueue<Long>> unfinished = new HashMap<>();
    private final Map<TopicPartition, Long> polledUpTo = new HashMap<>();

    Workers(int count) {
        handlers = new ThreadPoolExecutor(count, count, 0, TimeUnit.SECONDS, new LinkedBlockingQueue<>());
    }

    /** The handler says whether it has finished the record. */
    synchronized void submit(ConsumerRecord<?, ?> record, BooleanSupplier handler) {
        var partition = Host.partition(record);
        var offsets = unfinished.computeIfAbsent(partition, none -> new PriorityQueue<>());
        offsets.add(record.offset());
        polledUpTo.put(partition, record.offset() + 1);
        handlers.execute(() -> {
            if (handler.getAsBoolean()) {
                synchronized (this) {
                    offsets.remove(record.offset());
                }
            }
        });
    }

    int waiting() {
        return handlers.getQueue().size();
    }

    synchronized boolean hasWork(Collection<TopicPartition> partitions) {
        return partitions.stream().map(unfinished::get).anyMatch(offsets -> offsets != null && !offsets.isEmpty());
    }

    boolean isIdle() {
        return handlers.getActiveCount() == 0;
    }

    synchronized Map<TopicPartition, OffsetAndMetadata> committable() {
        Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
        polledUpTo.forEach((partition, end) -> {
            Long first = unfinished.get(partition).peek();
            offsets.put(partition, new OffsetAndMetadata(first == null ? end : first));
        });
        return offsets;
    }

    /** What is queued for these partitions is still worked on, but no longer committed. */
    synchronized void release(Collection<TopicPartition> partitions) {
        polledUpTo.keySet().removeAll(partitions);
    }

    void abandon() {
        handlers.getQueue().clear();
        handlers.shutdown();
    }
}
