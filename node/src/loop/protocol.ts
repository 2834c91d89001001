// Generated from node/protocol/table.js, which explains it. Do not edit.

export const MESSAGE_WORDS = 8;

export const enum Event {
  Accepted,
  Connected,
  Data,
  End,
  Sent,
  Room,
  Shutdown,
  Idle,
  Closed,
  Fenced,
  TlsServerName,
  TlsHandshake,
  TlsKey,
  TlsFailed,
  TlsClosed,
  HttpRequest,
  HttpTrailers,
  HttpBodyEnd,
  HttpFault,
  HttpInput,
  HttpKeepAliveOver,
  Http2Start,
  Http2Request,
  Http2Body,
  Http2BodyEnd,
  Http2Sent,
  Http2Abort,
  Http2Refusal,
  Http2Fault,
  WebSocketInput,
  WebSocketTaken,
  WebSocketSent,
  ClientsWaiting,
  AcceptError,
  Finished,
  FileContents,
  FileResult,
  FileTooLarge,
}

export const hasChannel = (type: Event): boolean => type <= Event.WebSocketSent;

// Where each event has its fields, in words from its start.

/** The payload is an IPv6 address, or empty. */
export const enum AcceptedEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Ipv4 = 5,
  PortAndKind = 6,
  Endpoint = 7,
}

/** As `accepted`. */
export const enum ConnectedEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Ipv4 = 5,
  PortAndKind = 6,
}

/** Also a request's body. */
export const enum DataEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
}

export const enum EndEvent {
  Channel = 1,
}

/** The kernel has everything that was written before the `watch`. */
export const enum SentEvent {
  Channel = 1,
}

/** The rest of a write that sendSome() cut short may be offered. */
export const enum RoomEvent {
  Channel = 1,
}

export const enum ShutdownEvent {
  Channel = 1,
}

/** May it time out? It is not asked again before `answer_idle`. */
export const enum IdleEvent {
  Channel = 1,
}

/** The counts are the last of httpTraffic(). */
export const enum ClosedEvent {
  Channel = 1,
  Cause = 2,
  Error = 3,
  ReadLow = 4,
  ReadHigh = 5,
  WrittenLow = 6,
  WrittenHigh = 7,
}

/** No input from before the `fence` is still to come. */
export const enum FencedEvent {
  Channel = 1,
}

/** The handshake waits for chooseIdentity(). */
export const enum TlsServerNameEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
}

/** The payload is the protocol and then the server name. The verdict is OpenSSL's X509_V code. */
export const enum TlsHandshakeEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  ProtocolLength = 5,
  Verdict = 6,
}

export const enum TlsKeyEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
}

/** The payload is the server name and OpenSSL's library, reason and message, with NULs between. */
export const enum TlsFailedEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Failure = 5,
}

/** Bytes on the wire. */
export const enum TlsClosedEvent {
  Channel = 1,
  ReadLow = 2,
  ReadHigh = 3,
  WrittenLow = 4,
  WrittenHigh = 5,
}

/** The payload is the head, from its target on. */
export const enum HttpRequestEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Method = 5,
  Flags = 6,
  Handler = 7,
}

export const enum HttpTrailersEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
}

export const enum HttpBodyEndEvent {
  Channel = 1,
}

/** The payload is a code, a colon and a reason. */
export const enum HttpFaultEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Status = 5,
  InBody = 6,
}

/** After `share_input`: bytes as they arrived. */
export const enum HttpInputEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
}

export const enum HttpKeepAliveOverEvent {
  Channel = 1,
}

/** The connection has begun with the preface, and has left HTTP/1.1. */
export const enum Http2StartEvent {
  Channel = 1,
}

/** As `http_request`. The flags are the upper half of their word. */
export const enum Http2RequestEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Stream = 5,
  MethodAndFlags = 6,
  Handler = 7,
}

export const enum Http2BodyEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Stream = 5,
}

/** The payload is the trailers. */
export const enum Http2BodyEndEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Stream = 5,
}

/** After `watch`. */
export const enum Http2SentEvent {
  Channel = 1,
  Stream = 2,
}

export const enum Http2AbortEvent {
  Channel = 1,
  Stream = 2,
  Cause = 3,
  Answered = 4,
}

export const enum Http2RefusalEvent {
  Channel = 1,
  Status = 2,
}

