# shellcheck shell=bash disable=SC2034
# The paths and messages that the scripts share. Source it.

root=$(readlink -f "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..")
deps=$root/.deps
export CARGO_TARGET_DIR=$root/target
paac=$CARGO_TARGET_DIR/release/paac
# The build without libtorch and ALE, and with all that the default one lacks.
small_build=(--no-default-features --features mpi,examples)

# PAAC_HOME is remembered, so it needs to be given only once.
if [ -n "${PAAC_HOME:-}" ]; then
  moved_home=$(realpath -m "$PAAC_HOME")
else
  moved_home=$(cat "$deps/home" 2>/dev/null || true)
fi
home=${moved_home:-${XDG_DATA_HOME:-$HOME/.local/share}/paac}

command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
# Cargo runs in the checkout, where a relative path would mean something else.
[ -z "${LIBTORCH:-}" ] || LIBTORCH=$(realpath -ms "$LIBTORCH")

say() { printf 'paac: %s\n' "$*" >&2; }
fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

is_at_least() { printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# Prints the bin folder of a virtual environment that holds scripts/venv/NAME.txt.
python_tools() {
  local requirements=$root/scripts/venv/$1.txt venv=$home/venv-$1
  if ! cmp -s "$requirements" "$venv/requirements.txt"; then
    say "installing the Python packages in $requirements"
    python3 -m venv --clear "$venv" >&2 && "$venv/bin/pip" install --quiet -r "$requirements" >&2 &&
      cp "$requirements" "$venv/requirements.txt" || fail "could not install them; check the network and python3-venv"
  fi
  echo "$venv/bin"
}

# Builds the native module into the checkout's Python package, and lets Python import that.
use_python_package() {
  local package=$root/bindings/python/python built=$CARGO_TARGET_DIR/release/lib_native.so
  (cd "$root" && cargo build --quiet --release --locked --package paac-python)
  # A process that has the old file loaded must keep it.
  cmp -s "$built" "$package/paac/_native.abi3.so" || cp --remove-destination "$built" "$package/paac/_native.abi3.so"
  export PYTHONPATH=$package${PYTHONPATH:+:$PYTHONPATH}
}

# Lets the Python of scripts/venv/peers import the packages of scripts/venv/clients too.
use_clients() {
  local tools packages
  tools=$(python_tools clients)
  packages=$("$tools/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$packages
}
