import { expect } from 'vitest';
import { spawnGateway } from '../support/gateway.ts';
import { chunk, chunks, DONE, sendPieces, sse } from '../support/mock-provider.ts';
import { residentBytes } from '../support/processes.ts';
import { Scene } from '../support/scene.ts';
import { describeSlow, PS } from '../support/tiers.ts';

const MEGABYTE = 2 ** 20;
const LARGE_EVENT = sse(chunk({ content: 'x'.repeat(MEGABYTE / 16) }));
const scene = new Scene({ start: spawnGateway });

describeSlow(PS)('A stream arrives intact', () => {
  scene.it('however long it is, in bounded memory', {}, async (client) => {
    const streamMegabytes = async (megabytes: number) => {
      client.script(sendPieces([...Array(megabytes * 16).fill(LARGE_EVENT), sse(...chunks()), DONE]));
      let bytes = 0;
      for await (const piece of (await client.open({ stream: true })).body as ReadableStream) bytes += piece.length;
      expect(bytes).toBeGreaterThan(megabytes * 16 * LARGE_EVENT.length);
      const resident = residentBytes(client.gateway.pid);
      expect((await client.rows()).at(-1)).toMatchObject({ costMicros: 3_000, estimated: false });
      return resident;
    };
    await streamMegabytes(1);
    const warm = await streamMegabytes(64);
    expect((await streamMegabytes(256)) - warm).toBeLessThan(128 * MEGABYTE);
  });
});
