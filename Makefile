# "make run", "make build" and "make test" need only Go, and a C compiler for the race detector.
# ARGS goes to the program or to "go test", as in: make e2e ARGS='-run Nginx -v'

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
E2E := cmd/turnlog/e2e
VENV := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/turnlog/python
WITH_PYTHON := PATH="$(VENV)/bin:$$PATH"

.PHONY: build run test test-console lint e2e tools python model peer bench torture powercut soak dist clean

build:
	go build -o bin/turnlog ./cmd/turnlog

run: build
	exec bin/turnlog serve $(ARGS)

test:
	go test -race $(ARGS) ./...

test-console:
	cd httpapi/console && node --test $(ARGS) test/*.test.js

lint: python peer
	@files=$$(git ls-files -co --exclude-standard '*.go' | xargs gofmt -l); test -z "$$files" || { echo "needs gofmt: $$files"; exit 1; }
	for module in . $(E2E); do (cd $$module && go mod tidy -diff && go vet -tags e2e ./... && golangci-lint run ./...) || exit; done
	cd httpapi/console && npm ci --ignore-scripts --no-audit --no-fund && npm run lint
	sh $(E2E)/tools/install.sh docs/example && npm run --prefix docs/example check
	cd cmd/turnlog-bench/peer && npm run lint
	cd $(E2E)/realmodel && export $(WITH_PYTHON) && ruff check && ruff format --check && mypy --strict .
	cd $(E2E)/stock && export $(WITH_PYTHON) && ruff check && ruff format --check

e2e: tools
	$(WITH_PYTHON) go test -C $(E2E) -tags e2e -count=1 -p 2 -timeout 35m $(ARGS) ./...

tools:
	sh $(E2E)/tools/install.sh
	sh $(E2E)/stock/install.sh
	sh $(E2E)/tools/install.sh $(E2E)/console

python:
	test -x '$(VENV)/bin/pip' || python3 -m venv '$(VENV)'
	'$(VENV)/bin/pip' install -q -r $(E2E)/requirements.txt -r $(E2E)/realmodel/requirements.txt

model: python
	$(WITH_PYTHON) sh $(E2E)/realmodel/install.sh

peer:
	cd cmd/turnlog-bench/peer && npm ci --ignore-scripts --no-audit --no-fund

bench:
	go run ./cmd/turnlog-bench $(ARGS)

torture:
	go run ./cmd/turnlog-torture $(ARGS)

powercut:
	go run ./cmd/turnlog-powercut $(ARGS)

soak:
	go run ./cmd/turnlog-soak $(ARGS)

dist:
	sh cmd/turnlog/dist.sh '$(DIST)' $(PLATFORMS)

clean:
	rm -rf bin dist .cache
