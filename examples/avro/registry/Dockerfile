FROM shakedown/debian:trixie
RUN mkdir -p /usr/share/man/man1 && apt-get update && apt-get install --yes --no-install-recommends openjdk-21-jre-headless && rm -rf /var/lib/apt/lists/*
ADD target/registry.tar.gz /app/
# Schemas are kept in memory. The Confluent-compatible API is on port 8080 at /apis/ccompat/v7.
ENTRYPOINT ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-jar", "/app/quarkus-run.jar"]
