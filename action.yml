name: mendloop
description: After a failed job, says whose fault it is, writes the job summary, and opens a proven fix.
inputs:
  command:
    description: The command that failed.
    required: true
  check:
    description: What must also pass on the fix. Without it or `repo.check`, the fix is a draft.
  agent:
    description: builtin, claude or codex, unless the base's mendloop.toml names one. Install it first, and pass its key in `env`.
  token:
    description: With write access to contents, issues and pull requests. Without that, only the summary is written.
    default: ${{ github.token }}
  binary:
    description: The path of a mendloop program. Without it, one is built from this action's own checkout, and cached.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh" key >> "$GITHUB_OUTPUT"'
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mendloop/bin
        key: ${{ steps.source.outputs.key }}
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh" build'
    # The job has failed, so a cache would not be saved at its end.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mendloop/bin
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_TOKEN: ${{ inputs.token }}
        INPUT_BINARY: ${{ inputs.binary }}
