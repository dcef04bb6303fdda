FROM shakedown/debian:trixie
RUN mkdir -p /usr/share/man/man1 && apt-get update && apt-get install --yes --no-install-recommends openjdk-21-jre-headless && rm -rf /var/lib/apt/lists/*
COPY target/lib /app/lib
COPY target/billing.jar /app/
ENTRYPOINT ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-cp", "/app/billing.jar:/app/lib/*", "example.Billing"]
