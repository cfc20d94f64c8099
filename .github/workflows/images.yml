# Builds the shipped stacks. The repository's variables set where they are tested and published.
name: Images

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions: {}

# A push builds only what it changed, so a later push must not cancel its run.
concurrency:
  group: images-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  images:
    uses: ./.github/workflows/build-stacks.yml
    permissions:
      contents: read
      packages: write
    with:
      watch: builder templates smoke_tests pyproject.toml .github/actions .github/workflows/build-stacks.yml
      runners: ${{ vars.STACK_RUNNERS }}
      registry: ${{ vars.REGISTRY }}
      registry-username: ${{ vars.REGISTRY_USERNAME }}
      accept-eula: ${{ vars.ACCEPT_HUAWEI_EULA == 'true' }}
      debian-mirror: ${{ vars.DEBIAN_MIRROR }}
    secrets:
      registry-password: ${{ secrets.REGISTRY_PASSWORD }}
