import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

import type { Binding } from './engine/binding';

export interface NativeTarget {
  platform: string;
  arch: string;
  libc: 'glibc' | 'musl' | 'unknown';
}

/** The addon is missing, or this system cannot load it. */
export class FerringsNativeLoadError extends Error {
  override readonly name = 'FerringsNativeLoadError';
  readonly code = 'FERRINGS_NATIVE_LOAD_FAILED';
  readonly target: NativeTarget;
  /** Always empty: the addon is part of this package. */
  readonly nativePackages: string[] = [];
  readonly loadErrors: { message: string; code?: string }[];

  constructor(cause: NodeJS.ErrnoException) {
    const target = { platform: process.platform, arch: process.arch, libc: detectLibc() };
    super(`The ferrings addon cannot load on ${target.platform}-${target.arch}: ${cause.message}`, {
      cause,
    });
    this.target = target;
    this.loadErrors = [{ message: cause.message, code: cause.code }];
  }
}

function detectLibc(): NativeTarget['libc'] {
  if (process.platform !== 'linux') return 'unknown';
  const report = process.report?.getReport() as { header?: { glibcVersionRuntime?: string } };
  return report.header?.glibcVersionRuntime === undefined ? 'musl' : 'glibc';
}

/** Where a bundler has moved this code, the installed package may still be found by name. */
function installedRoot(): string[] {
  try {
    const name = 'ferrings';
    return [dirname(require.resolve(`${name}/package.json`))];
  } catch {
    return [];
  }
}

/** The path of a built file: `ferrings.node` or the `ferrings` binary. Throws if there is none. */
export function findNativeFile(name: string): string {
  if (process.platform !== 'linux') throw new Error('io_uring exists only on Linux');
  // An ES module bundle has no __dirname.
  const roots = typeof __dirname === 'string' ? [join(__dirname, '..', '..')] : [];
  const chosen = process.env.FERRINGS_NATIVE_DIR;
  const folders = chosen
    ? [chosen]
    : [...new Set([...roots, ...installedRoot()])].map((root) => join(root, 'build'));
  const found = folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
  if (found !== undefined) return found;
  throw new Error(
    `${name} is not in ${folders.join(' or ') || 'this bundle'}. Build it with ci/quickstart, ` +
      'or set FERRINGS_NATIVE_DIR to the folder that holds it',
  );
}

let loaded: Binding | FerringsNativeLoadError | undefined;

/** Loads the addon at its first use, so that importing the package never throws. */
export function binding(): Binding {
  if (loaded === undefined) {
    try {
      const addon = { exports: {} };
      process.dlopen(addon, findNativeFile('ferrings.node'));
      loaded = addon.exports as Binding;
    } catch (error) {
      loaded = new FerringsNativeLoadError(error as Error);
    }
  }
  if (loaded instanceof FerringsNativeLoadError) throw loaded;
  return loaded;
}
