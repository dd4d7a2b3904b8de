import type { WebSocket } from 'ws';
import type { Bytes } from '../../../packages/dialects/wire.ts';
import type { Slot } from '../slot.ts';

/** With more than this unsent, a sender must wait. */
const MAX_UNSENT_BYTES = 64 * 1024;

const MAX_UNSENT_PONGS = 64;

/** A frame that is beyond its tenant's share of memory must be taken this soon. */
const EXCESS_WAIT_MS = 2_000;

/** Sends a text frame, and drops a caller that has stopped reading. Undefined if it is ready for more at once. */
export function sendFrame(socket: WebSocket, frame: Bytes, slot: Slot): Promise<void> | undefined {
  if (socket.readyState !== socket.OPEN) return undefined;
  const bytes = Buffer.byteLength(frame);
  if (socket.bufferedAmount + bytes <= MAX_UNSENT_BYTES) return void socket.send(frame, { binary: false });
  const { downloadWait } = slot.bounds;
  return slot.whileSending(bytes, async (isExcess) => {
    const timer = setTimeout(
      () => socket.terminate(),
      isExcess ? Math.min(EXCESS_WAIT_MS, downloadWait) : downloadWait,
    );
    await new Promise((sent) => socket.send(frame, { binary: false }, sent));
    clearTimeout(timer);
  });
}

/** The library's own answers would pile up without bound for a caller that pings and never reads. */
export function answerPings(socket: WebSocket): void {
  let unsent = 0;
  socket.on('ping', (data) => {
    if (unsent >= MAX_UNSENT_PONGS) return;
    unsent++;
    socket.pong(data, false, () => unsent--);
  });
}
