name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # Each of the README's two commands, in a fresh clone.
  readme:
    name: ${{ matrix.command }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
        command: [run, test]
    steps:
      - uses: actions/checkout@v4

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - if: runner.os == 'Linux'
        run: make ${{ matrix.command }}

      # With CI set, the browser tests fail, rather than skip, without chromium on PATH.
      - if: runner.os == 'macOS'
        run: |
          unset CI
          make ${{ matrix.command }}

      - if: runner.os == 'Windows'
        env:
          PY_PYTHON: "3.12"
        run: |
          $env:CI = ""
          py tools\install.py --${{ matrix.command }}
