# Copy to .github/workflows/mendloop.yml. Each hour it does what is due: schedules, labelled issues,
# failed Actions runs, and approvals that were given as comments.
#
# It expects `forge.kind = "github"` in mendloop.toml, and a repository variable MENDLOOP_SOURCE with
# the git URL to install mendloop from. A runner keeps nothing, so the store travels in the cache; if
# that is lost, issues and pull requests are still found again by their markers. For a store that
# cannot be evicted, set MENDLOOP_STORE to a PostgreSQL URL and drop the two steps that cache it.
name: mendloop

on:
  schedule:
    - cron: "17 * * * *"
  workflow_dispatch:

concurrency: mendloop

permissions:
  actions: read
  checks: read
  contents: write
  issues: write
  pull-requests: write
  statuses: read

jobs:
  serve:
    runs-on: ubuntu-latest
    timeout-minutes: 55
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # bisection needs the history
          persist-credentials: false # keeps the token from agents
      - id: program
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/mendloop
          key: mendloop-program-1
      - if: steps.program.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" mendloop
        env:
          SOURCE: ${{ vars.MENDLOOP_SOURCE }}
      - uses: actions/cache/restore@v4
        with:
          path: .git/mendloop
          key: mendloop-store-${{ github.run_id }}
          restore-keys: mendloop-store-
      - run: mendloop serve --once
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      - if: always()
        uses: actions/cache/save@v4
        with:
          path: .git/mendloop
          key: mendloop-store-${{ github.run_id }}
