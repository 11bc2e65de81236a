# Copy to .github/workflows/, and put this repository's name and a commit of it in place of `./`.
name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: make test

  # A job of its own, so that the code under test never runs beside the token or the key.
  heal:
    needs: test
    if: failure()
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      issues: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: npm install --global @anthropic-ai/claude-code
        working-directory: ${{ runner.temp }}
      - uses: ./
        with:
          command: make test
          check: make test
          agent: claude
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
