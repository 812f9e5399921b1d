name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: cargo build --release --locked -p permcheck
      # An artifact keeps no file modes, and an archive does.
      - run: tar -cf permcheck.tar -C target/release permcheck
      - uses: actions/upload-artifact@v6
        with:
          name: permcheck
          path: permcheck.tar

  libfuzzer:
    strategy:
      fail-fast: false
      matrix:
        target: [case_file, config, matcher, protocol, rules, session, shell, wire]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: cargo install --locked cargo-fuzz
      - uses: actions/cache/restore@v5
        with:
          path: fuzz/corpus
          key: corpus-${{ matrix.target }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.target }}-
      - run: fuzz/run 1200 "$TARGET"
        env:
          FUZZ_FLAGS: -s address
          RUSTC_BOOTSTRAP: 1
      # What was learnt before a find is worth keeping too.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() }}
        with:
          path: fuzz/corpus
          key: corpus-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: finds-${{ matrix.target }}
          path: fuzz/artifacts

  differential:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        host: [{ name: v1, package: "opencode-ai@1.19.5" }, { name: v2, package: "@opencode/cli@2.2.5" }]
        shard: [1, 2, 3, 4]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: permcheck
      - run: tar -xf permcheck.tar && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - env:
          PACKAGE: ${{ matrix.host.package }}
          SHARD: ${{ matrix.shard }}
          NAME: ${{ matrix.host.name }}-${{ matrix.shard }}
        run: |
          mkdir finds
          ./permcheck fuzz host "npm:$PACKAGE" --seed "$GITHUB_RUN_ID" --shard "$SHARD/4" --time 20m \
            --keep-going --save finds --format json >"finds/$NAME.json"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: differential-${{ matrix.host.name }}-${{ matrix.shard }}
          path: finds

  summary:
    needs: [build, differential]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
          pattern: "{permcheck,differential-*}"
      - run: tar -xf permcheck.tar && ./permcheck report ./v?-?.json --format markdown >>"$GITHUB_STEP_SUMMARY"

  # The newest releases, held to the nearest profile. A failure means that the host has changed.
  drift:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        host:
          - { name: v1, package: opencode-ai }
          - { name: v2, package: "@opencode/cli" }
          - { name: claude, package: "@anthropic-ai/claude-code" }
          - { name: codex, package: "@openai/codex" }
          - { name: gemini, package: "@google/gemini-cli" }
          - { name: copilot, package: "@github/copilot" }
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      PACKAGE: ${{ matrix.host.package }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: permcheck
      - run: tar -xf permcheck.tar && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: echo "HOST=npm:$PACKAGE@$(npm view "$PACKAGE" version)" >>"$GITHUB_ENV"
      - run: ./permcheck check host "$HOST" --format markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        run: ./permcheck fuzz host "$HOST" --time 10m --keep-going --save finds --format markdown >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: drift-${{ matrix.host.name }}
          path: finds

  # Generated replies and configs on each pinned agent, and the whole guard contract for the example hook.
  agents:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        host: [claude, codex, gemini, copilot]
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      HOST: ${{ matrix.host }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: permcheck
      - run: tar -xf permcheck.tar && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ./permcheck fuzz host "$HOST" --seed "$GITHUB_RUN_ID" --time 10m --keep-going --save finds --format markdown >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        run: ./permcheck check hook --host "$HOST" --real --denies 'bash:git reset --hard' --format markdown -- examples/hooks/guard.mjs >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: failure()
        with:
          name: agents-${{ matrix.host }}
          path: finds

  published:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo test --locked --workspace --test published

  simulation:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: PERMCHECK_SEED=$GITHUB_RUN_ID cargo test --locked --test cli evidence::simulation
        env:
          PERMCHECK_SCENARIOS: 2000
      # The READMEs of our dependencies are shell text that other people wrote.
      - run: PERMCHECK_SCANNER_TEXTS=$HOME/.cargo/registry/src cargo test --locked --test cli policy::scanner
        if: ${{ !cancelled() }}
        env:
          PERMCHECK_SCANNER_LINES: 20000

  kill-matrix:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/download-artifact@v7
        with:
          name: permcheck
      - run: tar -xf permcheck.tar && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: fuzz/kill-matrix --permcheck "$PWD/permcheck" | tee -a "$GITHUB_STEP_SUMMARY"
      - run: fuzz/mutate --permcheck permcheck | tee -a "$GITHUB_STEP_SUMMARY"
