runs=$(gh run list --workflow prompts-nightly@suffix@.yml --branch "$BRANCH" --status completed --limit 10 \
  --json databaseId,event --jq '.[] | select(.event == "schedule" or .event == "workflow_dispatch") | .databaseId')
for run in $runs; do
  if gh run download "$run" --name prompts-history --dir "$RUNNER_TEMP/history"; then break; fi
done
