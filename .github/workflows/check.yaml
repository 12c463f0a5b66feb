name: Check
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions: {contents: read}
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: .ci/run
  upgrade:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false, fetch-depth: 0}
      - run: |
          MOORLINE_PREVIOUS_BIN=$(.ci/previous)
          export MOORLINE_PREVIOUS_BIN
          cargo scenarios upgrade::
