# On a version's tag, builds the wheels and the binaries, tests each on its own system, and publishes them.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        target:
          - x86_64-unknown-linux-gnu
          - aarch64-unknown-linux-gnu
          - aarch64-apple-darwin
          - x86_64-pc-windows-gnullvm
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" bindings/python/Cargo.toml
      - run: scripts/release ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-gnullvm, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    env:
      PYTHONPATH: ${{ github.workspace }}/scripts
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
      - name: Test the wheel and the binary
        shell: bash
        run: |
          python -m pip install dist/*.whl
          python -P -m checks.systems.package "$RUNNER_TEMP"
          binary=$(echo "$PWD"/dist/paac-*)
          chmod +x "$binary"
          "$binary" roms install
          python -P -m checks.systems.command "$binary"

  publish:
    needs: test
    runs-on: ubuntu-24.04
    # PyPI must list this workflow and this environment as a trusted publisher of paac-rl.
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist/
          merge-multiple: true
      - name: Publish the binaries and the wheels on GitHub
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --notes "CHANGELOG.md lists the changes."
          rm dist/paac-*
      - uses: pypa/gh-action-pypi-publish@release/v1
