'use strict';
// What a build from source needs, and which of it this system lacks.

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');

const INSTALL_COMMANDS = { debian: 'apt-get install', alpine: 'apk add', fedora: 'dnf install' };

function hasProgram(...names) {
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  return names.some((name) => folders.some((folder) => fs.existsSync(path.resolve(folder, name))));
}

const hasHeader = (name) =>
  ['/usr/include', '/usr/local/include'].some((folder) => fs.existsSync(path.join(folder, name)));

function hasCompiler() {
  const input = `#include <version>
    #if !defined(__cpp_lib_expected) || !defined(__cpp_lib_move_only_function)
    #error
    #endif`;
  const command = `${process.env.CXX || 'c++'} -std=c++2b -x c++ -E -`;
  return spawnSync(command, { input, shell: true }).status === 0;
}

function hasCMake() {
  const { stdout } = spawnSync('cmake', ['--version'], { encoding: 'utf8' });
  const [, major, minor] = /(\d+)\.(\d+)/.exec(stdout ?? '') ?? [];
  return major * 1000 + Number(minor) >= 3025;
}

const header = (name) => [name, () => hasHeader(name)];
const program = (...names) => [names[0], () => hasProgram(...names)];

// What is needed, how to tell that it is there, and its package on Debian, Alpine and Fedora.
const NEEDS = [
  ['a C++23 compiler (g++ 12 or later)', hasCompiler, 'g++', 'g++', 'gcc-c++'],
  ['CMake 3.25 or later', hasCMake, 'cmake', 'cmake', 'cmake'],
  [...program('make', 'ninja'), 'make', 'make', 'make'],
  [...program('pkg-config', 'pkgconf'), 'pkg-config', 'pkgconf', 'pkgconf-pkg-config'],
  [...program('clang', 'clang-19', 'clang-14'), 'clang', 'clang', 'clang'],
  [...header('linux/bpf.h'), 'linux-libc-dev', 'linux-headers', 'kernel-headers'],
  [...header('archive.h'), 'libarchive-dev', 'libarchive-dev', 'libarchive-devel'],
  [...header('bpf/libbpf.h'), 'libbpf-dev', 'libbpf-dev', 'libbpf-devel'],
  [...header('CLI/App.hpp'), 'libcli11-dev', 'cli11-dev', 'cli11-devel'],
  [...header('libelf.h'), 'libelf-dev', 'elfutils-dev', 'elfutils-libelf-devel'],
  [...header('expat.h'), 'libexpat1-dev', 'expat-dev', 'expat-devel'],
  [...header('fmt/core.h'), 'libfmt-dev', 'fmt-dev', 'fmt-devel'],
  [...header('libnl3/netlink/netlink.h'), 'libnl-3-dev', 'libnl3-dev', 'libnl3-devel'],
  [...header('nghttp2/nghttp2.h'), 'libnghttp2-dev', 'nghttp2-dev', 'libnghttp2-devel'],
  [...header('openssl/ssl.h'), 'libssl-dev', 'openssl-dev', 'openssl-devel'],
  [...header('sodium.h'), 'libsodium-dev', 'libsodium-dev', 'libsodium-devel'],
  [...header('liburing.h'), 'liburing-dev', 'liburing-dev', 'liburing-devel'],
  [...header('utf8cpp/utf8.h'), 'libutfcpp-dev', 'utfcpp', 'utf8cpp-devel'],
  [...header('uv.h'), 'libuv1-dev', 'libuv-dev', 'libuv-devel'],
  [...header('nlohmann/json.hpp'), 'nlohmann-json3-dev', 'nlohmann-json', 'json-devel'],
  [...header('zlib.h'), 'zlib1g-dev', 'zlib-dev', 'zlib-devel'],
].map(([what, isThere, debian, alpine, fedora]) => ({ what, isThere, debian, alpine, fedora }));

/** The distribution whose package names apply here, if it is one that we know. */
function family() {
  const release = fs.existsSync('/etc/os-release')
    ? fs.readFileSync('/etc/os-release', 'utf8')
    : '';
  const says = (name) => new RegExp(`^ID(_LIKE)?=.*\\b${name}\\b`, 'm').test(release);
  return Object.keys(INSTALL_COMMANDS).find(says);
}

/** A message that names each missing package, or undefined if none is missing. */
function describeMissing() {
  const missing = NEEDS.filter((need) => !need.isThere());
  if (missing.length === 0) return undefined;
  const known = family();
  const names = missing.map((need) => need[known ?? 'debian']);
  return [
    `building from source needs ${missing.map((need) => need.what).join(', ')}.`,
    known ? 'Install them with:' : "Install this system's equivalents of Debian's packages:",
    `  ${INSTALL_COMMANDS[known ?? 'debian']} ${names.join(' ')}`,
    "Or install a release's tarball, which needs none of them.",
  ].join('\n');
}

module.exports = { describeMissing, hasProgram };
