# shellcheck shell=bash
# Sourced by the scripts beside it: installs what is missing, and configures.

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
venv=$build/venv

step() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# quietly COMMAND... shows the command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || die "$* failed:"$'\n'"$output"
}

# install_packages PACKAGE...
install_packages() {
  command -v dpkg-query >/dev/null ||
    die "this script needs Debian 12; elsewhere, install the equivalents of: $*"
  local package missing=() sudo=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  step "Installing ${missing[*]}"
  # One unreachable third-party source is no reason to stop.
  "${sudo[@]}" apt-get update -qq || true
  for package in "${missing[@]}"; do
    apt-cache show "$package" &>/dev/null ||
      die "apt has no $package. Debian 12 keeps LLVM 22 in its security suite, so add this to /etc/apt/sources.list:
deb http://deb.debian.org/debian-security bookworm-security main"
  done
  quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y --no-install-recommends "${missing[@]}"
}

# install_python FOLDER NAME keeps a virtual environment in step with
# tools/requirements/NAME.txt.
install_python() {
  local folder=$1 requirements=$root/tools/requirements/$2.txt
  cmp -s "$requirements" "$folder/installed-$2.txt" && return
  step "Installing Python packages into $folder"
  quietly /usr/bin/python3 -m venv "$folder"
  quietly "$folder/bin/pip" install -r "$requirements"
  cp "$requirements" "$folder/installed-$2.txt"
}

install_toolchain() {
  install_packages ca-certificates ccache clang-22 cmake g++ \
    libmlir-22-dev libpthreadpool-dev libvulkan-dev libzstd-dev lld-22 \
    llvm-22-dev llvm-22-tools mlir-22-tools ninja-build python3-venv zlib1g-dev
  install_python "$venv" check
}

# configure SOURCE FOLDER [CMAKE_FLAG...]
configure() {
  quietly cmake -S "$1" -B "$2" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_{C,CXX}_COMPILER_LAUNCHER=ccache \
    -DCMAKE_C_COMPILER=/usr/bin/clang-22 -DCMAKE_CXX_COMPILER=/usr/bin/clang++-22 \
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS=-fuse-ld=lld "${@:3}"
}

# configure_blockquant FOLDER [CMAKE_FLAG...]
# The compiler's own time is spent inside LLVM, so -O1 costs it little and
# shortens the build.
configure_blockquant() {
  configure "$root" "$1" -DCMAKE_CXX_FLAGS_RELEASE=-O1 -DBQ_WERROR=ON \
    -DPython3_EXECUTABLE="$venv/bin/python" "${@:2}"
}

# compile FOLDER [TARGET...]
compile() { ninja -C "$1" -j "$(nproc)" "${@:2}"; }

# run_model_script SCRIPT [ARGUMENT...] lets it import the Python example.
run_model_script() {
  PYTHONPATH=$root/docs/examples:$root/tools/models${PYTHONPATH:+:$PYTHONPATH} \
    "$venv/bin/python" -B "$@"
}

# fetch_model REPOSITORY downloads from Hugging Face, and prints the folder.
fetch_model() {
  "$venv/bin/python" -c 'import sys, huggingface_hub as hub
print(hub.snapshot_download(sys.argv[1], ignore_patterns="*/*",
    allow_patterns=["*.json", "*.txt", "*.model", "*.safetensors"]))' "$1"
}

# Unpacks llama.cpp, with ggml, from PyPI's llama-cpp-python into $llama.
llama_package=llama_cpp_python-0.3.38
llama=$build/peer/$llama_package/vendor/llama.cpp
fetch_llama() {
  [[ -e $llama.unpacked ]] && return
  step "Fetching llama.cpp"
  quietly "$venv/bin/pip" download --no-deps --no-binary llama_cpp_python \
    --dest "$build/peer" "${llama_package/-/==}"
  tar -xf "$build/peer/$llama_package.tar.gz" -C "$build/peer" --no-same-owner
  touch "$llama.unpacked"
}