/** The payload is the reason. */
export const enum Http2FaultEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Code = 5,
}

/** A whole message, a control frame or a fault. */
export const enum WebSocketInputEvent {
  Channel = 1,
  Buffer = 2,
  Offset = 3,
  Length = 4,
  Kind = 5,
  Fault = 6,
}

/** No `data` follows. Input now waits for `web_socket_start`. */
export const enum WebSocketTakenEvent {
  Channel = 1,
}

/** Answers that many of the oldest `web_socket_confirm`. */
export const enum WebSocketSentEvent {
  Channel = 1,
  Count = 2,
}

/** It does not come again before acceptNext(). */
export const enum ClientsWaitingEvent {
  Endpoint = 1,
}

export const enum AcceptErrorEvent {
  Endpoint = 1,
  Error = 2,
}

/** After finish(): its last connection has closed. */
export const enum FinishedEvent {
  Endpoint = 1,
}

export const enum FileContentsEvent {
  Token = 1,
  Buffer = 2,
}

/** A count or -errno, and whether a failed file was opened. */
export const enum FileResultEvent {
  Token = 1,
  Result = 2,
  Opened = 3,
}

export const enum FileTooLargeEvent {
  Token = 1,
  SizeLow = 2,
  SizeHigh = 3,
}

export abstract class CommandWriter {
  protected abstract readonly words: Uint32Array;
  /** Returns where in `words` the next command starts. */
  protected abstract reserveCommand(): number;

  write(channel: number, offset: number, length: number): void {
    const at = this.reserveCommand();
    this.words[at] = 0;
    this.words[at + 1] = channel;
    this.words[at + 2] = offset;
    this.words[at + 3] = length;
  }

  /** Asks for `sent`. */
  watch(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 1;
    this.words[at + 1] = channel;
  }

  pause(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 2;
    this.words[at + 1] = channel;
  }

  resume(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 3;
    this.words[at + 1] = channel;
  }

  end(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 4;
    this.words[at + 1] = channel;
  }

  close(channel: number, how: Closing): void {
    const at = this.reserveCommand();
    this.words[at] = 5;
    this.words[at + 1] = channel;
    this.words[at + 2] = how;
  }

  answerIdle(channel: number, mayTimeOut: number): void {
    const at = this.reserveCommand();
    this.words[at] = 6;
    this.words[at + 1] = channel;
    this.words[at + 2] = mayTimeOut;
  }

  /** After `closed`. */
  release(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 7;
    this.words[at + 1] = channel;
  }

  /** After `pause`: asks for `fenced`. */
  fence(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 8;
    this.words[at + 1] = channel;
  }

  /** For a connection that started paused: gives it an HTTP/1.1 session. */
  serveHttp(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 9;
    this.words[at + 1] = channel;
  }

  httpStep(channel: number, step: HttpStep): void {
    const at = this.reserveCommand();
    this.words[at] = 10;
    this.words[at + 1] = channel;
    this.words[at + 2] = step;
  }

  http2Write(channel: number, stream: number, part: number, offset: number, length: number): void {
    const at = this.reserveCommand();
    this.words[at] = 11;
    this.words[at + 1] = channel;
    this.words[at + 2] = stream;
    this.words[at + 3] = part;
    this.words[at + 4] = offset;
    this.words[at + 5] = length;
  }

  http2Consume(channel: number, stream: number, bytes: number): void {
    const at = this.reserveCommand();
    this.words[at] = 12;
    this.words[at + 1] = channel;
    this.words[at + 2] = stream;
    this.words[at + 3] = bytes;
  }

  http2Step(channel: number, stream: number, action: number): void {
    const at = this.reserveCommand();
    this.words[at] = 13;
    this.words[at + 1] = channel;
    this.words[at + 2] = stream;
    this.words[at + 3] = action;
  }

  /** All that came up as `data` has been passed back down. */
  webSocketStart(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 14;
    this.words[at + 1] = channel;
  }

  /** The last is an opcode and its flags. */
  webSocketSend(channel: number, offset: number, length: number, frame: number): void {
    const at = this.reserveCommand();
    this.words[at] = 15;
    this.words[at + 1] = channel;
    this.words[at + 2] = offset;
    this.words[at + 3] = length;
    this.words[at + 4] = frame;
  }

