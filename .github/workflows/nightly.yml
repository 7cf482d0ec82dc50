name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed. By default it is the id of the run.
      time:
        description: How long each shard searches on the simulated host.
        default: 40m
      native_time:
        description: How long each shard searches on the native host.
        default: 10m
      jobs:
        description: Worker processes for each shard. By default, one for each core.
      scenarios:
        description: Scenarios, with spaces or commas between. By default, all but the canary.
      native_scenarios:
        description: Scenarios for the native host, if they differ.
      cycles:
        description: Baseline cycles of each kind.
        default: "10000"

permissions:
  contents: read

env:
  NIGHTLY_SEED: ${{ inputs.seed || github.run_id }}
  NIGHTLY_TIME: ${{ inputs.time }}
  NIGHTLY_NATIVE_TIME: ${{ inputs.native_time }}
  NIGHTLY_JOBS: ${{ inputs.jobs || vars.NIGHTLY_JOBS }}
  NIGHTLY_SCENARIOS: ${{ inputs.scenarios || vars.NIGHTLY_SCENARIOS }}
  NIGHTLY_NATIVE_SCENARIOS: ${{ inputs.native_scenarios || vars.NIGHTLY_NATIVE_SCENARIOS }}
  NIGHTLY_CYCLES: ${{ inputs.cycles || vars.NIGHTLY_CYCLES }}

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { index: 1, os: ubuntu-latest }
          - { index: 2, os: ubuntu-latest }
          - { index: 3, os: macos-latest }
          - { index: 4, os: macos-latest }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/rust
      - run: ci/nightly shard ${{ matrix.index }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: shard-${{ matrix.index }}
          path: joggle-out
          overwrite: true

  coverage:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/rust
      - run: rustup component add llvm-tools
      - run: ci/nightly coverage
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: shard-coverage
          path: joggle-out
          overwrite: true

  report:
    needs: [shard, coverage]
    # Whatever became of the shards: the report names those that are missing.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/rust
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: joggle-out
          merge-multiple: true
      - run: ci/nightly report
      - run: cat joggle-out/nightly-*/summary.md >>"$GITHUB_STEP_SUMMARY"
        if: always()
      - uses: actions/upload-artifact@v5
        if: always()
        with:
          name: joggle-out
          path: joggle-out
          overwrite: true

  proofs:
    runs-on: ubuntu-latest
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v5
      - uses: ./.github/actions/rust
      - run: ci/nightly proofs
