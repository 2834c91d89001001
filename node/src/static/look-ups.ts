// Questions about names. They go to node:fs: the ring too would hand each to a worker thread.

import { lstat, readlinkSync, realpath, stat, type Stats } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { promisify } from 'node:util';

type LookUp<T> = (file: string, done: (error: Error | null, answer: T) => void) => void;

/**
 * Those who ask about one name in one turn share a trip to the thread pool. It starts after the
 * last of them has asked, so no answer is older than its question.
 */
function shared<T>(lookUp: LookUp<T>): (file: string) => Promise<T> {
  // Cheaper than fs.promises.
  const ask = promisify(lookUp);
  const due = new Map<string, Promise<T>>();
  return (file) => {
    let answer = due.get(file);
    if (answer !== undefined) return answer;
    answer = nextTurn().then(() => {
      due.delete(file);
      return ask(file);
    });
    due.set(file, answer);
    return answer;
  };
}

export const entryOf = shared<Stats>(lstat);
export const statsOf = shared<Stats>(stat);
export const resolved = shared<string>(realpath.native);

/** Where an open file really is. Undefined if that can no longer be told. */
export async function placeOfOpen(
  fd: number,
  stats: Stats,
  file: string,
): Promise<string | undefined> {
  if (process.platform !== 'linux') {
    const place = await resolved(file);
    const { dev, ino } = await entryOf(place);
    return dev === stats.dev && ino === stats.ino ? place : undefined;
  }
  try {
    // The kernel answers from memory, even after the file has been replaced.
    return readlinkSync(`/proc/self/fd/${fd}`);
  } catch (cause) {
    throw new Error('serveStatic cannot read /proc/self/fd, where it sees what it has opened', {
      cause,
    });
  }
}
