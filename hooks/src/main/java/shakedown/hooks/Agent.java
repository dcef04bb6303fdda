package shakedown.hooks;

import java.io.File;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/**
 * Follows the rules that the controller puts in a folder. No class is changed, and Byte Buddy is
 * not loaded, until the first rule comes.
 */
public final class Agent {
    static final long POLL_MS = 20;

    /** The rules in force, by the names of their files. */
    private static final Map<String, Rule> RULES = new ConcurrentHashMap<>();

    private final Instrumentation instrumentation;
    private final File folder;
    /** The places that have their hook. */
    private final Set<String> woven = new HashSet<>();
    /** The rules that cannot be followed, so that each is reported once. */
    private final Set<String> broken = new HashSet<>();

    private Predicate<String> weaver;

    private Agent(Instrumentation instrumentation, File folder) {
        this.instrumentation = instrumentation;
        this.folder = folder;
    }

    /** Reads the rules once before the program starts, since they may be about its start. */
    public static void premain(String arguments, Instrumentation instrumentation) throws Exception {
        URL jar = Agent.class.getProtectionDomain().getCodeSource().getLocation();
        Agent agent = new Agent(instrumentation, new File(jar.toURI()).getParentFile());
        agent.readRules();
        Thread reader = new Thread(agent::follow, "shakedown-hooks");
        reader.setDaemon(true);
        reader.start();
    }

    /** Whether a rule waits at this place. Hooked methods call this. */
    public static boolean isArmed(String place) {
        for (Rule rule : RULES.values()) {
            if (rule.waitsAt(place)) {
                return true;
            }
        }
        return false;
    }

    /** Holds the calling thread for each rule that it meets. Hooked methods call this. */
    public static void reach(String place, Object self, Object[] arguments, Object result) {
        for (Rule rule : RULES.values()) {
            if (rule.waitsAt(place)) {
                rule.offer(new Call(self, arguments, result));
            }
        }
    }

    private void follow() {
        while (true) {
            sleep();
            readRules();
        }
    }

    /** Returns whether the thread was interrupted. */
    static boolean sleep() {
        try {
            Thread.sleep(POLL_MS);
            return false;
        } catch (InterruptedException interrupted) {
            return true;
        }
    }

    private void readRules() {
        Map<String, File> files = new HashMap<>();
        File[] listed = new File(folder, "rules").listFiles((parent, name) -> !name.contains("."));
        for (File file : listed == null ? new File[0] : listed) {
            files.put(file.getName(), file);
        }
        RULES.keySet().retainAll(files.keySet());
        files.keySet().removeAll(broken);
        for (File file : files.values()) {
            try {
                arm(file);
            } catch (Exception | LinkageError error) {
                broken.add(file.getName());
                System.err.println("shakedown hook: cannot follow " + file + ": " + error);
            }
        }
    }

    /** A class may come only later, with its loader, so this is tried until the method is found. */
    private void arm(File file) throws Exception {
        Rule rule = RULES.get(file.getName());
        if (rule == null) {
            rule = new Rule(file);
            RULES.put(file.getName(), rule);
        }
        if (!rule.isReady() && (woven.contains(rule.place) || weaver().test(rule.place))) {
            woven.add(rule.place);
            rule.markReady();
        }
    }

    /** It has a loader of its own, so that the program's own Byte Buddy and ours never meet. */
    @SuppressWarnings("unchecked")
    private Predicate<String> weaver() throws Exception {
        if (weaver == null) {
            URL[] jars = {new File(folder, "weaver.jar").toURI().toURL()};
            ClassLoader loader = new URLClassLoader(jars, ClassLoader.getPlatformClassLoader());
            weaver = (Predicate<String>) loader.loadClass("shakedown.hooks.Weaver")
                    .getConstructor(Instrumentation.class)
                    .newInstance(instrumentation);
        }
        return weaver;
    }
}
