import { constants, promises as fs, stat, type Stats } from 'node:fs';
import path from 'node:path';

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
export type Found = Loaded | { stats: Stats; handle: fs.FileHandle };

const isSame = (a: Stats, b: Stats): boolean =>
  a.ino === b.ino && a.dev === b.dev && a.size === b.size && a.ctimeMs === b.ctimeMs;

/** Cheaper than the one of fs.promises. */
const statOf = (file: string): Promise<Stats> =>
  new Promise((resolve, reject) =>
    stat(file, (error, stats) => (error ? reject(error) : resolve(stats))),
  );

/** A folder whose files are served. No link leads out of it. */
export class Root {
  readonly #folder: string;
  /** Oldest first. Each is checked against its file before every use. */
  readonly #kept = new Map<string, Loaded>();
  #keptBytes = 0;

  constructor(folder: string) {
    this.#folder = path.resolve(folder);
  }

  /** `name` starts with a slash, and has no `..` segment. */
  async find(name: string): Promise<Found | 'folder' | undefined> {
    const file = path.join(this.#folder, name);
    try {
      const stats = await statOf(file);
      const kept = this.#kept.get(file);
      if (kept && isSame(kept.stats, stats)) return kept;
      this.#forget(file);
      if (stats.isDirectory()) return (await this.#contains(file)) ? 'folder' : undefined;
      return stats.isFile() ? await this.#open(file) : undefined;
    } catch (error) {
      if (ABSENT.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
  }

  /** The root is resolved each time, since a deployment may point its link elsewhere. */
  async #contains(file: string): Promise<boolean> {
    const [root, real] = await Promise.all([fs.realpath(this.#folder), resolveLast(file)]);
    return path.join(real, path.sep).startsWith(path.join(root, path.sep));
  }

  async #open(file: string): Promise<Found | undefined> {
    // It may have become a FIFO since, which would hold a thread until it had a writer.
    const handle = await fs.open(file, constants.O_RDONLY | constants.O_NONBLOCK);
    let isPassedOn = false;
    try {
      // What is open is judged, and not its name, whose links may change meanwhile.
      const opened = process.platform === 'linux' ? `/proc/self/fd/${handle.fd}` : file;
      const [stats, isInside] = await Promise.all([handle.stat(), this.#contains(opened)]);
      if (!isInside || !stats.isFile()) return undefined;
      isPassedOn = stats.size > LONGEST_KEPT_BYTES;
      if (isPassedOn) return { stats, handle };
      const { buffer, bytesRead } = await handle.read(Buffer.alloc(stats.size), 0, stats.size, 0);
      return this.#keep(file, { stats, bytes: buffer.subarray(0, bytesRead) });
    } finally {
      if (!isPassedOn) handle.close().catch(() => undefined);
    }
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

/** The kernel names a descriptor's file even after it has been replaced. */
const resolveLast = (file: string): Promise<string> =>
  file.startsWith('/proc/self/fd/') ? fs.readlink(file) : fs.realpath(file);
