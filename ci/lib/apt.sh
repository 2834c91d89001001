# shellcheck shell=bash
# apt on a state of its own, so that the host's sources, lists and packages stay as they are.

# own_apt FOLDER PROGRAM ARGUMENT...
own_apt() { "$2" -c "$1/apt.conf" "${@:3}"; }

debian_mirror() {
  mirror_of 'bookworm|trixie|oldstable|stable' | grep . ||
    die "this needs Debian, and this machine's apt sources name no Debian mirror"
}

# update_own_apt FOLDER [OPTION...]: fetches the indexes of the "TYPE MIRROR SUITE" lines on its input.
update_own_apt() {
  local apt=$1 type mirror suite
  mkdir -p "$apt"/{lists/partial,empty} && : >"$apt/status" || return
  while read -r type mirror suite; do
    echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$apt/sources.list"
  cat >"$apt/apt.conf" <<CONF
Dir::Etc::sourcelist "$apt/sources.list";
Dir::Etc::sourceparts "$apt/empty";
Dir::State::lists "$apt/lists";
Dir::State::status "$apt/status";
Dir::Cache "$apt";
Dir::Cache::pkgcache "pkgcache.bin";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Sandbox::User "$(id -un)";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
CONF
  own_apt "$apt" apt-get update -qq "${@:2}"
}
