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
          files: ["${base-path}/journal/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/internal
          deny: &turnlog
            - pkg: github.com/turnlog/turnlog
              desc: the imports between top-level folders go one way
        agent:
          files: ["${base-path}/agent/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/agent
            - github.com/turnlog/turnlog/journal/event
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        reader:
          files: ["${base-path}/reader/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        sse:
          files: ["${base-path}/sse/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        registry:
          files: ["${base-path}/registry/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/registry
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/agent
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        httpapi:
          files: ["${base-path}/httpapi/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/httpapi
            - github.com/turnlog/turnlog/registry
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        relay:
          files: ["${base-path}/relay/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/relay
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/sse
            - github.com/turnlog/turnlog/agent
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        internal:
          files: ["${base-path}/internal/**", "!${base-path}/internal/history/**", "!${base-path}/internal/files/**", "!${base-path}/internal/replica/**", "!${base-path}/internal/webhook/**", "!${base-path}/internal/search/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/agent
            - github.com/turnlog/turnlog/journal/event
            - github.com/turnlog/turnlog/reader/view
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        stored: # the internal packages that use the journal
          files: ["${base-path}/internal/history/**", "${base-path}/internal/files/**", "${base-path}/internal/replica/**", "${base-path}/internal/webhook/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/agent
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        followers: # of the feed, which also read a session's state
          files: ["${base-path}/internal/search/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/turnlog/turnlog/journal
            - github.com/turnlog/turnlog/reader
            - github.com/turnlog/turnlog/internal
          deny: *turnlog
        root: # The rules above keep every folder but cmd from importing it.
          files: ["${base-path}/*.go", "!$test"]
          list-mode: lax
          deny:
            - pkg: github.com/turnlog/turnlog/cmd
              desc: the commands are built on the root package

formatters:
  enable: [gofmt]
