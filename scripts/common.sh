# Shared by the scripts here and in .ci/. Sourcing it moves to the root of the checkout.
# shellcheck shell=bash disable=SC2034

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(g++ cmake ninja-build ccache libxsimd-dev libboost-dev libflatbuffers-dev
  nlohmann-json3-dev libprotozero-dev libcli11-dev libutfcpp-dev zlib1g-dev)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev)
clang_packages=(clang-16 libclang-rt-16-dev)
aarch64_packages=(g++-aarch64-linux-gnu googletest)
cortex_m_packages=(make gcc-arm-none-eabi libnewlib-arm-none-eabi libstdc++-arm-none-eabi-dev
  qemu-system-arm)

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CMAKE_BUILD_PARALLEL_LEVEL=$jobs CTEST_PARALLEL_LEVEL=$jobs

say() { printf '== %s\n' "$*" >&2; }

fail() {
  say "$*"
  exit 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# exclusively NAME COMMAND...: waits for any other command of that name, so that scripts can run
# side by side.
exclusively() (
  mkdir -p build
  exec 9>"build/$1.lock"
  if command -v flock >/dev/null; then flock 9; fi
  "${@:2}"
)

install_packages() {
  as_root apt-get update -qq || say "Some package lists could not be updated"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "$@" >/dev/null
}

# Installs those of the named Debian packages that are missing. Other systems bring their own.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing with apt-get: ${missing[*]}"
  exclusively apt install_packages "${missing[@]}"
}

make_venv() {
  if [[ -e $2/complete ]] && "$2/bin/python" -c ''; then return; fi
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv
  say "Installing $1 into $2"
  python3 -m venv --clear "$2"
  "$2/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$1"
  touch "$2/complete"
}

# Puts a virtual environment with requirements/$1.txt first on the PATH. It is kept in the user's
# cache under a digest of that file, so checkouts share it.
need_python() {
  local requirements=requirements/$1.txt venv
  venv=${XDG_CACHE_HOME:-$HOME/.cache}/armq/$1-$(sha256sum <"$requirements" | cut -c1-16)
  exclusively "venv-$1" make_venv "$requirements" "$venv"
  PATH=$venv/bin:$PATH
}

# Exports ARMQ_COMMAND. Unless it is set already, that is build/armq, brought up to date.
need_command() {
  [[ ${ARMQ_COMMAND:-} ]] || quietly scripts/build
  export ARMQ_COMMAND=${ARMQ_COMMAND:-$PWD/build/armq}
}

# Runs a command, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || fail "$output"
}

# build_preset PRESET [TARGET...]: all of the preset's targets, if none is named.
build_preset() {
  quietly exclusively "$1" cmake --preset "$1"
  exclusively "$1" cmake --build --preset "$1" ${2:+--target "${@:2}"}
}

# step TITLE COMMAND...: runs the command and prints its time.
step() {
  local start=$SECONDS
  say "$1"
  "${@:2}"
  say "$1: $((SECONDS - start)) s"
}
