import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect } from 'vitest';
import { CHAT, chatBody } from '../support/cases.ts';
import { spawnGateway } from '../support/gateway.ts';
import { tally } from '../support/json.ts';
import { Scene } from '../support/scene.ts';
import { times } from '../support/waiting.ts';

/** From SIGTERM on, every turn of the gateway's event loop takes 20 ms. */
const BUSY = `process.on('SIGTERM', () =>
  setInterval(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20)))`;

describe('A busy gateway', () => {
  const scene = new Scene({
    start: spawnGateway,
    nodeArgs: ['--import', `data:text/javascript,${encodeURIComponent(BUSY)}`],
  });

  scene.it('answers the connections that were waiting to be accepted at SIGTERM', {}, async (client) => {
    const body = JSON.stringify(chatBody(client.name));
    const head = [`POST ${CHAT} HTTP/1.1`, 'host: gateway', `x-api-key: ${client.key}`, 'connection: close'];
    scene.gateway.signal('SIGSTOP');
    const sockets = await times(30, async () => {
      const socket = connect(Number(new URL(scene.gateway.url).port), '127.0.0.1');
      await once(socket, 'connect');
      socket.write([...head, `content-length: ${body.length}`, '', body].join('\r\n'));
      return socket;
    });
    const stopped = scene.gateway.stop();
    scene.gateway.signal('SIGCONT');
    const statusLines = sockets.map((socket) => text(socket).then((answer) => answer.split('\r\n')[0], String));
    expect(tally(await Promise.all(statusLines))).toEqual({ 'HTTP/1.1 200 OK': 30 });
    expect(await stopped).toMatchObject({ code: 0 });
  });
});
