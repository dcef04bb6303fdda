FROM shakedown/debian:trixie
COPY shipping /usr/local/bin/
ENTRYPOINT ["shipping"]
