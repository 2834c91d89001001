// Any 'exit' listener may still end a response. Those that are open after the last one are cut off.

const tasks: (() => void)[] = [];
let isWatching = false;

function runTasks(): void {
  for (const task of tasks.splice(0)) task();
}

function onExit(): void {
  if (process.listeners('exit').at(-1) === onExit) return runTasks();
  // A listener has come in this very tick. process.exit() calls this after it.
  const internals = process as unknown as { reallyExit: (code: number) => void };
  const { reallyExit } = internals;
  internals.reallyExit = (code) => {
    runTasks();
    reallyExit.call(process, code);
  };
}

function moveToEnd(): void {
  process.off('exit', onExit).on('exit', onExit);
}

/** Ahead of the exit, since a listener that is added during an event is not called. */
export function watchExit(): void {
  if (isWatching) return;
  isWatching = true;
  moveToEnd();
  (process as NodeJS.EventEmitter).on('newListener', (event: unknown, listener: unknown) => {
    if (event === 'exit' && listener !== onExit) process.nextTick(moveToEnd);
  });
}

/** For an 'exit' listener to call. */
export function afterExitListeners(task: () => void): void {
  tasks.push(task);
}
