version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      # The arrows of docs/architecture.md. Tests may wire any real parts together.
      rules:
        journal:
          files: ["**/journal/**", "!$test"]
          list-mode: lax
          allow: [github.com/turnlog/turnlog/journal]
          deny: &turnlog
            - pkg: github.com/turnlog/turnlog
              desc: the imports between top-level folders go one way
        agent:
          files: ["**/agent/**", "!$test"]
          list-mode: lax
          allow: [github.com/turnlog/turnlog/agent, github.com/turnlog/turnlog/journal/event]
          deny: *turnlog
        reader:
          files: ["**/reader/**", "!$test"]
          list-mode: lax
          allow: [github.com/turnlog/turnlog/reader, github.com/turnlog/turnlog/journal]
          deny: *turnlog
        sse:
          files: ["**/sse/**", "!$test"]
          list-mode: lax
          allow: [github.com/turnlog/turnlog/sse, github.com/turnlog/turnlog/journal]
          deny: *turnlog
        registry:
          files: ["**/registry/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/registry
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/agent
          deny: *turnlog
        httpapi:
          files: ["**/httpapi/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/httpapi
            - github.com/turnlog/turnlog/registry
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/journal
          deny: *turnlog
        relay:
          files: ["**/relay/**", "!**/cmd/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/relay
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/agent
          deny: *turnlog

formatters:
  enable: [gofmt]
