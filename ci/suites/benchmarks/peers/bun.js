'use strict';

// bun.js APPLICATION [tls]: Bun's own server, run by Bun.

/* global Bun */

const { identity } = require('../lib/identity');
const { announce } = require('../lib/subject');

const APPLICATIONS = {
  // Bun adds the text/plain header faster than a handler can.
  plain: () => new Response('hello world'),
  json: async (request) => Response.json({ received: await request.json() }),
};

const fetch = APPLICATIONS[process.argv[2]];
const tls = process.argv[3] && identity();
announce(Bun.serve({ hostname: '127.0.0.1', port: 0, development: false, tls, fetch }).port);
