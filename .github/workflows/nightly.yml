# Runs suites/nightly.yaml every night, hunts, and adds both to the site of earlier nights.
name: nightly

on:
  schedule:
    - cron: "17 0 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night builds on the site of the one before.
concurrency: nightly

defaults:
  run:
    shell: bash

jobs:
  run:
    uses: ./.github/workflows/suite.yml
    with:
      suite: suites/nightly.yaml
      shards: "[1, 2, 3, 4]"
      for: 5h

  hunt:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: build
          path: build
      - uses: actions/cache@v4
        with:
          path: ~/.cache/shakedown/downloads
          key: shakedown-downloads-${{ github.run_id }}-${{ github.job }}
          restore-keys: shakedown-downloads-
      - name: Fetch what earlier hunts tried
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          run=$(gh api "repos/$GH_REPO/actions/artifacts?name=hunt" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id)
            ][0].id // empty')
          if [[ -n $run ]]; then
            gh run download "$run" --name hunt
            tar --extract --file hunt.tar.gz
          fi
      - name: Hunt
        run: |
          chmod +x build/shakedown
          docker load --input build/images.tar.gz
          # A few runs that gave no answer fail nothing. They are on the hunt's page.
          build/shakedown hunt --for 2h --allow-known --out hunt --json >tonight.json || [[ $? == [134] ]]
          jq --raw-output '"## Hunt: \(.tally.faults) faults", (.findings[] | "- `\(.name)`")' tonight.json >>"$GITHUB_STEP_SUMMARY"
          jq --exit-status --slurp '.[0] | .tally.faults >= 100 and all(.findings[]; .is_known)' tonight.json
      - name: Pack the hunt
        if: always()
        run: tar --create --gzip --file hunt.tar.gz hunt
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hunt
          path: hunt.tar.gz
          retention-days: 7
          overwrite: true

  site:
    needs: [run, hunt]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: build
          path: build
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
          merge-multiple: true
      - uses: actions/download-artifact@v4
        continue-on-error: true
        with:
          name: hunt
          path: hunted
      - name: Fetch earlier nights
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mkdir -p site tonight
          run=$(gh api "repos/$GH_REPO/actions/artifacts?name=site" --jq '
            [.artifacts[] | select(.expired | not) | .workflow_run
              | select(.head_branch == env.GITHUB_REF_NAME and .head_repository_id == .repository_id)
            ][0].id // empty')
          if [[ -n $run ]]; then
            gh run download "$run" --name site
            tar --extract --file site.tar.gz --directory site
          fi
      - name: Add tonight
        run: |
          chmod +x build/shakedown
          for shard in shards/*.tar.gz; do tar --extract --file "$shard" --directory tonight; done
          cp --recursive tonight/. site
          if [[ -f hunted/hunt.tar.gz ]]; then tar --extract --file hunted/hunt.tar.gz --directory site; fi
          build/shakedown report site
          tar --create --gzip --file site.tar.gz --directory site .
          # Only now, beside the earlier nights, can a failure be told as new or recurring.
          for suite in tonight/*/; do cat "site/${suite#tonight/}summary.md"; done >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: site.tar.gz
          retention-days: 7
          overwrite: true
      - name: Judge tonight
        run: build/shakedown gate tonight --suite suites/nightly.yaml
