import type { Server } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';

/** Accepting ends after this long, even if callers never stop connecting. */
const ACCEPT_LIMIT_MS = 10_000;

/**
 * Node accepts one connection in each turn of its event loop, so a busy process has many waiting. Their callers have
 * already sent their requests, and closing the port would reset them.
 */
export async function acceptWaitingConnections(server: Server): Promise<void> {
  const deadline = performance.now() + ACCEPT_LIMIT_MS;
  let hasAccepted = true;
  const onConnection = (): void => {
    hasAccepted = true;
  };
  server.on('connection', onConnection);
  while (hasAccepted && performance.now() < deadline) {
    hasAccepted = false;
    // The first may end the present turn, and the second follows a whole one.
    await nextTurn();
    await nextTurn();
  }
  server.off('connection', onConnection);
}
