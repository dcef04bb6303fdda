name: Shakedown
description: Runs a suite against real clusters, gates its results, and shows them in the job's summary

inputs:
  suite:
    description: A suite file, or the name of a built-in one
    default: quick
  arguments:
    description: More flags for `shakedown run`, quoted as in a shell
    default: ""
  baseline:
    description: A folder of earlier results to compare with
    default: ""
  release:
    description: The tag of the release to fetch, if the action is not used at that tag
    default: ""
  executable:
    description: A Shakedown to use in place of this action's own release
    default: ""
  allow-rerun:
    description: Whether a job may be run again, which hides any failure of its first attempt
    default: "false"

outputs:
  results:
    description: The folder with the results and their pages
    value: ${{ steps.run.outputs.results }}

runs:
  using: composite
  steps:
    - uses: actions/cache/restore@v4
      id: cache
      with:
        path: ~/.cache/shakedown/downloads
        key: shakedown-downloads-
        restore-keys: shakedown-downloads-
    - id: run
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        ARGUMENTS: ${{ inputs.arguments }}
        BASELINE: ${{ inputs.baseline }}
        EXECUTABLE: ${{ inputs.executable }}
        ALLOW_RERUN: ${{ inputs.allow-rerun }}
        REPOSITORY: ${{ github.action_repository }}
        RELEASE: ${{ inputs.release || github.action_ref }}
        GH_TOKEN: ${{ github.token }}
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
    - uses: actions/cache/save@v4
      if: always() && steps.run.outputs.downloads != '' && steps.run.outputs.downloads != steps.cache.outputs.cache-matched-key
      with:
        path: ~/.cache/shakedown/downloads
        key: ${{ steps.run.outputs.downloads }}
