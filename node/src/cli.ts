#!/usr/bin/env node
// The `ferrings` command of the npm package: it hands over to the native binary.

import { spawn, spawnSync } from 'node:child_process';
import { constants } from 'node:os';

import { answerWithoutNative } from './tools/cli-fallback';
import { binding, FerringsNativeLoadError, findNativeFile } from './loop/load';

const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** A binary built for another system is there but cannot start, so it is tried first. */
function workingBinary(): string {
  const path = findNativeFile('ferrings');
  const trial = spawnSync(path, ['--version'], { encoding: 'utf8', stdio: 'pipe' });
  if (trial.error) throw trial.error;
  if (trial.status !== 0) {
    throw new Error(trial.stderr.trim() || `${path} ended with ${trial.signal ?? trial.status}`);
  }
  return path;
}

function judgesThisHost(words: string[]): boolean {
  return words[0] === 'doctor' && !words.some((word) => /^(--from(=|$)|--help$|-h$)/.test(word));
}

function handOver(binary: string, words: string[]): void {
  // The binary may have a NIC's settings to restore, so it decides when to end.
  // Before it starts, or a signal could end this process and leave it running.
  for (const signal of FORWARDED_SIGNALS) process.on(signal, () => child.kill(signal));
  const child = spawn(binary, words, { stdio: 'inherit' });
  child.on('error', (error) => {
    process.stderr.write(`ferrings: ${error.message}\n`);
    process.exitCode = 1;
  });
  child.on('exit', (code, signal) => {
    process.exitCode = signal === null ? (code ?? 1) : 128 + constants.signals[signal];
  });
}

function main(words: string[]): void {
  let binary: string;
  try {
    binary = workingBinary();
    // A host is not ready for this package's servers while their addon cannot load.
    if (judgesThisHost(words)) binding();
  } catch (error) {
    process.exitCode = answerWithoutNative(
      words,
      error instanceof FerringsNativeLoadError
        ? error
        : new FerringsNativeLoadError(error as Error),
    );
    return;
  }
  handOver(binary, words);
}

main(process.argv.slice(2));
