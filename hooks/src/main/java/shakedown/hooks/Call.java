package shakedown.hooks;

import java.lang.reflect.Field;

/** One call of a hooked method. */
final class Call {
    private final Object self;
    private final Object[] arguments;
    private final Object result;

    Call(Object self, Object[] arguments, Object result) {
        this.self = self;
        this.arguments = arguments;
        this.result = result;
    }

    /** The text of the value at a path such as {@code 0.customer.id}, or null if there is none. */
    String fact(String path) {
        String[] parts = path.split("\\.");
        try {
            Object value = start(parts[0]);
            for (int at = 1; at < parts.length; at++) {
                value = field(value.getClass(), parts[at]).get(value);
            }
            return value.toString();
        } catch (ReflectiveOperationException | RuntimeException unreadable) {
            return null;
        }
    }

    private Object start(String name) {
        switch (name) {
            case "this":
                return self;
            case "result":
                return result;
            default:
                return arguments[Integer.parseInt(name)];
        }
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            for (Field field : owner.getDeclaredFields()) {
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
            }
        }
        throw new NoSuchFieldException(name);
    }
}
