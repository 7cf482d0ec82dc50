name: gate

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            steps: "" # All of them.
          - os: macos-latest
            steps: clippy test build stress digest native sweep baseline
    name: ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/rust
      - run: ci/setup
      - run: ci/gate ${{ matrix.steps }}
      - uses: actions/upload-artifact@v5
        if: failure()
        with:
          name: gate-${{ matrix.os }}
          path: joggle-out
          overwrite: true
