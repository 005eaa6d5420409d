import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.AcknowledgingMessageListener;
import org.springframework.kafka.listener.BackOffHandler;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.ContainerPausingBackOffHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultBackOffHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.ListenerContainerPauseService;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.BackOffExecution;

/** A member that is a record listener in Spring's own container, which polls, commits, seeks, pauses and stops. */
final class SpringListener extends Member
        implements AcknowledgingMessageListener<byte[], byte[]>, ConsumerAwareRebalanceListener {
    private static final ThreadPoolTaskScheduler SCHEDULER = new ThreadPoolTaskScheduler();

    private final JsonNode settings;
    private KafkaMessageListenerContainer<byte[], byte[]> container;
    private boolean lostPartitions;

    /** What a failed attempt throws. A stack trace for each would only cost time. */
    private static final class Failure extends RuntimeException {
        private static final long serialVersionUID = 1;

        Failure() {
            super("the scenario fails this record", null, false, false);
        }
    }

    public static void main(String[] args) throws IOException {
        SCHEDULER.initialize();
        String version = ContainerProperties.class.getPackage().getImplementationVersion();
        Consumers.serve(args[0], version, SpringListener::new);
    }

    private SpringListener(JsonNode start, PrintWriter processed) {
        super(start, processed);
        settings = start.get("container");
    }

    @Override
    void consume(Map<String, Object> config) {
        var factory = new DefaultKafkaConsumerFactory<byte[], byte[]>(config) {
            @Override
            protected Consumer<byte[], byte[]> createKafkaConsumer(Map<String, Object> same) {
                return consumer;
            }
        };
        var created = new KafkaMessageListenerContainer<>(factory, properties());
        created.setCommonErrorHandler(errorHandler());
        synchronized (this) {
            if (!stopping) {
                container = created;
                container.start();
                return;
            }
        }
        consumer.close();
    }

    @Override
    synchronized void interrupt() {
        if (container != null) {
            container.stop(() -> {});
        }
    }

    private ContainerProperties properties() {
        var properties = app.get("matcher").isNull()
                ? new ContainerProperties(strings(app.get("topics")).toArray(String[]::new))
                : new ContainerProperties(pattern());
        properties.setMessageListener(this);
        properties.setConsumerRebalanceListener(this);
        properties.setCommitCallback(this::committed);
        properties.setPollTimeout(number("poll_timeout") / 1_000);
        properties.setAckMode(ContainerProperties.AckMode.valueOf(settings.get("ack_mode").asText()));
        properties.setAckTime(Math.max(1, settings.get("ack_time").asLong() / 1_000));
        properties.setSyncCommits(settings.get("sync_commits").asBoolean());
        properties.setStopImmediate(settings.get("immediate_stop").asBoolean());
        return properties;
    }

    /** Counting and idling wait for t = 0, when a stable group has caught up and committed. */
    @Override
    void polled(ConsumerRecords<byte[], byte[]> batch) {
        super.polled(batch);
        if (hasBegun()) {
            container.getContainerProperties().setAckCount(settings.get("ack_count").asInt());
            container.getContainerProperties().setIdleBetweenPolls(settings.get("idle_between_polls").asLong() / 1_000);
        }
    }

    private DefaultErrorHandler errorHandler() {
        BackOffHandler waits = attempts.retriesBy("pause")
                ? new ContainerPausingBackOffHandler(new ListenerContainerPauseService(null, SCHEDULER))
                : new DefaultBackOffHandler() {
                    @Override
                    public void onNextBackOff(MessageListenerContainer of, Exception failure, long millis) {
                        attempts.backOff(() -> super.onNextBackOff(of, failure, millis));
                    }
                };
        var handler = new DefaultErrorHandler(this::recover, this::backoffs, waits);
        handler.setSeekAfterError(attempts.retriesBy("seek") || attempts.retriesBy("in_place") && attempts.exits());
        return handler;
    }

    /** Retries in place are the listener's own, and are used up when it throws. */
    private BackOffExecution backoffs() {
        var failures = new AtomicInteger();
        return () -> attempts.hasMoreAfter(failures.incrementAndGet()) && !attempts.retriesBy("in_place")
                ? attempts.backoff(failures.get()) / 1_000
                : BackOffExecution.STOP;
    }

    /** A recoverer that throws leaves the record uncommitted. */
    private void recover(ConsumerRecord<?, ?> record, Exception failure) {
        giveUp(record);
        if (attempts.exits()) {
            throw new Failure();
        }
    }

    @Override
    public void onMessage(ConsumerRecord<byte[], byte[]> record, Acknowledgment acknowledgment) {
        beginBatch();
        if (handle(record) != Attempts.Outcome.DONE) {
            throw new Failure();
        }
        if (acknowledgment != null) {
            acknowledgment.acknowledge();
        }
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        workInCallback("assign", partitions);
    }

    @Override
    public void onPartitionsRevokedBeforeCommit(Consumer<?, ?> from, Collection<TopicPartition> partitions) {
        if (!lostPartitions) {
            workInCallback("revoke", partitions);
        }
        lostPartitions = false;
    }

    /** The container follows this with a revoke, which is not the scenario's `on_revoke`. */
    @Override
    public void onPartitionsLost(Consumer<?, ?> from, Collection<TopicPartition> partitions) {
        lostPartitions = true;
    }
}
