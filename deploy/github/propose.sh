#!/usr/bin/env bash
# The GitHub Action's one step. Its arguments are the `terret` command, and action.yml sets its variables.
set -euo pipefail
terret=("$@")
summary=$(mktemp "$RUNNER_TEMP/terret-summary-XXXXXX")
echo "summary=$summary" >> "$GITHUB_OUTPUT"

if [[ -z ${TERRET_URL:-} ]]; then
  # The base supplies the runner, the scorer and the policy, so a pull request cannot choose its own judge.
  head=$(git rev-parse HEAD)
  git checkout --quiet --detach "$(git merge-base -- "$BASE" HEAD)"
  trap 'git checkout --quiet "$head"; "${terret[@]}" down > /dev/null' EXIT
  "${terret[@]}" up --detach > /dev/null # It prints a link that signs in.
  git checkout --quiet "$head"
fi

status=0
"${terret[@]}" propose --markdown --parent="$BASE" --claim="$CLAIM" --summary="$TITLE" --ref="$PULL_REQUEST" \
  > "$summary" || status=$?
if [[ ! -s $summary ]]; then
  printf '### Terret: no verdict\n\nThe log of this job says why.\n' > "$summary"
fi
cat "$summary" >> "$GITHUB_STEP_SUMMARY"
exit "$status"
