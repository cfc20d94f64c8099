# Adds rows for new releases to the compatibility data, and opens or updates one pull request with
# them. See docs/tables.md.
name: Tables

on:
  schedule:
    - cron: "47 3 * * 2"
  workflow_dispatch:

permissions: {}

concurrency: tables

defaults:
  run:
    shell: bash

jobs:
  derive:
    name: Derive the rows
    if: ${{ !github.event.repository.fork }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.derive.outputs.changed }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: scripts/setup
      # If a row differs from the wheels, the run fails, but the new rows are still proposed.
      - name: Add the missing rows
        id: derive
        run: |
          proposal=$RUNNER_TEMP/proposal
          mkdir -p "$proposal"
          status=0
          .venv/bin/python scripts/derive-tables.py add | tee "$proposal/body.md" || status=$?
          cat "$proposal/body.md" >>"$GITHUB_STEP_SUMMARY"
          git diff -- builder/stackbuild/facts/data >"$proposal/tables.patch"
          if [[ -s $proposal/tables.patch ]]; then
            echo changed=true >>"$GITHUB_OUTPUT"
          fi
          exit "$status"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && steps.derive.outputs.changed == 'true' }}
        with:
          name: table-proposal
          path: ${{ runner.temp }}/proposal
          overwrite: true

  # A separate job, so that code from a package index never runs with a token that has write access.
  pull-request:
    name: Open the pull request
    needs: derive
    if: ${{ !cancelled() && needs.derive.outputs.changed == 'true' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: table-proposal
          path: ${{ runner.temp }}/proposal
      - name: Propose the rows
        env:
          BRANCH: stackbuild/table-updates
          # A pull request opened with the run's own token does not start workflows by itself.
          GH_TOKEN: ${{ secrets.PULL_REQUEST_TOKEN || github.token }}
        run: |
          if [[ $BRANCH == "$GITHUB_REF_NAME" ]]; then
            echo "::error::Each run replaces $BRANCH, so start the workflow on another branch."
            exit 1
          fi
          title="Add new releases to the compatibility data"
          body=$RUNNER_TEMP/proposal/body.md
          git apply --index --include='builder/stackbuild/facts/data/*.yaml' "$RUNNER_TEMP/proposal/tables.patch"
          git -c user.name='github-actions[bot]' \
            -c user.email='41898282+github-actions[bot]@users.noreply.github.com' commit -m "$title"
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$BRANCH"
          # A fork may have a branch of the same name.
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository \
            --jq 'map(select(.isCrossRepository | not))[0].number // empty')
          if [[ $number ]]; then
            gh pr edit "$number" --body-file "$body"
          else
            gh pr create --base "$GITHUB_REF_NAME" --head "$BRANCH" --title "$title" --body-file "$body"
          fi
