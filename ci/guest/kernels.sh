# shellcheck shell=bash
# Sourced by ci/lab: fetches Debian's kernels into a cache, and builds the software NIC for them.
# shellcheck source=ci/lib/apt.sh
source ci/lib/apt.sh

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ferrings/lab
# In the order that they load. A kernel has only some of them as modules.
guest_modules=(virtio_ring virtio virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci
  netfs fscache 9pnet 9pnet_virtio 9p veth)
# The same for those that a test loads if it needs them.
stacking_modules=(tls bonding llc stp garp mrp 8021q bridge)

lab_apt() { own_apt "$cache/apt" "$@"; }

update_indexes() {
  [[ -z ${indexes_updated:-} ]] || return 0
  local mirror security
  mirror=$(debian_mirror) || return
  security=$(mirror_of '[a-z]+-security')
  {
    printf 'deb %s %s\n' "$mirror" bookworm "$mirror" trixie "$mirror" trixie-backports
    [[ -z $security ]] || echo "deb $security bookworm-security"
  } | update_own_apt "$cache/apt" && indexes_updated=true
}

# newest_package REGEX
newest_package() {
  lab_apt apt-cache pkgnames linux- | grep -E "^$1\$" | sort -V | tail -n 1 | grep . || {
    echo "the mirror has no package like $1" >&2
    return 1
  }
}

# unpack_boot_files DEB: the image and the modules above, if it has them, into ./boot.
unpack_boot_files() {
  local file name
  mkdir -p unpacked boot || return
  dpkg-deb --fsys-tarfile "$1" | tar -x -C unpacked || return
  for name in "${guest_modules[@]}" "${stacking_modules[@]}"; do
    file=$(find unpacked -name "$name.ko" -o -name "$name.ko.xz")
    [[ -z $file ]] || xz -dcf "$file" >"boot/$name.ko" || return
  done
  find unpacked -type f -name 'vmlinuz*' -exec cp {} boot/vmlinuz \;
  rm -rf unpacked
}

download_single_package() {
  local image
  image=$(newest_package "linux-image-${1/./\\.}\.[0-9]+(-[0-9]+|\+deb12)-amd64") &&
    lab_apt apt-get download -qq "$image" && unpack_boot_files "$image"_*.deb
}

# From Debian 13's backports, where the kernel comes in parts. The headers are for zcnic.
download_backport() {
  local image release package
  image=$(newest_package "linux-binary-unsigned-${1/./\\.}(\.[0-9]+)?\+deb13-amd64") || return
  release=${image#linux-binary-unsigned-} release=${release%-amd64}
  lab_apt apt-get download -qq "$image" "linux-modules-$release-amd64" libc6/trixie \
    "linux-headers-$release-"{amd64,common} "linux-kbuild-$release" || return
  unpack_boot_files "$image"_*.deb && unpack_boot_files linux-modules-*.deb || return
  for package in linux-headers-*.deb linux-kbuild-*.deb; do
    dpkg-deb -x "$package" sdk || return
  done
  dpkg-deb -x libc6_*.deb libc
}

# fetch_kernel SERIES: leaves the files in $cache/SERIES, or says why it cannot.
fetch_kernel() {
  local folder=$cache/$1 wanted="${guest_modules[*]} ${stacking_modules[*]}"
  [[ $(cat "$folder/modules" 2>/dev/null) != "$wanted" ]] || return 0
  say "Downloading Linux $1"
  update_indexes || return
  rm -rf "$folder" "$folder.partial" && mkdir -p "$folder.partial" || return
  (
    cd "$folder.partial" || exit
    if [[ $1 == 6.* ]]; then download_single_package "$1"; else download_backport "$1"; fi &&
      rm ./*.deb && echo "$wanted" >modules
  ) && mv "$folder.partial" "$folder"
}

# Two of the kernel's build tools need Debian 13's C library, so they are started through it.
wrap_build_tools() {
  local tool libraries=$1/libc/usr/lib/x86_64-linux-gnu
  for tool in "$1"/sdk/usr/lib/linux-kbuild-*/{scripts/mod/modpost.real-lsb-64,tools/objtool/objtool.real-x86}; do
    [[ -f $tool.bin ]] || mv "$tool" "$tool.bin" || return
    printf '#!/bin/bash\nexec %q --library-path %q %q "$@"\n' \
      "$libraries/ld-linux-x86-64.so.2" "$libraries" "$tool.bin" >"$tool" && chmod +x "$tool"
  done
}

# build_zcnic SERIES DESTINATION
build_zcnic() {
  local folder=$cache/$1 module headers
  module=$folder/zcnic-$(cat ci/guest/zcnic/* | sha256sum | cut -c 1-16)
  if [[ ! -f $module/zcnic.ko ]]; then
    say "Building the software NIC for Linux $1"
    headers=$(echo "$folder"/sdk/usr/src/linux-headers-*-common)
    mkdir -p "$module" && cp ci/guest/zcnic/* "$module" || return
    wrap_build_tools "$folder" || return
    # gcc 12 lacks the flag behind the first setting; the second would need pahole.
    make -C "$headers" O="${headers%-common}-amd64" M="$module" CC=gcc \
      CONFIG_CC_HAS_MIN_FUNCTION_ALIGNMENT= CONFIG_DEBUG_INFO_BTF_MODULES= modules \
      >"$module/make.log" 2>&1 || {
      cat "$module/make.log"
      return 1
    }
  fi
  cp "$module/zcnic.ko" "$2"
}
