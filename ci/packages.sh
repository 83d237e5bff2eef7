# shellcheck shell=bash disable=SC2034
# What hlov needs, under the names of Debian 12, and what Debian 12 lacks.

build_packages=(clang-19 cmake g++ graphviz libabsl-dev libbenchmark-dev libclang-rt-19-dev libcli11-dev
  libdnnl-dev libeigen3-dev libgmock-dev libgtest-dev librapidcheck-dev libz3-dev libzip-dev lld-19
  llvm-19-dev ninja-build nlohmann-json3-dev pkg-config zlib1g-dev)
packaging_packages=(dpkg-dev file git)
lint_packages=(clang-format-19 clang-tidy-19 mypy shellcheck)

# Installs those that are missing, or says what to install.
require_packages() {
  if [[ -n ${HLOV_OWN_PACKAGES:-} ]]; then return; fi
  local missing=() package
  for package; do
    if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  if ((${#missing[@]} == 0)); then return; fi

  if ! command -v apt-get >/dev/null; then
    printf '%s\n' "hlov needs what Debian 12 packages as:" "  ${missing[*]}" \
      "Install your system's equivalents, and set HLOV_OWN_PACKAGES=1 to skip this check." >&2
    exit 2
  fi
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ((EUID != 0)); then as_root=(sudo "${as_root[@]}"); fi
  echo "Installing ${missing[*]}" >&2
  if ! { "${as_root[@]}" apt-get update -qq && "${as_root[@]}" apt-get install -qq --no-install-recommends "${missing[@]}"; } >&2; then
    printf '%s\n' "Could not install the packages. As root on Debian 12, run:" \
      "  apt-get install ${missing[*]}" >&2
    exit 2
  fi
}

# require_python_tools FOLDER NAME=VERSION...: makes an environment that has them in FOLDER/bin.
require_python_tools() {
  local folder=$1
  shift
  if [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]]; then return; fi
  echo "Installing $* into $folder" >&2
  rm -rf "$folder"
  if command -v micromamba >/dev/null; then
    CONDA_OVERRIDE_CUDA='' micromamba create --yes --quiet --prefix "$folder" --channel conda-forge python=3.12 "$@" >&2
  else
    require_packages python3-venv
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet "${@/=/==}" >&2
  fi
  echo "$*" >"$folder/installed"
}
