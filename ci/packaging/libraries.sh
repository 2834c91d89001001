# shellcheck shell=bash
# shellcheck disable=SC2154 # The toolchain sets $triple and $kernel_headers.
# Builds the libraries of a prebuilt target from Debian 12's source packages. So they are the
# versions that the tests run with, but need no newer C library than the toolchain's.
# libnl and libelf are LGPL, and stay shared so that a user can replace them.

# In the order that they are built. Each has a function build_NAME, which runs in its sources.
source_packages=(zlib liburing fmtlib libnl3 elfutils libbpf libsodium
  bzip2 xz-utils libzstd libarchive expat)
# Of OpenSSL, nghttp2 and libuv, the addon calls the running Node's.
header_packages=(libcli11-dev libnghttp2-dev libssl-dev libutfcpp-dev libuv1-dev
  nlohmann-json3-dev)

run_configure() {
  ./configure --host="$triple" --prefix="$libraries" --disable-dependency-tracking "$@"
}

build_zlib() {
  ./configure --static --prefix="$libraries"
  make libz.a
  make install
}

build_liburing() {
  ./configure --cc="$CC" --cxx="$CXX" --prefix="$libraries"
  make -C src liburing.a
  cp src/liburing.a "$libraries/lib"
  cp -r src/include/* "$libraries/include"
}

build_fmtlib() {
  cmake -S . -B build -G Ninja -DCMAKE_INSTALL_PREFIX="$libraries" -DCMAKE_INSTALL_LIBDIR=lib \
    -DCMAKE_SYSTEM_NAME=Linux -DFMT_TEST=OFF -DFMT_DOC=OFF -DFMT_OS=OFF
  cmake --build build --target install
}

build_libnl3() {
  run_configure --disable-static --disable-cli --disable-debug
  make lib/libnl-3.la
  cp lib/.libs/libnl-3.so.200 "$libraries/lib"
  ln -sf libnl-3.so.200 "$libraries/lib/libnl-3.so"
  mkdir -p "$libraries/include/libnl3"
  cp -r include/netlink "$libraries/include/libnl3"
  cp libnl-3.0.pc "$libraries/lib/pkgconfig"
}

build_elfutils() {
  run_configure --disable-{nls,debuginfod,libdebuginfod} --without-{bzlib,lzma,zstd}
  make -C lib libeu.a
  make -C libelf libelf.so
  cp libelf/libelf.so "$libraries/lib/libelf.so.1"
  ln -sf libelf.so.1 "$libraries/lib/libelf.so"
  cp libelf/{libelf,gelf}.h "$libraries/include"
  cp config/libelf.pc "$libraries/lib/pkgconfig"
}

build_libbpf() {
  make -C src install BUILD_STATIC_ONLY=1 PREFIX="$libraries" LIBDIR="$libraries/lib" \
    EXTRA_CFLAGS=-Wno-error
}

build_libsodium() {
  autoreconf --install
  # Only the peer's handshake uses it, so the portable code is fast enough.
  run_configure --disable-shared --enable-minimal --disable-asm --disable-pie
  make -C src install
}

build_bzip2() {
  make libbz2.a CC="$CC" AR="$AR" RANLIB="$RANLIB" CFLAGS="$CFLAGS"
  cp libbz2.a "$libraries/lib"
  cp bzlib.h "$libraries/include"
}

build_xz-utils() {
  run_configure --disable-{shared,nls,threads}
  make -C src/liblzma install
}

build_libzstd() {
  make -C lib libzstd.a ZSTD_LIB_{COMPRESSION,DICTBUILDER,DEPRECATED}=0 ZSTD_LEGACY_SUPPORT=0
  cp lib/libzstd.a "$libraries/lib"
  cp lib/zstd{,_errors}.h "$libraries/include"
}

build_libarchive() {
  # Debian's patches touch the files that the configure script is made from.
  autoreconf --install --force
  run_configure --disable-{shared,acl,xattr,bsdtar,bsdcat,bsdcpio} \
    --without-{libb2,iconv,lz4,openssl,xml2,expat}
  make install-libLTLIBRARIES install-includeHEADERS install-pkgconfigDATA
}

build_expat() {
  cd expat || return
  ./buildconf.sh --force
  run_configure --disable-shared --without-{docbook,examples,tests,xmlwf}
  make -C lib install
}

copy_headers() {
  cp -rLp "${kernel_headers[@]}" /usr/include/{CLI,nghttp2,nlohmann,openssl,utf8cpp,uv,uv.h} \
    "$libraries/include"
  # This machine's, and the same on every 64-bit Linux.
  cp -p "/usr/include/$(c++ -print-multiarch)"/openssl/*.h "$libraries/include/openssl"
  mkdir -p "$libraries/share/cmake"
  cp -rp /usr/share/cmake/nlohmann_json "$libraries/share/cmake"
  local package
  for package in "${header_packages[@]}"; do
    cp "/usr/share/doc/$package/copyright" \
      "$libraries/licences/$package-$(dpkg-query -W -f '${source:Upstream-Version}' "$package").txt"
  done
}

# build_library PACKAGE: also keeps its licences, and its sources as they were downloaded.
build_library() {
  local downloads=$libraries/sources/$1 work=$libraries/work/$1 version
  rm -rf "$downloads" "$work"
  mkdir -p "$downloads" "$libraries/work"
  (cd "$downloads" && debian_apt source source --download-only --only-source "$1")
  dpkg-source --no-copy --extract "$downloads"/*.dsc "$work"
  cd "$work" || return
  version=$(dpkg-parsechangelog --show-field Version)
  shopt -s nullglob
  tail -v -n +1 debian/copyright COPYING* LICENSE* >"$libraries/licences/$1-${version#*:}.txt"
  "build_$1"
}

# use_libraries TARGET: sets $libraries to a prefix that holds them all. Call use_toolchain first.
use_libraries() {
  local recipe package status
  recipe=$(cat ci/packaging/{libraries,toolchains}.sh | sha256sum | cut -c 1-12)
  libraries=$CACHE/package/libraries-$1-$recipe
  export PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig
  mkdir -p "$libraries"/{include,lib/pkgconfig,licences}
  copy_headers
  for package in "${source_packages[@]}"; do
    [[ ! -f $libraries/$package.built ]] || continue
    say "Building $package for $1"
    # Not in a condition, where the shell would carry on after a failed step.
    set +e
    (
      set -e
      export CFLAGS="-O2 -fPIC -fstack-protector-strong -ffunction-sections -fdata-sections"
      CFLAGS+=" -ffile-prefix-map=$libraries=. -isystem $libraries/include"
      export CXXFLAGS=$CFLAGS LDFLAGS="-L$libraries/lib -Wl,-z,relro,-z,now,--exclude-libs,libz.a"
      export MAKEFLAGS=-j${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
      build_library "$package"
    ) >"$libraries/$package.log" 2>&1
    status=$?
    set -e
    ((status == 0)) || die "$package does not build:"$'\n'"$(tail -n 40 "$libraries/$package.log")"
    touch "$libraries/$package.built"
  done
  rm -rf "$libraries/work"
}
