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
