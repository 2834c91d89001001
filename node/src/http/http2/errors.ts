import { withCode } from '../../base/errors';
import { Http2Abort } from '../../loop/protocol';
import { LONGEST_FIELDS } from './wire';

const BAD_RESPONSE = 'ERR_FERRINGS_HTTP2_INVALID_RESPONSE';

const ABORTS: Record<Http2Abort, [code: string, message: string] | undefined> = {
  [Http2Abort.Cancelled]: undefined,
  [Http2Abort.BodyTooLarge]: ['ERR_FERRINGS_BODY_TOO_LARGE', 'The body is too large'],
  [Http2Abort.BadTrailers]: [
    'ERR_FERRINGS_HTTP2_INVALID_TRAILERS',
    "The request's trailers are too large, or would change its framing or routing",
  ],
  [Http2Abort.Timeout]: ['ERR_HTTP_REQUEST_TIMEOUT', 'The request did not arrive in time'],
  [Http2Abort.BadResponse]: [BAD_RESPONSE, 'HTTP/2 cannot carry this status or these fields'],
  [Http2Abort.WrongLength]: [
    'ERR_HTTP_CONTENT_LENGTH_MISMATCH',
    "The response's body does not match its Content-Length",
  ],
  [Http2Abort.Stalled]: [
    'ERR_FERRINGS_HTTP2_STALLED',
    'The client has stopped taking the response',
  ],
};

/** Undefined if the client has just left. */
export function abortReason(cause: Http2Abort): Error | undefined {
  const known = ABORTS[cause];
  return known && withCode(new Error(known[1]), known[0]);
}

export const fieldsTooLong = (): Error =>
  withCode(new Error(`A response's head or trailers exceed ${LONGEST_FIELDS} bytes`), BAD_RESPONSE);

export const rawWrite = (): Error =>
  withCode(
    new Error("An HTTP/2 request's socket cannot be written to. Write to the response"),
    'ERR_HTTP2_NO_SOCKET_MANIPULATION',
  );

/** `errorCode` is that of the GOAWAY frame. */
export const sessionError = (reason: string, errorCode: number): Error =>
  Object.assign(withCode(new Error(reason), 'ERR_FERRINGS_HTTP2_SESSION'), { errorCode });
