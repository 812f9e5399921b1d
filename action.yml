name: permcheck
description: Check a plugin, gateway, port or host against the permission semantics of OpenCode
branding:
  icon: shield
  color: green

inputs:
  args:
    description: A `check`, `fuzz` or `test` command line in shell syntax, without `--format`. If empty, permcheck is only installed.
    default: ""
  working-directory:
    description: Where to run it.
    default: .
  reports:
    description: The folder for the reports, from the working directory.
    default: permcheck-reports

outputs:
  reports:
    description: The absolute path of the folder with report.json, junit.xml, report.sarif, report.md, report.html and badge.svg.
    value: ${{ steps.run.outputs.reports }}
  exit-code:
    description: 0 if all held, 1 if a case failed, 2 if nothing could be judged.
    value: ${{ steps.run.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: download
      name: Download a released binary
      shell: bash
      # These two contexts are empty inside `run`.
      env:
        REPOSITORY: ${{ github.action_repository }}
        REF: ${{ github.action_ref }}
        FOLDER: ${{ runner.temp }}/permcheck
      run: bash "$GITHUB_ACTION_PATH/.github/action/download"

    - id: source
      if: steps.download.outputs.done != 'true'
      name: Name the build
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/.github/action/cache-key"

    - id: cache
      if: steps.download.outputs.done != 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/permcheck
        key: ${{ steps.source.outputs.key }}

    - id: build
      if: steps.download.outputs.done != 'true' && steps.cache.outputs.cache-hit != 'true'
      name: Build permcheck
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        cargo install --locked --force --path crates/permcheck --root "$RUNNER_TEMP/permcheck"

    # Saved at once: at the end of the job, a failed check would prevent it.
    - if: steps.build.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/permcheck
        key: ${{ steps.source.outputs.key }}

    - name: Put permcheck on the PATH
      shell: bash
      run: echo "$RUNNER_TEMP/permcheck/bin" >>"$GITHUB_PATH"

    # Only on a machine that is thrown away after the job.
    - if: runner.os == 'Linux' && runner.environment == 'github-hosted'
      name: Allow the user namespaces that the sandbox needs
      shell: bash
      run: |
        if [[ $(cat /proc/sys/kernel/apparmor_restrict_unprivileged_userns 2>/dev/null) == 1 ]]; then
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || echo "::warning::The sandbox may not start."
        fi

    - id: run
      if: inputs.args != ''
      name: Run permcheck
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ARGS: ${{ inputs.args }}
        REPORTS: ${{ inputs.reports }}
      run: bash "$GITHUB_ACTION_PATH/.github/action/run"
