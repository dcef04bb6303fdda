package shakedown.hooks;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class RuleTest {
    @TempDir
    Path folder;

    private static final class Order {
        final int id;

        Order(int id) {
            this.id = id;
        }
    }

    private Rule rule(int skip, long limitMs) throws IOException {
        String text = String.join("\n", "set name bill", "set class A", "set method b", "set on enter",
                "set skip " + skip, "set limit-ms " + limitMs, "fact id 0.id", "fact none 0.x", "where id 1.");
        return new Rule(Files.writeString(folder.resolve("7"), text).toFile());
    }

    private static Call call(int id) {
        return new Call(null, new Object[] {new Order(id)}, null);
    }

    @Test
    void aThreadGoesOnByItselfIfNobodyReleasesIt() throws IOException {
        rule(0, 50).offer(call(10));
        assertTrue(Files.exists(folder.resolve("7.expired")));
    }

    @Test
    void onlyTheMatchingCallAfterTheSkippedOnesIsHeldEvenAfterARestart() throws IOException {
        Rule rule = rule(1, 1);
        for (int id : new int[] {1, 11, 112, 12, 13}) {
            rule.offer(call(id));
        }
        assertTrue(Files.readString(folder.resolve("7.held")).endsWith(" at bill, id=12, none=unreadable"));
        assertFalse(rule(1, 1).waitsAt("enter b A"));
    }

    @Test
    void aHeldThreadKeepsItsInterruptUntilTheRuleIsGone() throws Exception {
        Rule rule = rule(0, 600_000);
        AtomicBoolean wasInterrupted = new AtomicBoolean();
        Thread thread = new Thread(() -> {
            Thread.currentThread().interrupt();
            rule.offer(call(10));
            wasInterrupted.set(Thread.interrupted());
        });
        thread.start();
        while (thread.getState() != Thread.State.TIMED_WAITING || thread.isInterrupted()) {
            assertTrue(thread.isAlive());
            Thread.sleep(5);
        }
        Files.delete(folder.resolve("7"));
        thread.join();
        assertTrue(wasInterrupted.get());
        assertFalse(Files.exists(folder.resolve("7.expired")));
    }
}
