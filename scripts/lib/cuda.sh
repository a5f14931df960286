# shellcheck shell=bash disable=SC2154
# Chooses the build of libtorch that suits this machine's driver and GPUs. Source it after common.sh.

torch_version=2.11.0
PYPI_CUDA=13.0
# PyTorch's builds, best first: the release of CUDA, the least driver, and the least and the greatest
# compute capability.
CUDA_BUILDS=("13.0 580 7.5 12.9" "12.6 525 5.0 9.9" "12.8 570 7.5 12.9")

libtorch_folder() {
  case $1 in
    none) echo "libtorch-$torch_version-cpu" ;;
    "$PYPI_CUDA") echo "libtorch-$torch_version-cuda" ;;
    *) echo "libtorch-$torch_version-cu${1/./}" ;;
  esac
}

ask_driver() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null; }

# Prints a release of CUDA or `none`, given one of those or `auto`.
choose_cuda() {
  local driver
  if [ "$1" != auto ]; then
    [[ " ${CUDA_BUILDS[*]%% *} none " == *" $1 "* ]] ||
      fail "PAAC_CUDA=$1 is not one of: auto none ${CUDA_BUILDS[*]%% *}"
    echo "$1"
  elif driver=$(ask_driver driver_version); then
    cuda_for_driver "${driver%%.*}"
  else
    installed_cuda
  fi
}

cuda_for_driver() {
  local driver=$1 cards oldest newest build cuda least_driver least greatest
  # Drivers that are too old for any build do not know this field.
  cards=$(ask_driver compute_cap | sort --version-sort) || cards=0
  oldest=${cards%%$'\n'*} newest=${cards##*$'\n'}
  for build in "${CUDA_BUILDS[@]}"; do
    read -r cuda least_driver least greatest <<<"$build"
    if is_at_least "$driver" "$least_driver" && is_at_least "$oldest" "$least" && is_at_least "$greatest" "$newest"; then
      echo "$cuda"
      return
    fi
  done
  if ! is_at_least "$driver" 525; then
    say "driver $driver is too old for libtorch, so paac will run on the CPU; update it to 525 or later"
  elif [ "$oldest" = "$newest" ] || ! is_at_least "$oldest" 5.0; then
    say "no libtorch suits compute capability $oldest under driver $driver, so paac will run on the CPU; docs/install.md lists those that do"
  else
    say "no libtorch suits GPUs of both compute capability $oldest and $newest, so paac will run on the CPU; choose one with PAAC_CUDA, as in docs/install.md"
  fi
  echo none
}

# A cluster's login node has no driver, but shares its install with the nodes that do.
installed_cuda() {
  local cuda linked
  linked=$(readlink "$deps/libtorch" || true)
  for cuda in "${CUDA_BUILDS[@]%% *}"; do
    [ "$linked" != "$home/$(libtorch_folder "$cuda")/torch" ] || { echo "$cuda" && return; }
  done
  for cuda in "${CUDA_BUILDS[@]%% *}"; do
    [ ! -d "$home/$(libtorch_folder "$cuda")" ] || { echo "$cuda" && return; }
  done
  if [ ! -d "$home/$(libtorch_folder none)" ] && command -v sbatch >/dev/null; then
    say "this node has no GPU; if your jobs will, run this again with PAAC_CUDA=$PYPI_CUDA"
  fi
  echo none
}
