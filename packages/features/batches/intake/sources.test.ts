import { Readable } from 'node:stream';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inlineSource } from './inline.ts';
import { jsonlSource } from './jsonl.ts';
import { atPlace, type Source } from './source.ts';

const URL = '/v1/chat/completions';

const inPieces = (bytes: Buffer, size: number) => () =>
  Readable.from(
    Array.from({ length: Math.ceil(bytes.length / size) }, (_, n) => bytes.subarray(n * size, (n + 1) * size)),
  );
const inline = (text: string, size = 64) => inlineSource(inPieces(Buffer.from(text), size));
const jsonl = (file: string | Buffer) => jsonlSource(inPieces(Buffer.from(file), 64), URL);
const line = (id: string, fields = {}) =>
  JSON.stringify({ custom_id: id, method: 'POST', url: URL, body: { text: 'ñ語😀' }, ...fields });

async function read(source: Source) {
  const lines = [];
  for await (const { place, bytes } of source.entries()) {
    try {
      const { customId, body } = source.read(bytes);
      lines.push([customId, body.toString()]);
    } catch (error) {
      throw atPlace(place, error);
    }
  }
  return lines;
}

describe("Anthropic's inline batch", () => {
  const awkward = fc.string({ unit: fc.constantFrom(...'"\\[]{},: \né😀') });
  const params = fc.dictionary(awkward, fc.oneof(awkward, fc.jsonValue({ maxDepth: 2 })), { maxKeys: 3 });

  test('gives what JSON.parse does, however it is spaced and cut', async () => {
    const agrees = async (all, size, space) => {
      const requests = all.map((each, index) => ({ params: each, custom_id: `r${index}` }));
      const text = JSON.stringify({ requests }, null, space);
      const found = (await read(inline(text, size))).map(([id, body]) => ({ custom_id: id, params: JSON.parse(body) }));
      expect(found).toEqual(JSON.parse(text).requests);
    };
    const inputs = [fc.array(params, { maxLength: 4 }), fc.integer({ min: 1, max: 40 }), fc.nat(2)] as const;
    await fc.assert(fc.asyncProperty(...inputs, agrees), { seed: 20, numRuns: 100 });
  });

  test("keeps a request's own bytes", async () => {
    const body = '{"seed": 12345678901234567890, "t":1.0,"s":"\\u00e9"}';
    expect(await read(inline(`\ufeff{"requests":[{"custom_id":"a","params":${body}}]}\n`))).toEqual([['a', body]]);
  });

  const good = '{"custom_id":"a","params":{}}';
  test.each([
    [`[${good}]`, 'only field is the list `requests`'],
    [`{"requests":[${good}],"model":"x"}`, 'only field is the list `requests`'],
    [`{"requests":[${good}]`, 'only field is the list `requests`'],
    ['{"requests":"none"}', 'only field is the list `requests`'],
    [`{"requests":[${good},{"custom_id":"b","par`, 'requests[1]: It is not valid JSON, or is cut short.'],
    [`{"requests":[${good},]}`, 'requests[1]: It is not a JSON object.'],
    [`{"requests":[${good} ${good}]}`, 'requests[0]: It is not valid JSON.'],
    ['{"requests":[{"custom_id":"a b","params":{}}]}', 'requests[0]: `custom_id` must be 1 to 64'],
    ['{"requests":[{"custom_id":"a","params":[]}]}', 'requests[0]: `params` must be a JSON object.'],
    ['{"requests":[{"custom_id":"a","params":{},"url":1}]}', 'requests[0]: "url" is not a known field.'],
  ])('refuses %s', (text, cause) => expect(read(inline(text))).rejects.toThrow(cause));
});

describe("OpenAI's batch file", () => {
  const clean = `${line('é')}\n${line('b')}\n`;
  test.each([
    ['a byte-order mark on each line', `\ufeff${line('é')}\n\ufeff${line('b')}\n`],
    ['CRLF', clean.replaceAll('\n', '\r\n')],
    ['blank lines and no last newline', `\n  \n${line('é')}  \n\n${line('b')}`],
    ['UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le').swap16()],
  ])('reads the same with %s', async (_, file) => {
    expect(await read(jsonl(file))).toEqual([
      ['é', '{"text":"ñ語😀"}'],
      ['b', '{"text":"ñ語😀"}'],
    ]);
  });

  test.each([
    [
      'Line 3: `url` must be the batch\'s endpoint, "/v1/chat/completions", not "/v1/x".',
      `${line('a')}\n\n${line('b', { url: '/v1/x' })}`,
    ],
    ['Line 1: `method` must be "POST".', line('a', { method: 'GET' })],
    ['Line 1: `custom_id` must be a string', line('a', { custom_id: 7 })],
    ['Line 1: `custom_id` must be a string', line('a\0')],
    ['Line 1: `body` must be a JSON object.', line('a', { body: '{}' })],
    ['Line 1: It is not valid JSON. A batch file has one', JSON.stringify(JSON.parse(line('a')), null, 2)],
    ['Line 1: It is not valid JSON.', line('a') + line('b')],
    ['Line 1: It is not a JSON object.', `[${line('a')}]`],
    ['Line 1: It is not valid UTF-8.', Buffer.from(line('é'), 'latin1')],
    ['The input file is not valid UTF-16', Buffer.from(`\ufeff${line('a')}`, 'utf16le').subarray(0, -1)],
  ])('says %s', (cause, file) => expect(read(jsonl(file))).rejects.toThrow(cause));
});
