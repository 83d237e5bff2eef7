# shellcheck shell=bash disable=SC2034
# What hlov needs, under the names of Debian 12, and what Debian 12 lacks.

build_packages=(clang-19 cmake g++ graphviz libabsl-dev libbenchmark-dev libclang-rt-19-dev libcli11-dev
  libeigen3-dev libgmock-dev libgtest-dev liblapacke libopenblas0-pthread
  librapidcheck-dev libz3-dev libzip-dev lld-19
  llvm-19-dev ninja-build nlohmann-json3-dev pkg-config zlib1g-dev)
packaging_packages=(dpkg-dev file git)
lint_packages=(clang-format-19 mypy shellcheck)

# From conda-forge. The first are ptxas, libdevice and NVIDIA's headers, without the gigabytes of
# libraries that they depend on.
cuda_packages=(--no-deps cuda-nvcc-tools=13.2 cuda-nvvm-tools=13.2 cuda-cudart-dev_linux-64=13.2
  cuda-crt-dev_linux-64=13.2 cuda-cccl_linux-64=13.2 libcublas-dev=13.3 libcudnn-dev=9.20
  libcufft-dev=12.2 libcusolver-dev=12.1)
xla_packages=(python=3.12 jax=0.10.2 jaxlib=0.10.2)
xla_gpu_packages=(jax=0.10.2 'jaxlib=0.10.2=cuda129*')
wheel_packages=(python=3.12 pip scikit-build-core auditwheel patchelf)
# From version 22 on clang-tidy skips the system's headers, which halves its time.
lint_tools=(ruff clang-tools=22 clang-22)
current_libraries=(libabseil libz3)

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

# require_conda_packages FOLDER ARGUMENT...: has micromamba install them from conda-forge into FOLDER.
# It takes builds for CUDA only if CUDA_VERSION_FOR_CONDA is set, whatever driver the machine has.
require_conda_packages() {
  local folder=$1
  shift
  if [[ -f $folder/installed && $(<"$folder/installed") == "$*" ]]; then return; fi
  if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba on PATH, to install from conda-forge: $*" >&2
    exit 2
  fi
  echo "Installing $* into $folder" >&2
  rm -rf "$folder"
  CONDA_OVERRIDE_CUDA=${CUDA_VERSION_FOR_CONDA:-} micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@" >&2
  echo "$*" >"$folder/installed"
}
