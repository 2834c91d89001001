'use strict';

const fs = require('node:fs');
const path = require('node:path');

const { chromium } = require('playwright-core');

const executablePath = process.env.PATH.split(':')
  .map((folder) => path.join(folder, 'chromium'))
  .find((file) => fs.existsSync(file));

module.exports = {
  launchChromium: () =>
    chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] }),
  withoutChromium: !executablePath && 'chromium is not on the PATH',
};
