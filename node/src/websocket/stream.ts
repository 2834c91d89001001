import { Duplex, type DuplexOptions } from 'node:stream';

import type { WebSocket } from './websocket';

/** Each write is a message, and each message a chunk. Ending the stream closes the WebSocket. */
export function createWebSocketStream(webSocket: WebSocket, options?: DuplexOptions): Duplex {
  const isClosed = (): boolean => webSocket.readyState === webSocket.CLOSED;
  let isFailing = false; // It is then telling its peer why, which must not be cut short.

  const stream = new Duplex({
    ...options,
    objectMode: false,
    writableObjectMode: false,
    autoDestroy: true,
    read() {
      if (webSocket.isPaused) webSocket.resume();
    },
    write(chunk: Buffer | string, _encoding, callback) {
      webSocket.send(chunk, callback);
    },
    final(callback) {
      const socket = webSocket._socket;
      if (isClosed() || socket?.writableFinished) return callback();
      const done = (): void => {
        socket?.off('finish', done);
        webSocket.off('close', done);
        callback();
      };
      socket?.once('finish', done);
      webSocket.once('close', done).close();
    },
    destroy(error, callback) {
      if (isClosed()) return callback(error);
      webSocket.once('close', () => callback(error));
      if (!isFailing) webSocket.terminate();
    },
  });

  webSocket.on('message', (data, isBinary) => {
    const chunk = !isBinary && stream.readableObjectMode ? (data as Buffer).toString() : data;
    if (!stream.push(chunk) && !stream.destroyed) webSocket.pause();
  });
  webSocket.once('error', (error) => {
    isFailing = true;
    stream.destroy(error);
  });
  webSocket.once('close', () => stream.destroyed || stream.push(null));
  return stream;
}
