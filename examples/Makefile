# Builds the files that the Dockerfiles copy. The Python examples need no build.

MVN = mvn --batch-mode --quiet

.PHONY: all streams spring franz-go avro/registry lint

all: streams spring franz-go avro/registry

streams spring avro/registry:
	$(MVN) --file $@/pom.xml package

franz-go:
	cd franz-go && CGO_ENABLED=0 go build

lint:
	$(MVN) --file streams/pom.xml compile
	$(MVN) --file spring/pom.xml compile
	cd franz-go && ! gofmt -d . | grep .
	cd franz-go && CGO_ENABLED=0 go vet ./...
