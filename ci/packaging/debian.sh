# shellcheck shell=bash
# shellcheck source=ci/lib/apt.sh
source ci/lib/apt.sh

# debian_apt KIND ARGUMENT...: apt-get over Debian 12's latest point release.
# KIND is "source", or an architecture.
debian_apt() {
  local state=$CACHE/package/apt-$1 type=deb options=() mirror
  if [[ $1 == source ]]; then
    type=deb-src
  else
    options=(-o "APT::Architecture=$1" -o "APT::Architectures=$1")
  fi
  # An index that is an hour old may name files that the mirror has dropped.
  if [[ ! -f $state/apt.conf || -z $(find "$state/updated" -mmin -60 2>/dev/null) ]]; then
    mirror=$(debian_mirror)
    update_own_apt "$state" "${options[@]}" --error-on=any <<<"$type $mirror bookworm"
    touch "$state/updated"
  fi
  own_apt "$state" apt-get -qq "${options[@]}" "${@:2}"
}
