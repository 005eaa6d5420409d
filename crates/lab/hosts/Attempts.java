import com.fasterxml.jackson.databind.JsonNode;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** Decides which of a member's attempts fail, counts them, and reports while a record is being retried. */
final class Attempts {
    enum Outcome { DONE, FAILED, EXHAUSTED }

    private record Place(TopicPartition partition, long offset) {
        Place(ConsumerRecord<?, ?> record) {
            this(Host.partition(record), record.offset());
        }
    }

    /** The share of attempts that fail by chance. */
    volatile double share;

    private final JsonNode errors;
    private final String member;
    private final boolean byWorkers;
    private final Set<Place> failing = new HashSet<>();
    private final Map<Place, Integer> failures = new HashMap<>();
    private final Set<Place> retried = new HashSet<>();

    Attempts(JsonNode errors, String member, boolean byWorkers) {
        this.errors = errors;
        this.member = member;
        this.byWorkers = byWorkers;
        for (var entry : errors.get("records").properties()) {
            String[] name = entry.getKey().split(":");
            var partition = new TopicPartition(name[0], Integer.parseInt(name[1]));
            entry.getValue().forEach(offset -> failing.add(new Place(partition, offset.asLong())));
        }
    }

    /** How the attempt that now begins is going to end. */
    synchronized Outcome begin(ConsumerRecord<?, ?> record, boolean poisoned) {
        var place = new Place(record);
        boolean byRate = failing.contains(place);
        boolean fails = poisoned || byRate || ThreadLocalRandom.current().nextDouble() < share;
        if (fails && hasMoreAfter(failures.merge(place, 1, Integer::sum))) {
            boolean routine = byRate && !poisoned && errors.get("routine").asBoolean();
            if (!routine && retried.add(place)) {
                report(place, true);
            }
            return Outcome.FAILED;
        }
        failures.remove(place);
        end(place);
        return fails ? Outcome.EXHAUSTED : Outcome.DONE;
    }

    /** Workers go on with a partition that has been taken away. */
    synchronized void release(Collection<TopicPartition> partitions) {
        if (!byWorkers) {
            retried.stream().filter(one -> partitions.contains(one.partition)).toList().forEach(this::end);
        }
    }

    /** Shows a back-off between polls as the member's state, unless the failure is routine. */
    void backOff(Runnable sleep) {
        boolean shown = !retried.isEmpty();
        if (shown) {
            Host.report(member, "hung retrying");
        }
        sleep.run();
        if (shown) {
            Host.report(member, "resumed retrying");
        }
    }

    boolean hasMoreAfter(int failed) {
        return failed < errors.get("attempts").asLong();
    }

    long backoff(int failed) {
        JsonNode backoffs = errors.get("backoffs");
        return backoffs.get(Math.min(failed, backoffs.size()) - 1).asLong();
    }

    synchronized long backoffAfter(ConsumerRecord<?, ?> record) {
        return backoff(failures.getOrDefault(new Place(record), 1));
    }

    boolean retriesBy(String way) {
        return errors.get("retry").asText().equals(way);
    }

    boolean exits() {
        return errors.get("exits").asBoolean();
    }

    private void end(Place place) {
        if (retried.remove(place)) {
            report(place, false);
        }
    }

    private void report(Place place, boolean began) {
        Host.report(member, "retries " + (began ? "began " : "ended ") + Host.name(place.partition));
        if (retriesBy("in_place") && !byWorkers) {
            Host.report(member, began ? "hung retrying" : "resumed retrying");
        }
    }
}
