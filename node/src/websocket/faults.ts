import { withCode } from '../base/errors';
import { WebSocketFault as Fault } from '../loop/protocol';

export const enum CloseCode {
  ProtocolError = 1002,
  NoStatus = 1005,
  Abnormal = 1006,
  InvalidData = 1007,
  PolicyViolation = 1008,
  TooBig = 1009,
}

/** RFC 6455, section 7.4, and the three that IANA has added. */
export const maySendCloseCode = (code: number): boolean =>
  (code >= 1000 && code <= 1003) ||
  (code >= 1007 && code <= 1014) ||
  (code >= 3000 && code <= 4999);

type Description = [closeCode: CloseCode, code: string, message: string];

const badFrame = (code: string, what: string): Description => [
  CloseCode.ProtocolError,
  `WS_ERR_${code}`,
  `Invalid WebSocket frame: ${what}`,
];

/** Where the ws package has a code for a fault, it is the same. */
const FAULTS: Record<Exclude<Fault, Fault.None>, Description> = {
  [Fault.UnassignedBits]: badFrame('UNEXPECTED_RSV_2_3', 'RSV2 or RSV3 is set'),
  [Fault.UnexpectedCompression]: badFrame(
    'UNEXPECTED_RSV_1',
    'RSV1 is set where it has no meaning',
  ),
  [Fault.UnknownOpcode]: badFrame('INVALID_OPCODE', 'its opcode is reserved'),
  [Fault.StrayContinuation]: badFrame('INVALID_OPCODE', 'it continues no message'),
  [Fault.UnfinishedMessage]: badFrame('INVALID_OPCODE', 'it starts a message inside another'),
  [Fault.FragmentedControl]: badFrame('EXPECTED_FIN', 'a control frame is fragmented'),
  [Fault.ControlLength]: badFrame(
    'INVALID_CONTROL_PAYLOAD_LENGTH',
    'a control frame cannot have that length',
  ),
  [Fault.Unmasked]: badFrame('EXPECTED_MASK', 'it is not masked'),
  [Fault.InvalidCloseCode]: badFrame('INVALID_CLOSE_CODE', 'that close code may not be sent'),
  [Fault.AbsurdLength]: [
    CloseCode.TooBig,
    'WS_ERR_UNSUPPORTED_DATA_PAYLOAD_LENGTH',
    'A WebSocket frame declares 2^53 bytes or more',
  ],
  [Fault.TooLong]: [
    CloseCode.TooBig,
    'WS_ERR_UNSUPPORTED_MESSAGE_LENGTH',
    'A WebSocket message is longer than maxPayload',
  ],
  [Fault.TooManyFragments]: [
    CloseCode.PolicyViolation,
    'WS_ERR_TOO_MANY_BUFFERED_PARTS',
    'A WebSocket message has more fragments than maxFragments',
  ],
  [Fault.InvalidUtf8]: [
    CloseCode.InvalidData,
    'WS_ERR_INVALID_UTF8',
    'Invalid WebSocket frame: its text is not UTF-8',
  ],
  [Fault.CorruptCompression]: [
    CloseCode.InvalidData,
    'Z_DATA_ERROR',
    'A compressed WebSocket message cannot be inflated',
  ],
  [Fault.PingFlood]: [
    CloseCode.Abnormal,
    'ERR_FERRINGS_WS_PING_FLOOD',
    'The peer sends pings, and has left maxPendingAutoPongs answers unread',
  ],
  [Fault.SlowSubscriber]: [
    CloseCode.Abnormal,
    'ERR_FERRINGS_WS_SLOW_SUBSCRIBER',
    'A subscriber has left more than maxSubscriberBacklog bytes unread',
  ],
};

/** `Abnormal` stands for a peer that does not read, and so cannot be told. */
export function describeFault(fault: Fault): { closeCode: CloseCode; error: Error } {
  const [closeCode, code, message] = FAULTS[fault as keyof typeof FAULTS];
  const Kind = closeCode === CloseCode.InvalidData ? Error : RangeError;
  return { closeCode, error: withCode(new Kind(message), code) };
}
