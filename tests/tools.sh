# Finds or installs what the tests need. Source it, then call the `need_` functions.
#
# Whatever is installed goes to $COUNTERSIGN_TOOLS, by default the ignored `.tools/`. The exceptions
# are Rust's own parts, which rustup keeps, and Chromium, which comes from the system's packages.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
mkdir -p "${COUNTERSIGN_TOOLS:=$root/.tools}"
COUNTERSIGN_TOOLS=$(cd "$COUNTERSIGN_TOOLS" && pwd)
export COUNTERSIGN_TOOLS

say() { printf '\n== %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

missing() {
  echo "missing: $*" >&2
  exit 2
}

# Puts the pinned Python tools first on PATH.
need_python() {
  local venv=$COUNTERSIGN_TOOLS/venv pins=$root/tests/requirements.txt
  # The copy of the pins is written last, so an interrupted or outdated install is made again.
  if ! cmp -s "$pins" "$venv/requirements.txt" || ! "$venv/bin/pytest" --version &>/dev/null; then
    python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
      missing "install Python 3.11 or later with its venv module (Debian: python3-venv)"
    say "Installing the Python tools into $venv"
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins"
    cp "$pins" "$venv/requirements.txt"
  fi
  PATH=$venv/bin:$PATH
}

# Sets GITEA_BINARY, unless the caller has.
need_gitea() {
  have git || missing "install git, which Gitea runs"
  export GITEA_BINARY=${GITEA_BINARY:-$COUNTERSIGN_TOOLS/gitea/bin/gitea}
  [[ -x $GITEA_BINARY ]] && return
  [[ $GITEA_BINARY == "$COUNTERSIGN_TOOLS"/* ]] || missing "GITEA_BINARY names $GITEA_BINARY, which is not a program"
  have micromamba || missing "install micromamba, or set GITEA_BINARY to a Gitea 1.25 built with SQLite"
  # Its one real dependency is git, and the system's will do.
  from_conda_forge gitea --no-deps 'gitea=1.25'
}

# Sets OPA_BINARY, unless the caller has.
need_opa() {
  export OPA_BINARY=${OPA_BINARY:-$COUNTERSIGN_TOOLS/opa/bin/opa}
  [[ -x $OPA_BINARY ]] && return
  have micromamba || missing "install micromamba, or set OPA_BINARY to an Open Policy Agent 1.17"
  from_conda_forge opa --no-deps 'opa=1.17'
}

need_chromium() {
  [[ -n ${CHROMIUM:-} ]] || have chromium || have chromium-browser && return
  [[ $EUID == 0 ]] && have apt-get ||
    missing "install Chromium (Debian: sudo apt-get install chromium), or set CHROMIUM to its path"
  say "Installing Chromium"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends chromium fonts-dejavu-core >/dev/null
}

need_node() {
  have npm && node -e 'process.exit(parseInt(process.versions.node) < 20 ? 1 : 0)' 2>/dev/null && return
  local prefix=$COUNTERSIGN_TOOLS/node
  if [[ ! -x $prefix/bin/npm ]]; then
    have micromamba || missing "install Node.js 20 or later, with npm"
    from_conda_forge node 'nodejs=20'
  fi
  PATH=$prefix/bin:$PATH
}

need_cargo() {
  have cargo || missing "install Rust, with rustup"
}

need_rust_linters() {
  need_cargo
  cargo fmt --version &>/dev/null && cargo clippy --version &>/dev/null && return
  have rustup && rustup component add rustfmt clippy || missing "install rustfmt and clippy"
}

# Leaves a toolchain that can build policies first on PATH.
need_wasm_target() {
  need_cargo
  local target=wasm32-unknown-unknown fallback=$COUNTERSIGN_TOOLS/rust version=1.96.0
  [[ -d $(rustc --print target-libdir --target $target) ]] && return
  if [[ ! -d $fallback/lib/rustlib/$target ]]; then
    have rustup && rustup target add $target && return
    have micromamba || missing "run \`rustup target add $target\`"
    from_conda_forge rust "rust=$version" "rust-std-$target=$version"
  fi
  PATH=$fallback/bin:$PATH
}

from_conda_forge() {
  local prefix=$COUNTERSIGN_TOOLS/$1
  shift
  say "Installing ${*: -1} into $prefix"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
}
