# Finds or installs what the tests need. Source it, then call the `need_` functions.
#
# Whatever is installed goes to $COUNTERSIGN_TOOLS, by default the ignored `.tools/`. The exceptions
# are Rust's own parts, which rustup keeps, and what comes from the system's packages.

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
    say "Installing the Python tools into $venv"
    empty_venv "$venv"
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

# Sets POSTGRES_BIN to the folder with initdb and postgres, unless the caller has.
need_postgres() {
  if [[ -n ${POSTGRES_BIN:-} ]]; then
    holds_postgres "$POSTGRES_BIN" || missing "POSTGRES_BIN names $POSTGRES_BIN, which lacks initdb or postgres"
  elif ! find_postgres; then
    # Debian's comes first: under root the server runs as another user, who may not reach .tools/.
    if ! from_debian postgresql; then
      have micromamba || missing "install PostgreSQL (Debian: sudo apt-get install postgresql), or set POSTGRES_BIN"
      from_conda_forge postgres 'postgresql>=15'
    fi
    find_postgres || missing "PostgreSQL was installed, and not found: set POSTGRES_BIN"
  fi
  export POSTGRES_BIN
}

# Debian keeps the server's programs off PATH, in a folder for each version.
find_postgres() {
  for POSTGRES_BIN in $(printf '%s\n' /usr/lib/postgresql/*/bin | sort -rV) "$COUNTERSIGN_TOOLS/postgres/bin"; do
    holds_postgres "$POSTGRES_BIN" && return
  done
  return 1
}

holds_postgres() { [[ -x $1/initdb && -x $1/postgres ]]; }

# Sets PGBOUNCER. Debian keeps it off an ordinary user's PATH.
need_pgbouncer() {
  export PGBOUNCER=${PGBOUNCER:-$(command -v pgbouncer || echo /usr/sbin/pgbouncer)}
  [[ -x $PGBOUNCER ]] || from_debian pgbouncer ||
    missing "install PgBouncer (Debian: sudo apt-get install pgbouncer), or set PGBOUNCER"
}

# The tests make their certificates with it. LibreSSL, which macOS has by that name, lacks `req -CA`.
need_openssl() {
  is_openssl_3 && return
  PATH=$COUNTERSIGN_TOOLS/openssl/bin:$PATH
  is_openssl_3 && return
  from_debian openssl && is_openssl_3 && return
  have micromamba || missing "install OpenSSL 3 or later (Debian: sudo apt-get install openssl)"
  from_conda_forge openssl 'openssl>=3'
  hash -r
}

is_openssl_3() { [[ $(openssl version 2>/dev/null) == OpenSSL\ [3-9]* ]]; }

# Sets OPA_BINARY, unless the caller has.
need_opa() {
  export OPA_BINARY=${OPA_BINARY:-$COUNTERSIGN_TOOLS/opa/bin/opa}
  [[ -x $OPA_BINARY ]] && return
  have micromamba || missing "install micromamba, or set OPA_BINARY to an Open Policy Agent 1.17"
  from_conda_forge opa --no-deps 'opa=1.17'
}

# Sets CARGO_DENY, unless the caller has.
need_cargo_deny() {
  need_cargo
  export CARGO_DENY=${CARGO_DENY:-$COUNTERSIGN_TOOLS/cargo-deny/bin/cargo-deny}
  [[ -x $CARGO_DENY ]] && return
  [[ $CARGO_DENY == "$COUNTERSIGN_TOOLS"/* ]] || missing "CARGO_DENY names $CARGO_DENY, which is not a program"
  local version=0.19.0
  have micromamba && from_conda_forge cargo-deny --no-deps "cargo-deny=$version" && return
  say "Building cargo-deny into $COUNTERSIGN_TOOLS/cargo-deny"
  cargo install --quiet --locked --root "$COUNTERSIGN_TOOLS/cargo-deny" "cargo-deny@$version"
}

# Sets PWSH_BINARY, unless the caller has.
need_powershell() {
  export PWSH_BINARY=${PWSH_BINARY:-$COUNTERSIGN_TOOLS/powershell/bin/pwsh}
  [[ -x $PWSH_BINARY ]] && return
  [[ $PWSH_BINARY == "$COUNTERSIGN_TOOLS"/* ]] || missing "PWSH_BINARY names $PWSH_BINARY, which is not a program"
  have micromamba || missing "install micromamba, or set PWSH_BINARY to a PowerShell 7"
  from_conda_forge powershell 'powershell=7'
}

# Sets ORAS_BINARY, unless the caller has.
need_oras() {
  export ORAS_BINARY=${ORAS_BINARY:-$COUNTERSIGN_TOOLS/oras/bin/oras}
  [[ -x $ORAS_BINARY ]] && return
  [[ $ORAS_BINARY == "$COUNTERSIGN_TOOLS"/* ]] || missing "ORAS_BINARY names $ORAS_BINARY, which is not a program"
  have micromamba || missing "install micromamba, or set ORAS_BINARY to an oras 1.2"
  from_conda_forge oras --no-deps 'oras=1.2'
}

# Sets OCI_REGISTRY, unless the caller has. The package is only unpacked, since installing it starts
# a server on every interface.
need_registry() {
  local prefix=$COUNTERSIGN_TOOLS/registry
  export OCI_REGISTRY=${OCI_REGISTRY:-$prefix/usr/bin/docker-registry}
  [[ -x $OCI_REGISTRY ]] && return
  [[ $OCI_REGISTRY == "$COUNTERSIGN_TOOLS"/* ]] || missing "OCI_REGISTRY names $OCI_REGISTRY, which is not a program"
  have apt-get || missing "set OCI_REGISTRY to the program of a Distribution registry 2.8"
  say "Unpacking docker-registry into $prefix"
  rm -rf "$prefix" "$prefix.part"
  mkdir "$prefix.part"
  [[ $EUID != 0 ]] || apt-get update -qq
  (cd "$prefix.part" && apt-get download -qq docker-registry && dpkg-deb --extract ./*.deb . && rm ./*.deb) ||
    missing "run \`sudo apt-get update\`, or set OCI_REGISTRY to the program of a Distribution registry 2.8"
  mv "$prefix.part" "$prefix"
}

need_chromium() {
  [[ -n ${CHROMIUM:-} ]] || have chromium || have chromium-browser && return
  from_debian fonts-dejavu-core chromium ||
    missing "install Chromium (Debian: sudo apt-get install chromium), or set CHROMIUM to its path"
}

# The conformance suite does not start on Node.js 20.
need_node() {
  is_node_22 && return
  PATH=$COUNTERSIGN_TOOLS/node/bin:$PATH
  is_node_22 && return
  have micromamba || missing "install Node.js 22 or later, with npm"
  from_conda_forge node 'nodejs=22'
  hash -r
}

is_node_22() { have npm && node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)' 2>/dev/null; }

# Sets MCP_CONFORMANCE to the official suite's command.
need_conformance() {
  need_node
  local version=0.2.0-alpha.12
  local prefix=$COUNTERSIGN_TOOLS/conformance-$version
  export MCP_CONFORMANCE=$prefix/node_modules/.bin/conformance
  "$MCP_CONFORMANCE" --version &>/dev/null && return
  say "Installing the MCP conformance suite into $prefix"
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel error \
    "@modelcontextprotocol/conformance@$version" >&2
}

# Three of the protocol's reference servers.
need_mcp_servers() {
  from_npm mcp-servers @modelcontextprotocol/server-{filesystem,memory}@2026.8.31
  from_pypi mcp-server-git mcp-server-git==2026.10.19
}

need_agentdojo() { from_pypi agentdojo agentdojo==0.1.35; }

need_airflow() { from_pypi airflow apache-airflow==3.3.2; }

need_prefect() { from_pypi prefect prefect==3.9.9; }

need_keycloak() {
  local version=26.5.6 prefix=$COUNTERSIGN_TOOLS/keycloak
  have java && have mvn || missing "install Java 17 or later and Maven (Debian: default-jdk-headless maven)"
  [[ -f $prefix/keycloak-quarkus-dist-$version.tar.gz ]] && return
  say "Installing Keycloak into $prefix"
  # It is moved into place last, so an interrupted download is made again.
  rm -rf "$prefix" "$prefix.part"
  mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy \
    -Dartifact="org.keycloak:keycloak-quarkus-dist:$version:tar.gz" -DoutputDirectory="$prefix.part" >&2 &&
    mv "$prefix.part" "$prefix"
}

# The release of Debian decides the version: 12 has Redmine 5.0.
need_redmine() {
  local packages=(redmine-sqlite puma redmine)
  if ! are_installed "${packages[@]}"; then
    # After an interruption, apt-get does nothing until dpkg has finished its part.
    if [[ $EUID == 0 ]] && have dpkg; then
      DEBIAN_FRONTEND=noninteractive dpkg --configure --pending >/dev/null || true
    fi
    from_debian "${packages[@]}" || missing "install Redmine (Debian 12: sudo apt-get install ${packages[*]})"
  fi
  [[ $(dpkg-query --show --showformat '${Version}' redmine) == 5.* ]] ||
    missing "the tests are written for Redmine 5, which Debian 12 has"
}

# A package whose installation was interrupted has another status.
are_installed() {
  local package
  for package; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || return
  done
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

empty_venv() {
  python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null ||
    missing "install Python 3.11 or later with its venv module (Debian: python3-venv)"
  python3 -m venv --clear "$1"
}

# Gives an application a venv of its own, as its dependencies would clash with the tests'.
from_pypi() {
  local venv=$COUNTERSIGN_TOOLS/$1
  shift
  # The pins are written last, so an interrupted or outdated install is made again.
  [[ -x $venv/bin/python && $(cat "$venv/pins" 2>/dev/null) == "$*" ]] && return
  say "Installing $1 into $venv"
  rm -f "$venv/pins"
  # Most of the modules are never imported, so they are not compiled ahead.
  empty_venv "$venv" &&
    "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@" &&
    echo "$*" >"$venv/pins"
}

from_npm() {
  need_node
  local prefix=$COUNTERSIGN_TOOLS/$1
  shift
  # The pins are written last, so an interrupted or outdated install is made again.
  [[ $(cat "$prefix/pins" 2>/dev/null) == "$*" ]] && return
  say "Installing $* into $prefix"
  rm -rf "$prefix"
  npm install --prefix "$prefix" --ignore-scripts --no-audit --no-fund --loglevel error "$@" >&2 &&
    echo "$*" >"$prefix/pins"
}

from_conda_forge() {
  local prefix=$COUNTERSIGN_TOOLS/$1
  shift
  say "Installing ${*: -1} into $prefix"
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
}

from_debian() {
  [[ $EUID == 0 ]] && have apt-get || return
  say "Installing ${*: -1}"
  apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}
