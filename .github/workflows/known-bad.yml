# Shows each week that Shakedown still finds the bugs in suites/known-bad.yaml and suites/bugs.yaml,
# and none in their safe twins. It tests Shakedown itself, so other repositories do not need it.
name: known-bad

on:
  schedule:
    - cron: "43 6 * * 0"
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
      - run: make build
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shakedown/downloads
          key: shakedown-downloads-${{ github.run_id }}-${{ github.job }}
          restore-keys: shakedown-downloads-
      - name: Run the tests that always find their bug
        run: |
          tests=$(target/release/shakedown run suites/known-bad.yaml --dry-run --json |
            jq --raw-output '.runs[].test | select(. != "last-replica") | "--test=" + .')
          mapfile -t tests <<<"$tests"
          target/release/shakedown run suites/known-bad.yaml "${tests[@]}" --retries 1 --out out/all
      - name: Run last-replica five times
        if: ${{ !cancelled() }}
        run: |
          target/release/shakedown run suites/known-bad.yaml --test last-replica --repeat 5 \
            --out out/last-replica || [[ $? == 1 ]]
      # It loses a write in about four runs of five, so all five miss about once in 3,000 weeks.
      - name: Require one find, and valid histories otherwise
        if: ${{ !cancelled() }}
        run: |
          jq --exit-status --slurp '
            length == 5 and any(.status == "passed") and all(.status == "passed" or .verdict == "valid")
          ' out/last-replica/*/last-replica/*/result.json
      # Each bites in at least four runs of five, and a second run makes a miss rare.
      - name: Set off the real bugs
        if: ${{ !cancelled() }}
        run: target/release/shakedown run suites/bugs.yaml --repeat 2 --retries 1 --out out/bugs || [[ $? == 1 ]]
      - name: Require a bite of each, and none in a twin
        if: ${{ !cancelled() }}
        run: |
          jq --exit-status --slurp '
            length > 0 and (group_by(.run.test) | all(
              any(.status == "passed") and all(.status != "failed" or .verdict == "valid")))
          ' out/bugs/*/*/*/result.json
      - name: Pack the results
        if: always()
        run: |
          tar --create --gzip --file known-bad.tar.gz --directory out .
          cat out/*/*/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: known-bad-${{ github.run_attempt }}
          path: known-bad.tar.gz
          retention-days: 14
