import type { EventEmitter } from 'node:events';

type Listener = Parameters<EventEmitter['on']>[1];

/** Puts `ours` where `theirs` stands, so that the program's listeners keep their order around it. */
export function replaceListener(
  emitter: EventEmitter,
  event: string,
  theirs: Listener,
  ours: Listener,
): void {
  const listeners = emitter.rawListeners(event) as Listener[];
  emitter.removeAllListeners(event);
  for (const each of listeners) emitter.on(event, each === theirs ? ours : each);
}
