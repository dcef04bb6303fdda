#!/bin/sh
# Compiles the Java agent. Debian's Java runtime includes the compiler.
set -eu
cd /opt/shakedown-hooks
export JDK_JAVA_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
jar() {
    java -m jdk.jartool/sun.tools.jar.Main --create --manifest /tmp/manifest --file "$1" -C "$2" .
}

mv byte-buddy-*.jar byte-buddy.jar
java -m jdk.compiler/com.sun.tools.javac.Main -proc:none -XDstringConcat=inline -Xlint:-options \
    -source 11 -target 11 -cp byte-buddy.jar -d /tmp/agent ./*.java
rm ./*.java

# The weaver has a jar of its own, which keeps Byte Buddy off the program's class path.
mkdir -p /tmp/weaver/shakedown/hooks
mv /tmp/agent/shakedown/hooks/Weaver* /tmp/weaver/shakedown/hooks
echo 'Class-Path: byte-buddy.jar' > /tmp/manifest
jar weaver.jar /tmp/weaver
printf 'Premain-Class: shakedown.hooks.Agent\nCan-Retransform-Classes: true\n' > /tmp/manifest
jar agent.jar /tmp/agent

# The program may run as any user.
mkdir -m 777 rules
