import java.io.IOException;
import java.lang.reflect.Field;
import java.time.Instant;
import java.util.Optional;
import java.util.Properties;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** What the programs share. Times are microseconds of the wall clock, which the driver reads too. */
final class Host {
    private Host() {}

    interface Task {
        void run() throws Exception;
    }

    static long now() {
        Instant now = Instant.now();
        return now.getEpochSecond() * 1_000_000 + now.getNano() / 1_000;
    }

    static void sleepUntil(long time) {
        for (long left = time - now(); left > 0; left = time - now()) {
            LockSupport.parkNanos(Math.min(left, 1_000_000) * 1_000);
        }
    }

    /** Tells the driver, which reads lines of the form "time subject what details". */
    static void report(String subject, String what) {
        System.out.println(now() + " " + subject + " " + what);
    }

    static String kafkaVersion() throws IOException {
        var build = new Properties();
        build.load(Host.class.getResourceAsStream("/kafka/kafka-version.properties"));
        return build.getProperty("version");
    }

    static TopicPartition partition(ConsumerRecord<?, ?> record) {
        return new TopicPartition(record.topic(), record.partition());
    }

    /** A partition as reports write it. */
    static String name(TopicPartition partition) {
        return partition.topic() + ":" + partition.partition();
    }

    /** Runs a task on a thread of its own. If it fails, the whole playing does. */
    static Thread spawn(String name, Task task) {
        var thread = new Thread(() -> {
            try {
                task.run();
            } catch (Exception | LinkageError | VirtualMachineError error) {
                report("-", "failed " + error.toString().replace('\n', ' '));
            }
        }, name);
        thread.start();
        return thread;
    }

    /** Reports something that was due at that time and comes noticeably later, which shows a busy machine. */
    static void reportIfLate(long due) {
        long late = now() - due;
        if (late > 10_000) {
            report("-", "late " + late);
        }
    }

    static void watchWakeUps() {
        while (true) {
            long due = now() + 20_000;
            sleepUntil(due);
            reportIfLate(due);
        }
    }

    /** Follows a path of private fields, looking inside any Optional on the way. */
    static Object dig(Object from, String... path) throws ReflectiveOperationException {
        Object found = from;
        for (String name : path) {
            Field field = declared(found.getClass(), name);
            field.setAccessible(true);
            found = field.get(found);
            if (found instanceof Optional<?> optional) {
                found = optional.orElseThrow(() -> new NoSuchFieldException(name));
            }
        }
        return found;
    }

    private static Field declared(Class<?> type, String name) throws NoSuchFieldException {
        try {
            return type.getDeclaredField(name);
        } catch (NoSuchFieldException absent) {
            if (type.getSuperclass() == null) {
                throw absent;
            }
            return declared(type.getSuperclass(), name);
        }
    }
}
