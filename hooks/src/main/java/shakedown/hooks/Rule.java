package shakedown.hooks;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * Holds one thread, for as long as its file exists. Each line of that file is {@code set KEY VALUE},
 * {@code fact NAME PATH} or {@code where NAME PATTERN}. Answers are files beside it.
 */
final class Rule {
    private static final int MOST_CHARACTERS_OF_A_FACT = 200;

    /** The edge, the method, and the classes that may declare it, with spaces between. */
    final String place;

    private final File file;
    private final Map<String, String> settings = new HashMap<>();
    private final Map<String, String> facts = new TreeMap<>();
    private final List<Predicate<Call>> conditions = new ArrayList<>();
    /** How many more matching calls pass. It is negative once the rule is spent. */
    private final AtomicLong toSkip;

    private boolean isReady;

    Rule(File file) throws IOException {
        this.file = file;
        for (String line : Files.readAllLines(file.toPath())) {
            String[] words = line.split(" ", 3);
            if (words[0].equals("where")) {
                Pattern pattern = Pattern.compile(words[2], Pattern.CASE_INSENSITIVE | Pattern.DOTALL);
                conditions.add(call -> {
                    String value = call.fact(facts.get(words[1]));
                    return value != null && pattern.matcher(value).matches();
                });
            } else {
                (words[0].equals("fact") ? facts : settings).put(words[1], words[2]);
            }
        }
        place = String.join(" ", settings.get("on"), settings.get("method"), settings.get("class"));
        // A JVM that was killed while it held a thread does not hold another when it is back.
        toSkip = new AtomicLong(answerFile("held").exists() ? -1 : Long.parseLong(settings.get("skip")));
    }

    boolean isReady() {
        return isReady;
    }

    void markReady() throws IOException {
        isReady = true;
        answer("ready", place);
    }

    boolean waitsAt(String reached) {
        return toSkip.get() >= 0 && place.equals(reached);
    }

    /** Holds the calling thread, if this is the call that the rule waits for. */
    void offer(Call call) {
        if (conditions.stream().allMatch(it -> it.test(call)) && toSkip.getAndDecrement() == 0) {
            try {
                String text = describe(call);
                System.err.println("shakedown hook: " + text);
                answer("held", text);
                hold();
                System.err.println("shakedown hook: released " + settings.get("name"));
            } catch (IOException error) {
                System.err.println("shakedown hook: cannot answer " + file + ": " + error);
            }
        }
    }

    /** An interrupt does not end the hold, but the thread keeps it for later. */
    private void hold() throws IOException {
        long limit = TimeUnit.MILLISECONDS.toNanos(Long.parseLong(settings.get("limit-ms")));
        long began = System.nanoTime();
        boolean wasInterrupted = false;
        while (file.exists() && System.nanoTime() - began < limit) {
            wasInterrupted |= Agent.sleep();
        }
        if (wasInterrupted) {
            Thread.currentThread().interrupt();
        }
        if (file.exists()) {
            answer("expired", place);
        }
    }

    private String describe(Call call) {
        StringBuilder text = new StringBuilder("held " + Thread.currentThread().getName());
        text.append(" at ").append(settings.get("name"));
        facts.forEach((name, path) -> {
            String value = call.fact(path);
            String shown = value == null ? "unreadable" : value.replaceAll("\\p{Cntrl}", " ");
            text.append(", ").append(name).append('=');
            text.append(shown, 0, Math.min(shown.length(), MOST_CHARACTERS_OF_A_FACT));
        });
        return text.toString();
    }

    private File answerFile(String kind) {
        return new File(file.getPath() + "." + kind);
    }

    /** Through a stream, since a channel would close on a thread that has been interrupted. */
    private void answer(String kind, String text) throws IOException {
        try (OutputStream output = new FileOutputStream(answerFile(kind))) {
            output.write(text.getBytes(UTF_8));
        }
    }
}
