name: CI
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"  # Weekly, against the newest versions that pyproject.toml allows.
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: ${{ github.event_name == 'schedule' && 'make test-newest' || 'bash .ci/run' }}
        env:
          PIP_NO_CACHE_DIR: "1"  # torch's CUDA build would fill the runner's disk twice.
