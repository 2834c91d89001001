import { withCode } from '../base/errors';
import type { Settings } from './options';
import type { Loop } from './loop';

/** How long a close, and again a start, waits for replies to leave so that the queue can be freed. */
const PATIENCE_MS = 400;

/** The loop of this thread that last asked for each queue. */
const holders = new Map<string, WeakRef<Loop>>();

/**
 * Only closing its ring frees a ZCRX queue, and a start waits for that without turning the event
 * loop. So a loop that would have ended in a moment is ended now. Returns whether it has ended.
 */
export function freeZcrxQueue(loop: Loop): boolean {
  if (!loop.running) return true;
  const serves =
    [...loop.endpoints.values()].some((endpoint) => !endpoint.finishing) ||
    loop.channels.some((channel) => channel?.closing === false);
  if (serves) return false;
  for (const deadline = performance.now() + PATIENCE_MS; loop.turnBlocking() !== 0;) {
    if (performance.now() > deadline) return false;
  }
  loop.endThread();
  return true;
}

/** A queue that an earlier loop of this thread still needs is reported without the start's wait. */
export function claimZcrxQueue(loop: Loop, settings: Settings): void {
  if (!settings.useZeroCopyReceive || settings.zcrxDeviceless) return;
  const which = settings.zcrxRxQueue === null ? 'the queue' : `queue ${settings.zcrxRxQueue}`;
  const queue = `${which} of ${settings.zcrxInterfaceName || 'the NIC'}`;
  const earlier = holders.get(queue)?.deref();
  if (earlier !== undefined && !freeZcrxQueue(earlier)) {
    const message =
      `zero-copy receive: ${queue} is held by an earlier server of this process; fix: close ` +
      'it and wait for its connections to close, or set up another queue [zcrx.queue-owner]';
    throw withCode(new Error(message), 'ERR_FERRINGS_ZCRX_BLOCKED');
  }
  holders.set(queue, new WeakRef(loop));
}
