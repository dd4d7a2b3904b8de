import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import type { WebSocket } from 'ws';
import { MAX_BODY_BYTES } from '../../../packages/dialects/wire.ts';
import { Load } from '../load.ts';
import type { Bounds } from '../slot.ts';
import { Inbox, type Receiver } from './inbox.ts';

const BOUNDS = { maxConcurrentCalls: 1, maxBufferedMegabytes: MAX_BODY_BYTES / 1024 / 1024 } as Bounds;

/** An inbox that has just read these frames. */
function inboxWith(frames: Buffer[], receive: Receiver['receive']) {
  const socket = Object.assign(new EventEmitter(), { pause() {}, resume() {} }) as WebSocket;
  const connection = new PassThrough();
  const slot = new Load(() => true).admit('acme', BOUNDS);
  const inbox = new Inbox(socket, connection, slot, { receive, overflow: expect.unreachable as () => never });
  connection.emit('data', Buffer.concat(frames));
  for (const frame of frames) socket.emit('message', frame);
  return { inbox, slot };
}

describe("A socket's inbox", () => {
  it('counts a frame until it has been handled', async () => {
    const { inbox, slot } = inboxWith([Buffer.from('{}')], () => setImmediate());
    expect(slot.grow(MAX_BODY_BYTES)?.code).toBe('overloaded');
    await inbox.idle();
    expect(slot.grow(MAX_BODY_BYTES)).toBeUndefined();
  });

  it('lets other work run among the frames of one read, and keeps their order', async () => {
    const frames = Array.from({ length: 100 }, (_, place) => Buffer.from([place]));
    const received: Buffer[] = [];
    const { inbox } = inboxWith(frames, async (frame) => void received.push(frame));
    await setImmediate();
    expect(received.length).toBeLessThan(frames.length);
    await inbox.idle();
    expect(received).toEqual(frames);
  });
});
