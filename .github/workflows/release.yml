# Publishes the static executable for x86-64 and Arm, for each tag, if each passes `quick`.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        machine: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.machine }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: make dist
      - run: tar --extract --file dist/*.tar.gz --strip-components 1 --directory "$RUNNER_TEMP"
      - name: Run `quick` with what will be published
        uses: ./
        with:
          executable: ${{ runner.temp }}/shakedown
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.machine }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum ./*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*.tar.gz SHA256SUMS
