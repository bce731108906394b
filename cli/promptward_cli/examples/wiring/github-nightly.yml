name: prompts nightly@suffix@

on:
  schedule:
    - cron: "23 3 * * *"
  workflow_dispatch:

permissions:
  contents: read
  actions: read

concurrency: prompts-nightly@suffix@

jobs:
  prompts-nightly@suffix@:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    defaults:
      run:
        working-directory: @folder@
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
@setup@
      - name: Fetch the history so far
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ github.ref_name }}
        run: |
          @history@
      - name: Run the suites
        env:
          HISTORY: ${{ runner.temp }}/history/history.json@keys@
        run: |
          # So that no model's output is read as a workflow command.
          token=$(openssl rand -hex 16)
          echo "::stop-commands::$token"
          trap 'echo "::$token::"' EXIT
          prompts nightly --base HEAD --history "$HISTORY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: prompts-history
          path: ${{ runner.temp }}/history/history.json
          if-no-files-found: ignore
          overwrite: true
