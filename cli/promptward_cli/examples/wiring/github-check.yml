name: prompts check@suffix@

# No filter on paths: the check finds what a change affects, and a required job must always report.
on: pull_request

permissions:
  contents: read
  actions: read

concurrency:
  group: prompts-check@suffix@-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  prompts-check@suffix@:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    defaults:
      run:
        working-directory: @folder@
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
@setup@
      # Without a history, any case may block.
      - name: Fetch the nightly history
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.base_ref }}
        run: |
          @history@
      # Kept samples make a re-run no second throw of the dice, and the count of attempts carries on.
      - uses: actions/cache/restore@v5
        with:
          path: @state@
          key: prompts@suffix@-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: prompts@suffix@-${{ github.event.pull_request.number }}-
      - name: Check the change
        env:
          BASE: origin/${{ github.base_ref }}@keys@
        run: |
          # So that no model's output is read as a workflow command.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          prompts check --base "$BASE" --history "$RUNNER_TEMP/history/history.json" --junit "$RUNNER_TEMP/report/junit.xml" --markdown "$RUNNER_TEMP/report/report.md"
      - uses: actions/cache/save@v5
        if: always()
        with:
          path: @state@
          key: prompts@suffix@-${{ github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: prompts-report@suffix@
          path: ${{ runner.temp }}/report
          if-no-files-found: ignore
          overwrite: true
