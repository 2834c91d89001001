'use strict';
// Root folders that stand for a user's host.

const fs = require('node:fs');
const path = require('node:path');

const { checkout, folder, isolated, prepared, run } = require('./release');

function copyOfDebian(architecture, root = folder(`debian-${architecture}`)) {
  run(['cp', '-a', `${prepared(architecture)}/.`, root]);
  return root;
}

/** This Node, with what it needs beyond the system's C and C++ libraries. */
function addNode(root) {
  fs.cpSync(process.execPath, path.join(root, 'opt/node/bin/node'));
  for (const [, name, file] of run(['ldd', process.execPath]).matchAll(
    /^\s*(lib\S+) => (\/\S+)/gm,
  )) {
    // conda-forge's Node brings a newer C++ library of its own.
    if (/^\/(usr\/)?lib.*\/lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so/.test(file)) continue;
    fs.cpSync(fs.realpathSync(file), path.join(root, 'opt/node/lib', name));
  }
}

function addNpm(root) {
  const script = fs.realpathSync(run(['sh', '-c', 'command -v npm']).trim());
  run(['cp', '-rL', path.resolve(script, '../..'), path.join(root, 'opt/node/npm')]);
  fs.symlinkSync('../npm/bin/npm-cli.js', path.join(root, 'opt/node/bin/npm'));
}

/** Puts the Node tests into an unpacked package, where they then run on its binaries. */
function addTests(unpacked) {
  fs.cpSync(path.join(checkout, 'node/test'), path.join(unpacked, 'node/test'), {
    recursive: true,
  });
}

/** The command, run in that root's /app. Its mounts and its network end with it. */
function inside(root, ...command) {
  const enter = `
    root=$1; shift
    mkdir -p "$root/proc" "$root/sys" "$root/dev" "$root/tmp" "$root/app"
    mount -t proc proc "$root/proc"
    mount -t sysfs -o ro sysfs "$root/sys"
    mount -t tmpfs dev "$root/dev"
    for name in null urandom; do touch "$root/dev/$name"; mount --bind /dev/$name "$root/dev/$name"; done
    exec env -i HOME=/tmp LD_LIBRARY_PATH=/opt/node/lib PATH=/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin \\
      "$(command -v unshare)" --root="$root" --wd=/app "$@"`;
  return [...isolated, 'unshare', '--mount', 'sh', '-ec', enter, 'sh', root, ...command];
}

module.exports = { addNode, addNpm, addTests, copyOfDebian, inside };
