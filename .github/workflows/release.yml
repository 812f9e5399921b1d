name: Release

on:
  push:
    tags: ["v*"]
  # Builds the packages, and publishes nothing.
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # zig links against glibc 2.17, whatever the runner has.
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, options: --zig --compatibility manylinux2014 }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, options: --zig --compatibility manylinux2014 }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup update stable && rustup default stable
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install --requirement packaging/requirements.txt
      - run: packaging/build dist --release --strip --target "$TARGET" ${{ matrix.options }}
        env:
          TARGET: ${{ matrix.target }}
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "dist/permcheck-${GITHUB_REF_NAME#v}.tgz"
      - name: Try each package
        run: packaging/try dist check evaluator --strict -- permcheck serve
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      # Each build made the same launcher. They are kept apart, so that no two write one file at once.
      - uses: actions/download-artifact@v7
        with:
          path: builds
      - run: for build in builds/*; do cp "$build"/* .; done
      - run: sha256sum permcheck-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes permcheck-* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}

  # Both registries must know this workflow as a trusted publisher, so it needs no stored token.
  registries:
    if: vars.PUBLISH_TO_REGISTRIES == 'true'
    needs: publish
    runs-on: ubuntu-24.04
    environment: registries
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - run: gh release download "$GITHUB_REF_NAME" --pattern '*.tgz' && gh release download "$GITHUB_REF_NAME" --pattern '*.whl' --dir dist
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
      - name: Publish to npm, the launcher last
        run: for package in ./permcheck-{linux,darwin}-*.tgz "./permcheck-${GITHUB_REF_NAME#v}.tgz"; do npm publish "$package"; done
      - uses: pypa/gh-action-pypi-publish@release/v1