  /** Asks to hear when the kernel has the frames so far. */
  webSocketConfirm(channel: number): void {
    const at = this.reserveCommand();
    this.words[at] = 16;
    this.words[at + 1] = channel;
  }
}

/** The upper half of `port_and_kind`. */
export const enum PeerKind {
  None = 0,
  Ipv4 = 1,
  Ipv4Mapped = 2,
  Ipv6 = 3,
}

export const enum Closing {
  Gracefully = 0,
  Destroy = 1,
  Reset = 2,
}

/** `abandoned` is requested, with bytes left unsent. */
export const enum CloseCause {
  Requested = 0,
  Idle = 1,
  Connect = 2,
  Read = 3,
  Write = 4,
  Shutdown = 5,
  Abandoned = 6,
}

/** Calls of a session's methods. */
export const enum HttpStep {
  Finish = 0,
  FinishAndClose = 1,
  Hold = 2,
  Release = 3,
  Proceed = 4,
  ShareInput = 5,
  CloseIfIdle = 6,
  CloseWhenIdle = 7,
}

export const enum TlsFailure {
  Protocol = 0,
  Timeout = 1,
  TooManyRenegotiations = 2,
}

export const enum TlsFact {
  Version = 0,
  Cipher = 1,
  Signatures = 2,
  Reused = 3,
  Session = 4,
  Finished = 5,
  PeerFinished = 6,
  Certificate = 7,
  PeerCertificates = 8,
  PeerChain = 9,
  WireBytes = 10,
}

export const enum HandlerKind {
  Stream = 0,
  Echo = 1,
  FixedHttp = 2,
  HttpEngine = 3,
}

export const enum FileAction {
  Read = 0,
  Write = 1,
  Sync = 2,
  SyncData = 3,
}

/** `whole_head`, `last_body` and `trailers` end the response, and send it. */
export const enum Http2Part {
  Interim = 0,
  Head = 1,
  WholeHead = 2,
  Body = 3,
  LastBody = 4,
  Trailers = 5,
}

/** Calls of a session's methods. Each also sends. */
export const enum Http2Step {
  Send = 0,
  Watch = 1,
  Reset = 2,
  DeclineBody = 3,
  CloseIfIdle = 4,
  CloseWhenIdle = 5,
  PromiseEnd = 6,
  CutOff = 7,
}

export const enum Http2Abort {
  Cancelled = 0,
  BodyTooLarge = 1,
  BadTrailers = 2,
  Timeout = 3,
  BadResponse = 4,
  WrongLength = 5,
  Stalled = 6,
}

export const enum WebSocketInput {
  Nothing = 0,
  Text = 1,
  Binary = 2,
  Ping = 3,
  Pong = 4,
  Close = 5,
  Fault = 6,
}

export const enum WebSocketFault {
  None = 0,
  UnassignedBits = 1,
  UnexpectedCompression = 2,
  UnknownOpcode = 3,
  StrayContinuation = 4,
  UnfinishedMessage = 5,
  FragmentedControl = 6,
  ControlLength = 7,
  Unmasked = 8,
  AbsurdLength = 9,
  TooLong = 10,
  TooManyFragments = 11,
  InvalidUtf8 = 12,
  CorruptCompression = 13,
  InvalidCloseCode = 14,
  PingFlood = 15,
  SlowSubscriber = 16,
}

export const enum RequestFlag {
  Http11 = 1,
  Last = 2,
  HasBody = 4,
  Upgrade = 8,
  ExpectsContinue = 16,
  ExpectsOther = 32,
  LacksHost = 64,
  AtLimit = 128,
  PastLimit = 256,
}

export const enum TlsFlag {
  RequestsCertificate = 1,
  RejectsUnauthorized = 2,
  ChoosesIdentity = 4,
  LogsKeys = 8,
}

/** Bytes of an open connection, and those of a server that has closed. */
export const enum Debt {
  Unsent = 1,
  Closing = 2,
}

/** Indexes into the shared state. */
export const enum State {
  CommandCount,
  PayloadBytes,
  /** Commands will be taken without a call to wake(). */
  Awake,
  /** The events at hand are many, so push() may hold their replies. */
  Batching,
  /** In the event array, before and after a dispatch. */
  EventsLeft,
  /** This and the next two are set by acceptNext(). */
  AcceptedChannel,
  AcceptedIpv4,
  AcceptedPortAndKind,
  Words,
}
