// Short writes can wait a moment, for each other or for the I/O thread. Node's have left when write()
// returns, and a program may count on that and kill itself, as exit hooks do to pass a signal on.

import { isMainThread } from 'node:worker_threads';

import { Channel } from '../loop/channel';
import type { Loop } from '../loop/loop';

const loops = new Set<Loop>();

function sendWritten(): void {
  for (const loop of loops) {
    if (!loop.running || !loop.sendsLater) continue;
    for (const channel of loop.channels) {
      if (channel instanceof Channel) loop.native.send(channel.index);
    }
  }
}

function wrapKills(): void {
  // process.kill() looks this up at each call, so it makes no difference who holds a reference to that.
  const own = process as unknown as { _kill: (pid: number, signal: number) => number };
  const { _kill: kill } = own;
  own._kill = (pid, signal) => {
    if (signal !== 0 && (pid <= 0 || Number(pid) === process.pid)) sendWritten();
    return kill.call(process, pid, signal);
  };
  if (!isMainThread) return;
  const abort = process.abort.bind(process);
  process.abort = () => (sendWritten(), abort());
}

/** Has process.kill() and process.abort() first send what was written on `loop`. */
export function sendBeforeKill(loop: Loop): void {
  if (loops.size === 0) wrapKills();
  for (const earlier of loops) if (!earlier.running) loops.delete(earlier);
  loops.add(loop);
}
