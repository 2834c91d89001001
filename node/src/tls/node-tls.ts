import type tls from 'node:tls';

let loaded: typeof tls | undefined;

/** Loaded at its first use, since it would slow the start of a program without TLS. */
// eslint-disable-next-line @typescript-eslint/no-require-imports -- For that reason.
export const nodeTls = (): typeof tls => (loaded ??= require('node:tls') as typeof tls);
