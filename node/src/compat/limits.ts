/** After the peer's FIN, data that has had no reply gets this long for one, and for each further piece. */
export const REPLY_GRACE_MS = 500;
/** A send is refused while this much waits for one connection, whatever `sendQueueCapacity` is. */
export const MOST_WAITING_BYTES = 64 * 1024 * 1024;
export const LARGEST_ID = 0xffff_ffff;

/** Ids count from 1 and wrap round, passing over those still in use. */
export function nextFreeId(last: number, inUse: ReadonlyMap<number, unknown>): number {
  let id = last;
  do id = (id % LARGEST_ID) + 1;
  while (inUse.has(id));
  return id;
}
