# A tag such as v0.3.0 gives a draft release with binaries, wheels and the playground.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  command:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      # On Linux it builds in a container with an old glibc, so that the binary runs on any distribution.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          manylinux: "2_28"
          args: --release --out dist
      - name: Install the wheel, and hold it to the golden summaries
        run: |
          python -m pip install --no-index --find-links dist rebalance-sim
          for scenario in crates/cli/tests/golden/*.toml; do
            rebalance-sim run "$scenario" --json --no-files | cmp - "${scenario%.toml}.json"
          done
      - name: Pack the wheel's binary by itself
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python -m zipfile --extract dist/*.whl wheel
          mkdir packed
          cp wheel/*.data/scripts/rebalance-sim* LICENSE crates/report/FONT-LICENSE packed
          chmod +x packed/rebalance-sim*
          tar -czf "dist/rebalance-sim-$TARGET.tar.gz" -C packed .
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  playground:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && cargo run --locked -p rebalance-sim-playground
      - uses: actions/upload-artifact@v4
        with:
          name: playground
          path: results/playground.html

  draft:
    if: github.ref_type == 'tag'
    needs: [command, playground]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          (cd dist && sha256sum -- *) > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --notes "See CHANGELOG.md." dist/* SHA256SUMS
