import { request as httpRequest, type IncomingMessage } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { CHAT, chatBody } from '../support/cases.ts';
import { tally } from '../support/json.ts';
import { chunk, chunks, DONE, STREAM_HEADERS, sendPieces, sse, stall } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { splitBytes } from '../support/split.ts';
import { QUESTION, readWithSdk } from '../support/streams.ts';
import { byTier, describeQuick } from '../support/tiers.ts';
import { gate, times, until } from '../support/waiting.ts';

const MEGABYTE = 2 ** 20;
const LARGE_EVENT = sse(chunk({ content: 'x'.repeat(MEGABYTE / 16) }));
const CALLERS = byTier({ quick: 20, slow: 500 });
const scene = new Scene();

async function expectAllEnded(client: CaseClient, count: number) {
  await until('the provider to see every request close', () => client.seen.every((request) => request.closed));
  await until('the holds to end', async () => (await client.limit()).held === 0);
  const rows = await client.rows();
  expect(tally(rows.map((row) => `${row.status}, estimated: ${row.estimated}`))).toEqual({
    'aborted, estimated: true': count,
  });
  expect((await client.limit()).spent).toBe(await client.spentMicros());
}

describeQuick('A stream arrives intact', () => {
  scene.it('when it is flushed one byte at a time', {}, async (client) => {
    const toolCalls = [{ id: 'call_1', name: 'find', arguments: '{"q":"ñ語🦉"}' }];
    client.script(sendPieces(splitBytes(sse(...chunks({ text: 'ñ語🦉', toolCalls })) + DONE, 1, 1)));
    const message = await client.sdk.chat.completions.stream({ model: client.name, messages: QUESTION }).finalMessage();
    expect(message).toMatchObject({ content: 'ñ語🦉', tool_calls: [{ function: { arguments: '{"q":"ñ語🦉"}' } }] });
  });

  const framings: Record<string, (text: string) => string[]> = {
    LF: (text) => [text],
    CRLF: (text) => [text.replaceAll('\n', '\r\n')],
    'bare CR': (text) => [text.replaceAll('\n', '\r')],
    'no space after data:': (text) => [text.replaceAll('data: ', 'data:')],
    'writes that end between CR and LF': (text) => text.replaceAll('\n', '\r\n').split(/(?<=\r)/),
    'events over two data lines': (text) => [text.replaceAll(',"choices"', ',\ndata: "choices"')],
  };
  for (const [framing, frame] of Object.entries(framings)) {
    scene.it(`with ${framing}, and its first delta before the last is sent`, {}, async (client) => {
      const [opening, first, ...rest] = chunks();
      const firstArrived = gate();
      client.script(sendPieces([...frame(sse(opening, first)), firstArrived.opened, ...frame(sse(...rest) + DONE)]));
      const read = await readWithSdk(client, (text) => text !== '' && firstArrived.open());
      expect(read).toMatchObject({ text: 'Hello there', error: undefined });
      expect(await client.rows()).toMatchObject([{ status: 'ok', costMicros: 3_000, estimated: false }]);
    });
  }
});

describe('A caller who leaves', () => {
  scene.it(`closes the stream from the provider, ${CALLERS} times over`, {}, async (client) => {
    client.script((_, response) => {
      response.writeHead(200, STREAM_HEADERS).write(sse(chunk({ content: 'on' })));
      const timer = setInterval(() => response.write(sse(chunk({ content: ' and on' }))), 500);
      response.once('close', () => clearInterval(timer));
    });
    const readOneChunk = async () => {
      const reader = ((await client.open({ stream: true })).body as ReadableStream).getReader();
      expect((await reader.read()).done).toBe(false);
      await reader.cancel();
    };
    await times(CALLERS, readOneChunk, 50);
    await expectAllEnded(client, CALLERS);
  });

  scene.it(
    `closes an unstreamed call at a target with readOn: false, ${CALLERS} times over`,
    { target: { readOn: false } },
    async (client) => {
      client.script(stall);
      const leave = new AbortController();
      const calls = times(CALLERS, () => client.open({}, AbortSignal.any([leave.signal])).catch((error) => error.name));
      await until('every call to reach the provider', () => client.seen.length === CALLERS);
      leave.abort();
      expect(tally(await calls)).toEqual({ AbortError: CALLERS });
      await expectAllEnded(client, CALLERS);
    },
  );

  scene.it('or only stops reading, holds the provider back instead of filling memory', {}, async (client) => {
    let writtenBytes = 0;
    function* events() {
      for (; writtenBytes < 256 * MEGABYTE; writtenBytes += LARGE_EVENT.length) yield LARGE_EVENT;
    }
    client.script(sendPieces(events()));
    const headers = { authorization: `Bearer ${client.key}`, 'content-type': 'application/json' };
    const unread = await new Promise<IncomingMessage>((resolve) => {
      const body = JSON.stringify(chatBody(client.name, { stream: true }));
      httpRequest(client.gateway.url + CHAT, { method: 'POST', headers }, resolve).end(body);
    });
    await until("the provider's writes to stop", async () => {
      const before = writtenBytes;
      await sleep(700);
      return writtenBytes === before;
    });
    expect(writtenBytes).toBeLessThan(64 * MEGABYTE);
    expect(client.seen[0].closed).toBe(false);
    unread.destroy();
    await expectAllEnded(client, 1);
  });
});
