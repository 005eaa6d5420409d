import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.kafka.annotation.KafkaListener;

/** A plain Spring Boot consumer. All its metrics are those that Spring Boot gives unasked. */
@EnableAutoConfiguration
public class Orders {
    private static final long HANG_MICROS = 10_000_000;

    public static void main(String[] args) {
        SpringApplication.run(Orders.class, args);
    }

    /** A record starts with its cost in microseconds. One that hangs does so only for the first who takes it. */
    @KafkaListener(topics = "orders")
    public void handle(ConsumerRecord<byte[], byte[]> record) throws IOException {
        long micros = ByteBuffer.wrap(record.value()).getLong();
        if (micros >= HANG_MICROS && !new File("hung-" + record.offset()).createNewFile()) {
            return;
        }
        long done = System.nanoTime() + micros * 1_000;
        for (long left = micros * 1_000; left > 0; left = done - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
    }
}
