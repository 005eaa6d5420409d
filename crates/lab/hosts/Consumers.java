import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiFunction;

/** A process of consumers, a thread each, that do as the driver says. See src/host/order.rs and src/message.rs. */
final class Consumers {
    private Consumers() {}

    static void serve(String records, String version, BiFunction<JsonNode, PrintWriter, Member> create)
            throws IOException {
        var processed = new PrintWriter(records, StandardCharsets.UTF_8);
        var json = new ObjectMapper();
        Map<String, Member> members = new ConcurrentHashMap<>();
        Host.spawn("watch", Host::watchWakeUps);
        Host.spawn("waits", () -> {
            while (true) {
                Host.sleepUntil(Host.now() + 10_000);
                for (var member : members.values()) {
                    member.reportCoordinatorWait();
                }
            }
        });
        Host.report("-", "ready " + version);
        var driver = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = driver.readLine(); line != null; line = driver.readLine()) {
            JsonNode order = json.readTree(line);
            members.computeIfAbsent(order.get("id").asText(), id -> create.apply(order, processed)).obey(order);
        }
        processed.close();
        Runtime.getRuntime().halt(0);
    }
}
