'use strict';
// Saved reports of a fleet of mixed vendors.

const fs = require('node:fs');

const cli = require('./cli');

const KERNELS = {
  upstream: ['7.4.0'],
  redhat: ['6.12.0-55.9.1.el10_0.x86_64'],
  debian: ['6.12.48+deb13-amd64', '#1 SMP PREEMPT_DYNAMIC Debian 6.12.48-1 (2025-09-20)'],
  ubuntu: ['6.8.0-51-generic', '#52-Ubuntu SMP', 'Ubuntu 6.8.0-51.52-generic 6.8.12'],
  amazon: ['6.12.40-63.114.amzn2023.x86_64'],
};

const healthy = fs.readFileSync(cli.sample('doctor-v1.json'), 'utf8');

const aged = (days) => (saved) => {
  saved.observedAtUnix = Math.floor(Date.now() / 1000 - days * 86400);
};

/** The report of a healthy host that was probed an hour ago, after `changes`. */
function hostReport(name, ...changes) {
  const saved = JSON.parse(healthy);
  for (const change of [cli.withHost({ name }), aged(1 / 24), ...changes]) change(saved);
  return saved;
}

const ofVendor = (vendor) => cli.withKernel(...KERNELS[vendor]);

/** Saves each report in a folder of this name, and returns the folder. */
function folderOf(name, reports) {
  reports.forEach((saved, index) => cli.save(saved, `${name}/${index}.json`));
  return `${cli.scratch}/${name}`;
}

module.exports = { KERNELS, aged, folderOf, hostReport, ofVendor };
