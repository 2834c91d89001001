# shellcheck shell=bash
# apt on a state of its own, so that the host's sources, lists and architectures stay as they are.

# debian_apt KIND ARGUMENT...: apt-get over Debian 12's latest point release.
# KIND is "source", or an architecture.
debian_apt() {
  local state=$CACHE/package/apt-$1 mirror
  local line="deb [arch=$1" keyring='signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
  local options=(-qq -o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/empty"
    -o "Dir::State::lists=$state/lists" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o Acquire::Languages=none -o Acquire::Retries=3 -o "APT::Sandbox::User=$(id -un)")
  if [[ $1 == source ]]; then line='deb-src ['; else options+=(-o "APT::Architecture=$1"); fi
  # An index that is an hour old may name files that the mirror has dropped.
  if [[ -z $(find "$state/updated" -mmin -60 2>/dev/null) ]]; then
    mirror=$(debian_mirror)
    mkdir -p "$state"/{lists/partial,empty}
    : >"$state/status"
    echo "$line $keyring $mirror bookworm main" >"$state/sources.list"
    apt-get "${options[@]}" --error-on=any update
    touch "$state/updated"
  fi
  apt-get "${options[@]}" "${@:2}"
}

debian_mirror() {
  mirror_of 'bookworm|trixie|oldstable|stable' | grep . ||
    die "this needs Debian, and this machine's apt sources name no Debian mirror"
}
