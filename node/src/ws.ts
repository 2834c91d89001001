// The server side of the ws package, with native framing, and with topics.

import type * as events from './websocket/event-target';
import { WebSocket } from './websocket/websocket';

export { WebSocket };
export type { SendOptions } from './websocket/websocket';
export { WebSocketServer, WebSocketServer as Server } from './websocket/server';
export type { PublishOptions, ServerOptions } from './websocket/server';
export type { PerMessageDeflateOptions } from './websocket/options';
export type { RawData } from './websocket/payload';
export { createWebSocketStream } from './websocket/stream';
export * as default from './ws';

export type MessageEvent = events.MessageEvent<WebSocket>;
export type CloseEvent = events.CloseEvent<WebSocket>;
export type ErrorEvent = events.ErrorEvent<WebSocket>;

// Programs read these from the module, which in ws is the class.
export const CONNECTING = WebSocket.CONNECTING;
export const OPEN = WebSocket.OPEN;
export const CLOSING = WebSocket.CLOSING;
export const CLOSED = WebSocket.CLOSED;
