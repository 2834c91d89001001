import type { Stats } from 'node:fs';
import path from 'node:path';

import { type FileHandle, openWithoutWaiting } from '../fs/handle';
import { type OpenFile, readAt } from '../net/file-range';
import { entryOf, placeOfOpen, resolved, statsOf } from './look-ups';
import { SharedFile } from './shared-file';

/** A file of up to this size is sent from memory. */
const LONGEST_KEPT_BYTES = 64 * 1024;
const MOST_KEPT_BYTES = 16 * 1024 * 1024;
/** Roughly what keeping a file costs beside its bytes. */
const OVERHEAD_BYTES = 1024;
/** Within a tick of the file system's clock, a file can change and keep its times. */
const SETTLED_MS = 2000;

/** These say that there is no such file for us. Any other error is the server's. */
const ABSENT = new Set(['ENOENT', 'ENOTDIR', 'ENAMETOOLONG', 'ELOOP', 'EACCES']);

interface Loaded {
  stats: Stats;
  bytes: Buffer;
}

/** A regular file: its bytes, or a handle that is the caller's to close. */
export type Found = Loaded | { stats: Stats; handle: OpenFile };

const isSame = (a: Stats, b: Stats): boolean =>
  a.ino === b.ino && a.dev === b.dev && a.size === b.size && a.ctimeMs === b.ctimeMs;

const isWithin = (root: string, file: string): boolean =>
  path.join(file, path.sep).startsWith(path.join(root, path.sep));

/** A folder whose files are served. No link leads out of it. */
export class Root {
  readonly folder: string;
  /** Oldest first. Each is checked against its file before every use. */
  readonly #kept = new Map<string, Loaded>();
  #keptBytes = 0;
  /** The larger files that are being sent. They are checked in the same way. */
  readonly #sending = new Map<string, SharedFile>();

  constructor(folder: string) {
    this.folder = path.resolve(folder);
  }

  /** `name` starts with a slash, and has no `..` segment. */
  async find(name: string): Promise<Found | 'folder' | undefined> {
    const file = path.join(this.folder, name);
    try {
      const entry = await entryOf(file);
      const isLink = entry.isSymbolicLink();
      const stats = isLink ? await statsOf(file) : entry;
      const known = this.#known(file);
      // Its folder may have moved out and left a link, which changes nothing about the file.
      const holds =
        known !== undefined &&
        isSame(known.stats, stats) &&
        (await this.#contains(isLink ? file : path.dirname(file)));
      // Its last user may have closed it meanwhile.
      if (holds && known === this.#known(file)) {
        return 'bytes' in known ? known : { stats, handle: known.borrow() };
      }
      this.#forget(file);
      if (stats.isDirectory()) return (await this.#contains(file)) ? 'folder' : undefined;
      return stats.isFile() ? await this.#open(name) : undefined;
    } catch (error) {
      this.#forget(file);
      if (ABSENT.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
  }

  #known(file: string): Loaded | SharedFile | undefined {
    return this.#kept.get(file) ?? this.#sending.get(file);
  }

  /** The root is resolved each time, since a deployment may point its link elsewhere. */
  async #contains(file: string): Promise<boolean> {
    if (file === this.folder) return true;
    return isWithin(...(await Promise.all([resolved(this.folder), resolved(file)])));
  }

  async #open(name: string): Promise<Found | undefined> {
    // First, so that a deployment cannot come between the open and the check.
    const root = await resolved(this.folder);
    const file = path.join(root, name);
    const handle = await openWithoutWaiting(file);
    let isPassedOn = false;
    try {
      const stats = await handle.stat();
      // What is open is judged, and not its name, whose links may change meanwhile.
      const place = await placeOfOpen(handle.fd, stats, file);
      if (place === undefined || !isWithin(root, place) || !stats.isFile()) return undefined;
      isPassedOn = stats.size > LONGEST_KEPT_BYTES;
      const key = path.join(this.folder, name);
      if (isPassedOn) return { stats, handle: this.#share(key, stats, handle) };
      const bytes = await readAt(handle, 0, stats.size);
      return this.#keep(key, { stats, bytes });
    } finally {
      if (!isPassedOn) handle.close().catch(() => undefined);
    }
  }

  #share(file: string, stats: Stats, handle: FileHandle): OpenFile {
    const shared = new SharedFile(stats, handle, () => {
      if (this.#sending.get(file) === shared) this.#sending.delete(file);
    });
    this.#sending.set(file, shared);
    return shared.borrow();
  }

  #keep(file: string, loaded: Loaded): Loaded {
    if (Date.now() - loaded.stats.ctimeMs < SETTLED_MS) return loaded;
    this.#forget(file);
    this.#kept.set(file, loaded);
    this.#keptBytes += costOf(file, loaded);
    for (const oldest of this.#kept.keys()) {
      if (this.#keptBytes <= MOST_KEPT_BYTES) break;
      this.#forget(oldest);
    }
    return loaded;
  }

  #forget(file: string): void {
    const kept = this.#kept.get(file);
    if (kept && this.#kept.delete(file)) this.#keptBytes -= costOf(file, kept);
  }
}

const costOf = (file: string, { stats }: Loaded): number =>
  OVERHEAD_BYTES + file.length + stats.size;
