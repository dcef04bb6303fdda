# Runs a suite on several machines, for nightly.yml and gate.yml.
# It leaves the artifact `build`, and one `shard-*` with the results of each machine.
name: suite

on:
  workflow_call:
    inputs:
      suite:
        description: The suite file
        type: string
        required: true
      shards:
        description: The shards' numbers, as a JSON list from 1
        type: string
        required: true
      for:
        description: How long each shard goes on with new seeds; if empty, each test runs once
        type: string
        default: ""

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  SUITE: ${{ inputs.suite }}

jobs:
  # Everything is built once, since the gate refuses shards that ran different builds.
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # "Re-run all jobs" runs this job again, and puts the earlier results out of reach, failures
      # included. "Re-run failed jobs" does neither, unless it is this job that failed.
      - name: Refuse to start over
        run: |
          if ((GITHUB_RUN_ATTEMPT > 1)); then
            echo "::error::Running all jobs again would hide the earlier results. Start a new run."
            exit 1
          fi
      - uses: actions/checkout@v4
      - run: make build
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shakedown/downloads
          key: shakedown-downloads-${{ github.run_id }}-${{ github.job }}
          restore-keys: shakedown-downloads-
      - name: Build the images
        run: |
          mkdir build
          cp target/release/shakedown build/
          build/shakedown images "$SUITE" | cut -d ' ' -f 1 | xargs docker save | gzip >build/images.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: build
          path: build
          retention-days: 3

  shard:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 355
    strategy:
      fail-fast: false
      matrix:
        shard: ${{ fromJSON(inputs.shards) }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: build
          path: build
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          FOR: ${{ inputs.for }}
        run: |
          chmod +x build/shakedown
          docker load --input build/images.tar.gz
          # A test that does not pass is for the caller to judge: a waiver may cover it.
          build/shakedown run "$SUITE" --shard "$SHARD" --retries 1 --out out \
            ${FOR:+--for "$FOR"} || [[ $? == [134] ]]
      # Hours of passing runs would fill the disk of the job that gathers them. One shard cannot
      # pass the gate alone, but the gate marks the runs that thinning must leave whole.
      - name: Gate, then thin the passing runs
        if: inputs.for != ''
        run: |
          build/shakedown gate out --suite "$SUITE" || [[ $? == [134] ]]
          build/shakedown report out/*/ --retain 1s
      # An archive, because artifacts refuse some characters that a matrix cell's name may hold.
      - name: Pack the results
        if: always()
        env:
          NAME: shard-${{ matrix.shard }}-${{ github.run_attempt }}
        run: |
          tar --create --gzip --file "$NAME.tar.gz" --directory out .
          cat out/*/summary.md >>"$GITHUB_STEP_SUMMARY"
      # Each attempt keeps its own results, so that running a shard again hides no failure.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}-${{ github.run_attempt }}
          path: shard-*.tar.gz
          retention-days: 14
