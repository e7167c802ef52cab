# shellcheck shell=bash
# What the scripts share. Sourcing it changes to the top of the checkout.
#
# They must suit the BSD tools and the bash 3.2 of macOS. There "${list[@]}" of an empty array is an
# error under `set -u`, and a false [[ ]] or (( )) does not stop a script under `set -e`.

script=$(cd "$(dirname "$0")" && pwd)/$(basename "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

have() { command -v "$1" >/dev/null; }

on_macos() { [[ $(uname -s) == Darwin ]]; }

heading() { printf '\n==> %s\n' "$*"; }

die() {
  echo "${script##*/}: $*" >&2
  exit 1
}

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$script"; }

usage_error() {
  printf '%s: %s\n\n%s\n' "${script##*/}" "$*" "$(usage)" >&2
  exit 2
}

# One job a core, as far as there are 2 GiB of memory for each.
default_jobs() {
  local cores by_memory
  cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
  if on_macos; then
    by_memory=$(($(sysctl -n hw.memsize) >> 31))
  else
    by_memory=$(awk '/^MemTotal/ { print int($2 / 2000000) }' /proc/meminfo 2>/dev/null) || true
  fi
  by_memory=${by_memory:-$cores}
  echo $((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))
}

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(default_jobs)}
