name: nightly fuzzing
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  campaign:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: cpu, flags: --backend cpu}
          - {name: gpu-sim, flags: --backend gpu-sim}
          - {name: prover, flags: --target prover}
    steps:
      - uses: actions/checkout@v4
      - run: ./dev hlov fuzz ${{ matrix.flags }} --time 1h --junit findings/junit.xml --report findings/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: findings-${{ matrix.name }}
          path: findings
  libfuzzer:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache/restore@v4
        with:
          path: build-sanitize/corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: ./dev fuzz 900
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: build-sanitize/corpus
          key: corpus-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: findings-libfuzzer
          path: findings
  planted-faults:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ./dev faults
  threads:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: ./dev threads
  current-libraries:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install -y ca-certificates
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev test-current
