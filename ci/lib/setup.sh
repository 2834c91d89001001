# shellcheck shell=bash
# Sourced by the scripts in ci/: moves to the checkout's root and installs what they need.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

say() { printf '==> %s\n' "$*"; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    command -v sudo >/dev/null || die "run this as root, or install sudo: $*"
    sudo "$@"
  fi
}

apt_install() {
  say "Installing $*"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" \
    >/dev/null
}

# install_packages GROUP...: the missing packages of those groups in ci/packages.txt.
install_packages() {
  local group package missing=()
  command -v dpkg-query >/dev/null || {
    say "This is not Debian: install the equivalents of the '$*' packages in ci/packages.txt"
    return
  }
  while read -r group package; do
    [[ -n $group && " $* " == *" $group "* ]] || continue
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done <ci/packages.txt
  ((${#missing[@]} == 0)) || apt_install "${missing[@]}"
}

# mirror_of SUITE_PATTERN: where this machine's apt gets that suite.
mirror_of() {
  # shellcheck disable=SC2016 # apt expands these itself.
  apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(REPO_URI)' |
    awk -v suite="^($1)\$" '$1 ~ suite && $2 == "main" && !found { print $3; found = 1 }'
}

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ferrings

# conda_install PREFIX PACKAGE...: those packages of conda-forge, unless PREFIX is there already.
conda_install() {
  [[ ! -f $1/installed ]] || return 0
  command -v micromamba >/dev/null || die "install micromamba, which fetches ${*:2} from conda-forge"
  say "Installing ${*:2} into $1"
  rm -rf "$1"
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "${@:2}" \
    >/dev/null && touch "$1/installed"
}

# use_node MAJOR: puts that version of Node, from conda-forge, first on the PATH.
use_node() {
  local prefix=$CACHE/node-$1
  conda_install "$prefix" "nodejs=$1"
  PATH=$prefix/bin:$PATH
}

node_major() {
  node -p 'parseInt(process.versions.node)' 2>/dev/null || echo 0
}

# Makes sure of Node 20 or later, and npm. Debian 12's own Node is 18.
install_node() {
  (($(node_major) >= 20)) && command -v npm >/dev/null && return
  if command -v micromamba >/dev/null; then
    use_node 22
    return
  fi
  local prefix=$CACHE/node-from-npm
  if [[ ! -x $prefix/node_modules/.bin/node ]]; then
    command -v npm >/dev/null || apt_install npm
    say "Installing Node 22 into $prefix"
    mkdir -p "$prefix"
    npm install --prefix "$prefix" --no-audit --no-fund --loglevel=error node@22 >/dev/null
  fi
  PATH=$prefix/node_modules/.bin:$PATH
}

install_npm_packages() {
  install_node
  [[ node_modules/.package-lock.json -nt package-lock.json ]] && return
  say "Installing the npm packages"
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
}

# Unpacked and not installed, because Debian's package would also start a Prometheus server.
fetch_promtool() {
  [[ -x build/tools/promtool ]] && return
  command -v apt-get >/dev/null || return 0
  say "Fetching promtool"
  local folder
  folder=$(mktemp -d)
  (
    cd "$folder"
    download() { apt-get download -qq -o APT::Sandbox::User=root prometheus; }
    download 2>/dev/null || { as_root apt-get update -qq && download; }
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool
  )
  install -D "$folder/usr/bin/promtool" build/tools/promtool
  rm -r "$folder"
}

configure() {
  [[ -f build/build.ninja ]] || cmake --preset default --log-level=WARNING >/dev/null
}

# build TARGET...: those native targets, and the TypeScript.
build() {
  say "Building"
  configure
  cmake --build --preset default --parallel "$(nproc)" --target "$@"
  npm run --silent build:ts
}
