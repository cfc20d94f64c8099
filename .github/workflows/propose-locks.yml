# Updates the locks, and opens or updates one pull request with their diff. See docs/ci.md.
#
# `uses: ./` is relative to the workspace, not to the workflow's repository. So each job checks out
# this workflow's own commit as `tool`, next to the caller's commit as `project`. The `job` context
# is read through JSON because actionlint 1.7 does not know its two `workflow_` fields.
name: Propose locks

on:
  workflow_call:
    inputs:
      stacks:
        description: Stack names or paths, separated by spaces. By default, all stacks under ./stacks.
        type: string
        default: ""
      branch:
        description: The pull request's branch. Each run replaces it.
        type: string
        default: stackbuild/lock-updates
      accept-eula:
        description: Accept Huawei's licence for CANN.
        type: boolean
        default: false
      debian-mirror:
        description: The URL of a Debian mirror. Without it, .deb files come from Debian's official mirror.
        type: string
        default: ""
      lfs:
        description: Check out the files in Git LFS too.
        type: boolean
        default: false
      submodules:
        description: Check out the submodules too.
        type: boolean
        default: false
    secrets:
      pull-request-token:
        description: The token that opens the pull request. A pull request opened with the run's own token does not start workflows by itself.
        required: false
      stackbuild-token:
        description: A token that can read stackbuild's own repository, if that is private.
        required: false

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  update:
    name: Update the locks
    if: ${{ !github.event.repository.fork && (github.event_name == 'schedule' || github.event_name == 'workflow_dispatch') }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: read
    outputs:
      changed: ${{ steps.propose.outputs.changed }}
    steps:
      - uses: actions/checkout@v6
        with:
          path: project
          lfs: ${{ inputs.lfs }}
          submodules: ${{ inputs.submodules }}
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          token: ${{ secrets.stackbuild-token || github.token }}
          path: tool
          persist-credentials: false
      - uses: ./tool/.github/actions/stackbuild
        with:
          debian-mirror: ${{ inputs.debian-mirror }}
      - name: Propose
        id: propose
        working-directory: project
        env:
          STACKS: ${{ inputs.stacks }}
          STACKBUILD_ACCEPT_EULA: ${{ inputs.accept-eula }}
        run: |
          read -ra stacks <<<"${STACKS//$'\n'/ }"
          stackbuild propose --github --output="$RUNNER_TEMP/proposal/body.md" -- "${stacks[@]}"
      # If one stack fails, the run fails, but the other stacks' updates are still proposed.
      - name: Make the patch
        if: ${{ !cancelled() && steps.propose.outputs.changed == 'true' }}
        working-directory: project
        run: git diff --binary -- '*.lock' >"$RUNNER_TEMP/proposal/locks.patch"
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && steps.propose.outputs.changed == 'true' }}
        with:
          name: lock-proposal
          path: ${{ runner.temp }}/proposal
          overwrite: true

  # A separate job, so that code from a package index never runs with a token that has write access.
  pull-request:
    name: Open the pull request
    needs: update
    if: ${{ !cancelled() && needs.update.outputs.changed == 'true' }}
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
          name: lock-proposal
          path: ${{ runner.temp }}/proposal
      - name: Open the pull request
        env:
          BRANCH: ${{ inputs.branch }}
          GH_TOKEN: ${{ secrets.pull-request-token || github.token }}
        run: |
          if [[ $BRANCH == "$GITHUB_REF_NAME" ]]; then
            echo "::error::The input branch is overwritten, so it cannot be $BRANCH."
            exit 1
          fi
          title="Update the stacks' locks"
          body=$RUNNER_TEMP/proposal/body.md
          git apply --index --include='*.lock' "$RUNNER_TEMP/proposal/locks.patch"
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
