# Finds or installs the benchmarks' peers and load generator, as ../tools.sh does for the tests.

source "$(dirname "${BASH_SOURCE[0]}")/../tools.sh"

# Sets FASTMCP_PYTHON, unless the caller has.
need_fastmcp() {
  [[ -n ${FASTMCP_PYTHON:-} ]] && return
  local venv=$COUNTERSIGN_TOOLS/fastmcp pins=$root/tests/bench/site/requirements.txt
  export FASTMCP_PYTHON=$venv/bin/python
  cmp -s "$pins" "$venv/requirements.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || missing "install Python 3 with its venv module (Debian: python3-venv)"
  say "Installing FastMCP into $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$pins" >&2
  cp "$pins" "$venv/requirements.txt"
}

need_nginx() {
  PATH=$PATH:/usr/sbin:$COUNTERSIGN_TOOLS/nginx/sbin:$COUNTERSIGN_TOOLS/nginx/bin
  have nginx && return
  # Debian's package would also start a server on every address.
  have micromamba || missing "install nginx"
  from_conda_forge nginx nginx
}

need_wrk() {
  have wrk || from_debian wrk >&2 || missing "install wrk (Debian: sudo apt-get install wrk)"
}
