import { Endpoint } from '../engine/endpoint';
import { engineOrReason } from '../fallback';
import { toSettings } from '../options';

let endpoint: Endpoint | undefined;
let fallenBack = false;

function open(): void {
  if (endpoint !== undefined || fallenBack) return;
  const settings = { ...toSettings({}), startPaused: true };
  const engine = engineOrReason(settings);
  if (typeof engine === 'string') fallenBack = true;
  else endpoint = new Endpoint(engine, settings, { onConnection() {} });
}

/** Whether this thread's outbound sockets are node:net's. It is decided once. */
export function outboundFallsBack(): boolean {
  try {
    open();
  } catch {
    // Connecting tries again, and reports the error on its socket.
  }
  return fallenBack;
}

/** The endpoint that this thread's outbound connections share. They start paused. */
export function outboundEndpoint(): Endpoint {
  open();
  if (endpoint === undefined) throw new Error('io_uring is not available');
  return endpoint;
}
