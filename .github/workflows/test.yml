name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: scripts/test core extras

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - run: scripts/install-deps
      - run: cmake --preset macos
      - run: cmake --build --preset macos
      - run: ctest --preset macos
      - run: scripts/demo --build build/macos

  windows:
    runs-on: windows-2022
    timeout-minutes: 120
    env:
      VCPKG_BINARY_SOURCES: clear;files,${{ github.workspace }}\build\vcpkg-cache,readwrite
    steps:
      # The tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      # The release whose commit is the baseline in vcpkg.json. vcpkg needs its history.
      - uses: actions/checkout@v5
        with:
          repository: microsoft/vcpkg
          ref: "2026.07.29"
          fetch-depth: 0
          path: build/vcpkg-root
      - uses: actions/cache@v4
        with:
          path: build/vcpkg-cache
          key: vcpkg-${{ hashFiles('vcpkg.json') }}
      # vcvars64 points VCPKG_ROOT at Visual Studio's own copy, so that is set afterwards.
      - shell: cmd
        run: |
          call "C:\Program Files\Microsoft Visual Studio\2022\Enterprise\VC\Auxiliary\Build\vcvars64.bat"
          set "VCPKG_ROOT=%GITHUB_WORKSPACE%\build\vcpkg-root"
          cmake --preset windows && cmake --build --preset windows && ctest --preset windows
