package shakedown.hooks;

import static net.bytebuddy.matcher.ElementMatchers.isAbstract;
import static net.bytebuddy.matcher.ElementMatchers.isBridge;
import static net.bytebuddy.matcher.ElementMatchers.isNative;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.not;

import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import net.bytebuddy.ByteBuddy;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.description.type.TypeDescription;
import net.bytebuddy.dynamic.ClassFileLocator;
import net.bytebuddy.dynamic.scaffold.MethodGraph;
import net.bytebuddy.dynamic.scaffold.TypeValidation;
import net.bytebuddy.implementation.Implementation;
import net.bytebuddy.implementation.bytecode.assign.Assigner;
import net.bytebuddy.matcher.ElementMatcher;
import net.bytebuddy.pool.TypePool;

/** Makes methods call the {@link Agent}. What it adds throws nothing, and changes no value. */
public final class Weaver implements Predicate<String> {
    private final Instrumentation instrumentation;
    private final Map<String, Transformer> transformers = new HashMap<>();

    public Weaver(Instrumentation instrumentation) {
        this.instrumentation = instrumentation;
    }

    /** Hooks a place, in classes that are loaded or will be. Returns whether it exists yet. */
    @Override
    public boolean test(String place) {
        Transformer transformer = transformers.computeIfAbsent(place, this::install);
        if (transformer.failure != null) {
            throw new IllegalStateException(transformer.failure);
        }
        Set<ClassLoader> loaders = new HashSet<>();
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            loaders.add(loaded.getClassLoader());
        }
        return loaders.stream().anyMatch(transformer::existsIn);
    }

    private Transformer install(String place) {
        Transformer transformer = new Transformer(place);
        instrumentation.addTransformer(transformer, true);
        for (Class<?> loaded : instrumentation.getAllLoadedClasses()) {
            if (transformer.classes.contains(loaded.getName())) {
                try {
                    instrumentation.retransformClasses(loaded);
                } catch (UnmodifiableClassException error) {
                    transformer.failure = error;
                }
            }
        }
        return transformer;
    }

    private static final class Transformer implements ClassFileTransformer {
        private final List<String> classes;
        private final ElementMatcher<MethodDescription> methods;
        private final Advice advice;
        /** The JVM drops whatever a transformer throws. */
        private volatile Throwable failure;

        Transformer(String place) {
            List<String> words = Arrays.asList(place.split(" "));
            classes = words.subList(2, words.size());
            methods = not(isBridge().or(isAbstract()).or(isNative())).and(named(words.get(1)));
            advice = Advice.withCustomMapping()
                    .bind(Place.class, place)
                    .to(words.get(0).equals("enter") ? OnEnter.class : OnReturn.class);
        }

        boolean existsIn(ClassLoader loader) {
            TypePool pool = pool(ClassFileLocator.ForClassLoader.of(loader));
            return seesAgent(loader)
                    && classes.stream()
                            .map(pool::describe)
                            .filter(TypePool.Resolution::isResolved)
                            .anyMatch(it -> !it.resolve().getDeclaredMethods().filter(methods).isEmpty());
        }

        @Override
        public byte[] transform(
                ClassLoader loader, String path, Class<?> old, ProtectionDomain domain, byte[] bytes) {
            // This comes first: any other code may need the very class of the JDK that is being loaded.
            if (!seesAgent(loader) || path == null) {
                return null;
            }
            String name = path.replace('/', '.');
            if (!classes.contains(name)) {
                return null;
            }
            try {
                ClassFileLocator locator = new ClassFileLocator.Compound(
                        ClassFileLocator.Simple.of(name, bytes), ClassFileLocator.ForClassLoader.of(loader));
                TypePool pool = pool(locator);
                TypeDescription type = pool.describe(name).resolve();
                return new ByteBuddy()
                        .with(TypeValidation.DISABLED)
                        .with(Implementation.Context.Disabled.Factory.INSTANCE)
                        .with(MethodGraph.Compiler.ForDeclaredMethods.INSTANCE)
                        .decorate(type, locator)
                        .visit(advice.on(methods))
                        .make(pool)
                        .getBytes();
            } catch (RuntimeException | LinkageError error) {
                failure = error;
                System.err.println("shakedown hook: cannot change " + name + ": " + error);
                return null;
            }
        }

        private static TypePool pool(ClassFileLocator locator) {
            return TypePool.Default.WithLazyResolution.of(locator);
        }

        /** Classes of other loaders, such as the JDK's own, could not call the agent. */
        private static boolean seesAgent(ClassLoader loader) {
            return loader != null && (loader == ClassLoader.getSystemClassLoader() || seesAgent(loader.getParent()));
        }
    }

    /** Marks the parameter that gets the place. */
    @Retention(RetentionPolicy.RUNTIME)
    @interface Place {}

    private static final class OnEnter {
        @Advice.OnMethodEnter(suppress = Throwable.class)
        static void run(
                @Place String place,
                @Advice.This(optional = true) Object self,
                @Advice.AllArguments Object[] arguments) {
            if (Agent.isArmed(place)) {
                Agent.reach(place, self, arguments, null);
            }
        }
    }

    private static final class OnReturn {
        @Advice.OnMethodExit(suppress = Throwable.class)
        static void run(
                @Place String place,
                @Advice.This(optional = true) Object self,
                @Advice.AllArguments Object[] arguments,
                @Advice.Return(typing = Assigner.Typing.DYNAMIC) Object result) {
            if (Agent.isArmed(place)) {
                Agent.reach(place, self, arguments, result);
            }
        }
    }
}
