import { type Placement, placeSockets } from '../loop/backend-choice';
import { Endpoint } from '../loop/endpoint';
import { toSettings } from '../loop/options';
import { sendBeforeKill } from './self-kill';

let placement: Placement | undefined;
/** It outlives a shortage, for the sockets that were made before. */
let endpoint: Endpoint | undefined;

function place(): Placement {
  if (placement?.lasts) return placement;
  const settings = { ...toSettings({}), startPaused: true };
  const placed = placeSockets(settings);
  if (placed.native !== undefined && placed.native !== endpoint?.loop) {
    sendBeforeKill(placed.native);
    const earlier = endpoint;
    endpoint = new Endpoint(placed.native, settings, { onConnection() {} });
    earlier?.close();
  }
  return (placement = placed);
}

/** Whether a new outbound socket is node:net's. */
export function outboundFallsBack(): boolean {
  try {
    return place().native === undefined;
  } catch {
    return false; // Connecting tries again, and reports the error on its socket.
  }
}

/** The endpoint that this thread's outbound connections share. They start paused. */
export function outboundEndpoint(): Endpoint {
  const { fallbackReason } = place();
  if (endpoint === undefined) throw new Error(fallbackReason);
  return endpoint;
}
