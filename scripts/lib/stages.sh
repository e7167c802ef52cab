# shellcheck shell=bash
# The stages of scripts/test. Each runs in a shell of its own, with `set -e`.

export CTEST_PARALLEL_LEVEL=${CTEST_PARALLEL_LEVEL:-$CMAKE_BUILD_PARALLEL_LEVEL}
export TFCKPT_BUILD_DIR=$PWD/build/release

# build PRESET [TARGET...]: goes on after an error, to show them all.
build() {
  local preset=$1 linker=
  shift
  if have ld.lld && ! on_macos; then linker=-fuse-ld=lld; fi
  if [[ ! -e build/$preset/configured ]]; then
    LDFLAGS="${LDFLAGS:-} $linker" cmake --preset "$preset" --log-level=WARNING >/dev/null
    touch "build/$preset/configured"
  fi
  cmake --build --preset "$preset" ${1:+--target "$@"} -- -k 0
}

# Puts the pinned Python tools first on the path.
use_python() {
  local venv
  venv=$(scripts/python-env)
  PATH=$venv/bin:$PATH
}

# project_files FIND-TEST...: the project's own files. It need not be a git checkout.
project_files() {
  find .ci cmake examples include scripts src tests -path tests/data -prune -o \
    -type f \( "$@" \) -print0
}

stage_lint() {
  local status=0
  use_python
  # Each release of clang-format lays some code out differently.
  local format=clang-format
  if have clang-format-14; then format=clang-format-14; fi
  if [[ $($format --version) == *"version 14."* ]]; then
    project_files -name '*.h' -o -name '*.c' -o -name '*.cc' -o -name '*.cu' |
      xargs -0 $format --dry-run --Werror || status=1
  else
    echo "SKIPPED: the layout is that of clang-format 14, and this is $($format --version)"
  fi
  project_files ! -name '*.pyc' | xargs -0 grep -l --null -E '^#(!.*[ /](ba)?sh$| shellcheck shell=)' |
    xargs -0 shellcheck --external-sources || status=1
  ruff check --quiet . || status=1
  mypy --strict scripts python/tfckpt || status=1
  python scripts/checks/includes.py || status=1
  python scripts/checks/links.py || status=1
  return $status
}

stage_core() {
  build release tests_library
  ctest --preset library
}

stage_extras() {
  build release
  ctest --preset extras
}

stage_conformance() {
  local marks='not full'
  if ${full:?}; then marks=; fi
  ${release_is_built:-false} || build release
  use_python
  python -m pytest tests/conformance -m "$marks"
}

stage_headers() { build release check_headers; }

# Nothing is linked, so this machine's headers of Abseil and xxHash will do.
stage_mingw() {
  mkdir -p build/mingw
  ln -sf /usr/include/absl /usr/include/xxhash.h build/mingw
  local compile=(x86_64-w64-mingw32-g++-posix -std=c++17 -fsyntax-only -Wall -Wextra -Wconversion
    -Werror -DNOMINMAX -DWIN32_LEAN_AND_MEAN -Iinclude -Isrc -isystem build/mingw)
  local alone=src/os/cpu/hash128_avx2.cc file
  for file in src/os/*.cc src/os/{cpu,windows}/*.cc; do
    [[ $file == "$alone" ]] || echo "#include \"$PWD/$file\""
  done >build/mingw/os.cc
  "${compile[@]}" build/mingw/os.cc $alone
}

stage_docs() {
  build release check_docs
  scripts/reference
}

stage_packaging() {
  build release
  use_python
  python -m pytest tests/packaging -m 'not full'
}

stage_tidy() {
  build release
  python3 scripts/checks/tidy.py build/release
}

stage_asan() {
  build asan
  ctest --preset asan
}

stage_tsan() {
  build tsan
  # Older TSan runtimes cannot cope with how widely recent kernels scatter addresses.
  local fixed_addresses=(setarch "$(uname -m)" --addr-no-randomize)
  "${fixed_addresses[@]}" true 2>/dev/null || fixed_addresses=(env)
  "${fixed_addresses[@]}" ctest --preset tsan
}

stage_long() {
  build release
  CTEST_PARALLEL_LEVEL=1 ctest --preset long
}

stage_toolchains() {
  local preset
  build asan check_headers  # clang as C++17.
  for preset in gcc20 clang20; do
    build $preset
    ctest --preset $preset
  done
}

# The analyzer looks only at the file that is compiled, so it cannot use a unity build.
stage_analyzer() {
  build clang20
  python3 scripts/checks/tidy.py --analyzer build/clang20 src
}

stage_newest() {
  local venv
  build release
  venv=$(scripts/python-env scripts/requirements-newest.txt)
  PATH=$venv/bin:$PATH
  python -m pytest tests/conformance tests/packaging/test_beside_tensorflow.py
}

stage_portability() {
  build release
  use_python
  python -m pytest tests/packaging -m full
}

stage_platforms() {
  build release
  use_python
  python -m pytest tests/platforms --ignore=tests/platforms/test_windows.py
}

stage_windows() {
  build release example_fashion_mnist example_pure_c
  use_python
  python -m pytest tests/platforms/test_windows.py
}

stage_fuzz() { tests/fuzz/run; }
