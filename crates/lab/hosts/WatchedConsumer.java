import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.utils.Timer;

/** The real consumer, which reports what is done with it, whether by our own loop or by Spring's container. */
final class WatchedConsumer extends KafkaConsumer<byte[], byte[]> {
    private static final String PACKAGE = "org.apache.kafka.clients.consumer.";

    private final Member member;
    /** The classic consumer's ConsumerCoordinator. Null under KIP-848, whose poll() waits for no lookup. */
    private final Object classicCoordinator;
    private volatile boolean inPoll;
    /** When the call in progress, if it commits, has taken longer than its round trip. */
    private volatile long commitOverdue = Long.MAX_VALUE;
    private KafkaException lastError;
    private String memberId = "";
    private long lastPollReport;
    private boolean hasPolled;
    private boolean closing;

    WatchedConsumer(Map<String, Object> config, Member member) throws ReflectiveOperationException {
        super(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        this.member = member;
        boolean classic = !"consumer".equalsIgnoreCase((String) config.get("group.protocol"));
        classicCoordinator = classic ? Host.dig(this, "delegate", "coordinator") : null;
    }

    @Override
    public void subscribe(Collection<String> topics, ConsumerRebalanceListener listener) {
        super.subscribe(topics, new Callbacks(listener));
        member.report("subscribed " + String.join(" ", topics));
    }

    @Override
    public void subscribe(Pattern pattern, ConsumerRebalanceListener listener) {
        super.subscribe(pattern, new Callbacks(listener));
    }

    /** Older clients lack SubscriptionPattern, so it cannot be named here. */
    void subscribeOnBroker(Pattern pattern, ConsumerRebalanceListener listener) throws ReflectiveOperationException {
        Class<?> type = Class.forName(PACKAGE + "SubscriptionPattern");
        Object regex = type.getConstructor(String.class).newInstance(pattern.pattern());
        KafkaConsumer.class.getMethod("subscribe", type, ConsumerRebalanceListener.class)
                .invoke(this, regex, new Callbacks(listener));
    }

    @Override
    public ConsumerRecords<byte[], byte[]> poll(Duration timeout) {
        if (!hasPolled) {
            hasPolled = true;
            member.report("consuming");
        }
        reportPoll();
        inPoll = true;
        try {
            var batch = super.poll(timeout);
            reportPoll();
            member.polled(batch);
            return batch;
        } catch (KafkaException error) {
            lastError = error;
            throw error;
        } finally {
            inPoll = false;
        }
    }

    @Override
    public void commitSync() {
        watchCommit(super::commitSync);
    }

    @Override
    public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets) {
        watchCommit(() -> super.commitSync(offsets));
    }

    @Override
    public void commitSync(Map<TopicPartition, OffsetAndMetadata> offsets, Duration timeout) {
        watchCommit(() -> super.commitSync(offsets, timeout));
    }

    private void watchCommit(Runnable commit) {
        commitOverdue = Host.now() + member.number("commit_patience");
        try {
            commit.run();
        } catch (WakeupException woken) {
            throw woken;
        } catch (KafkaException error) {
            lastError = error;
            member.committed(Map.of(), error);
            throw error;
        } finally {
            commitOverdue = Long.MAX_VALUE;
        }
    }

    /** Spring's container does this just before it closes. */
    @Override
    public void unsubscribe() {
        beginClosing();
        super.unsubscribe();
    }

    @Override
    public void close() {
        beginClosing();
        String operation = member.app.get("on_close").asText();
        try {
            if (operation.equals("DEFAULT")) {
                super.close();
            } else {
                closeWith(operation);
            }
        } catch (KafkaException | ReflectiveOperationException error) {
            System.err.println(error);
        }
        member.report("closed");
    }

    /** Older clients lack CloseOptions too. */
    private void closeWith(String operation) throws ReflectiveOperationException {
        Class<?> options = Class.forName(PACKAGE + "CloseOptions");
        Class<?> operations = Class.forName(PACKAGE + "CloseOptions$GroupMembershipOperation");
        Object chosen = operations.getField(operation).get(null);
        KafkaConsumer.class.getMethod("close", options)
                .invoke(this, options.getMethod("groupMembershipOperation", operations).invoke(null, chosen));
    }

    private void beginClosing() {
        if (closing) {
            return;
        }
        closing = true;
        if (!member.stopping && lastError != null) {
            member.report("fatal " + lastError.getClass().getSimpleName());
        }
        member.report("closing");
        Host.sleepUntil(Host.now() + member.draw("shutdown"));
    }

    boolean awaitsCoordinator() throws ReflectiveOperationException {
        boolean looksUp = inPoll && classicCoordinator != null && Host.dig(classicCoordinator, "coordinator") == null;
        return looksUp || Host.now() > commitOverdue;
    }

    /** A rebalance lines the members' timers up, and in a group that has run for days they have drifted apart. */
    void scatterTimers() {
        String managers = "delegate applicationEventHandler networkThread requestManagers ";
        for (String path : List.of(
                "delegate coordinator heartbeat heartbeatTimer",
                "delegate coordinator nextAutoCommitTimer",
                managers + "consumerHeartbeatRequestManager heartbeatRequestState heartbeatTimer",
                managers + "commitRequestManager autoCommitState timer")) {
            try {
                if (Host.dig(this, path.split(" ")) instanceof Timer timer && timer.timeoutMs() > 0) {
                    timer.update();
                    timer.reset(ThreadLocalRandom.current().nextLong(timer.timeoutMs()));
                }
            } catch (ReflectiveOperationException otherProtocol) {
                continue;
            }
        }
    }

    private void reportPoll() {
        if (member.app.get("report_polls").asBoolean() && Host.now() - lastPollReport > 50_000) {
            lastPollReport = Host.now();
            member.report("polled");
        }
    }

    /** Reports each of a listener's callbacks. */
    private final class Callbacks implements ConsumerRebalanceListener {
        private final ConsumerRebalanceListener listener;

        Callbacks(ConsumerRebalanceListener listener) {
            this.listener = listener;
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            String current = groupMetadata().memberId();
            if (!current.equals(memberId)) {
                memberId = current;
                member.report("member " + current);
            }
            call("assign", partitions, () -> listener.onPartitionsAssigned(partitions));
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            member.attempts.release(partitions);
            call("revoke", partitions, () -> listener.onPartitionsRevoked(partitions));
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            member.attempts.release(partitions);
            call("lost", partitions, () -> listener.onPartitionsLost(partitions));
        }

        private void call(String name, Collection<TopicPartition> partitions, Runnable body) {
            var what = new StringBuilder(name);
            partitions.forEach(partition -> what.append(' ').append(Host.name(partition)));
            member.report("began " + what);
            boolean wasInPoll = inPoll;
            inPoll = false;
            try {
                body.run();
            } finally {
                inPoll = wasInPoll;
                member.report("ended " + what);
            }
        }
    }
}
