# shellcheck shell=bash
# The compilers of the prebuilt targets, from conda-forge, with the C library that Node itself needs.

GLIBC_FLOOR=2.28

# use_toolchain TARGET: exports CC and its kin, and sets the variables below.
#   toolchain       where it is installed
#   triple          the host's name for configure scripts
#   sysroot         the C library
#   debian_architecture
#   kernel_headers  Debian 12's, since those of the sysroot are older than io_uring
# shellcheck disable=SC2034 # The scripts that source this use them.
use_toolchain() {
  local platform gcc
  case $1 in
    linux-x64-glibc)
      debian_architecture=amd64 platform=linux-64 gcc=12.4 triple=x86_64-conda-linux-gnu
      kernel_headers=(/usr/include/{linux,asm-generic,x86_64-linux-gnu/asm})
      ;;
    linux-arm64-glibc)
      debian_architecture=arm64 platform=linux-aarch64 gcc=14.3 triple=aarch64-conda-linux-gnu
      kernel_headers=(/usr/aarch64-linux-gnu/include/{linux,asm-generic,asm})
      install_packages package-arm64
      ;;
    *) die "'$1' is no target: there are linux-x64-glibc and linux-arm64-glibc" ;;
  esac
  [[ $(uname -m) == x86_64 ]] || die "the compilers of the prebuilt targets run on x86-64"
  toolchain=$CACHE/package/gcc-$gcc-$platform-glibc-$GLIBC_FLOOR
  sysroot=$toolchain/$triple/sysroot
  conda_install "$toolchain" "gxx_impl_$platform=$gcc" "sysroot_$platform=$GLIBC_FLOOR"
  # As installed, the compiler writes its own folder into each binary's library path.
  find "$toolchain/lib/gcc" -name '*specs' -exec sed -i "s|-rpath $toolchain/lib||g" {} +
  local tools=$toolchain/bin/$triple
  export CC=$tools-gcc CXX=$tools-g++ AR=$tools-ar RANLIB=$tools-ranlib STRIP=$tools-strip
}
