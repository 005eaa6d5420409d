import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;

/**
 * Stands in for kafka_exporter, which neither Debian nor Maven Central has. Like it, it asks the broker at each scrape,
 * and it has the same names and labels.
 */
final class Exporter {
    private Exporter() {}

    /** The arguments are the broker, its own address, a group and a topic. */
    public static void main(String[] args) throws IOException {
        Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]));
        String[] address = args[1].split(":");
        var server = HttpServer.create(new InetSocketAddress(address[0], Integer.parseInt(address[1])), 0);
        server.createContext("/metrics", exchange -> {
            try (exchange) {
                byte[] page = page(admin, args[2], args[3]).getBytes(StandardCharsets.UTF_8);
                exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4");
                exchange.sendResponseHeaders(200, page.length);
                exchange.getResponseBody().write(page);
            } catch (ExecutionException | InterruptedException error) {
                throw new IOException(error);
            }
        });
        server.start();
    }

    private static String page(Admin admin, String group, String topic) throws ExecutionException, InterruptedException {
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        for (var partition : admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions()) {
            wanted.put(new TopicPartition(topic, partition.partition()), OffsetSpec.latest());
        }
        var ends = admin.listOffsets(wanted).all().get();
        var commits = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
        int members = admin.describeConsumerGroups(List.of(group)).all().get().get(group).members().size();

        var page = new StringBuilder();
        page.append("kafka_topic_partitions{topic=\"%s\"} %d\n".formatted(topic, ends.size()));
        page.append("kafka_consumergroup_members{consumergroup=\"%s\"} %d\n".formatted(group, members));
        ends.forEach((partition, end) -> {
            String log = "partition=\"%d\",topic=\"%s\"".formatted(partition.partition(), topic);
            String own = "consumergroup=\"%s\",%s".formatted(group, log);
            long committed = commits.get(partition) == null ? -1 : commits.get(partition).offset();
            long lag = committed < 0 ? -1 : end.offset() - committed;
            page.append("kafka_topic_partition_current_offset{%s} %d\n".formatted(log, end.offset()));
            page.append("kafka_consumergroup_current_offset{%s} %d\n".formatted(own, committed));
            page.append("kafka_consumergroup_lag{%s} %d\n".formatted(own, lag));
        });
        return page.toString();
    }
}
