'use strict';

module.exports = { events: {}, commands: {}, enumerations: {}, flags: {} };
