import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, it } from 'vitest';
import { decodeSpreadsheet } from './encoding.ts';
import { linesOf } from './lines.ts';
import { readTextFile } from './text-file.ts';

const folder = mkdtempSync(join(tmpdir(), 'tollgate-encoding-'));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(bytes: Buffer): string {
  const path = join(folder, 'file');
  writeFileSync(path, bytes);
  return path;
}

async function linesIn(bytes: Buffer): Promise<(string | undefined)[]> {
  const lines: (string | undefined)[] = [];
  for await (const line of linesOf(saved(bytes), 1_000_000)) lines.push(line.bytes?.toString().replace(/^\ufeff/, ''));
  return lines;
}

const ENCODERS = {
  'UTF-8': (text: string) => Buffer.from(text),
  'UTF-16LE': (text: string) => Buffer.from(text, 'utf16le'),
  'UTF-16BE': (text: string) => Buffer.from(text, 'utf16le').swap16(),
};

/** "MZ" and "BM" start binary formats too, and 一 has a zero byte in UTF-16. */
const texts = fc
  .tuple(fc.constantFrom('{', 'a', 'é', 'MZ', 'BM'), fc.string({ unit: fc.constantFrom(...'a ,é€一語😀\x1a\x1b') }))
  .map((parts) => parts.join(''));

describe.each(Object.entries(ENCODERS))('%s', (_, encode) => {
  it('is read with or without a byte-order mark, as a file, as lines and as a spreadsheet', async () => {
    const property = fc.asyncProperty(texts, fc.constantFrom('', '\ufeff'), async (text, mark) => {
      const bytes = encode(mark + text);
      expect(readTextFile(saved(bytes))).toBe(text);
      expect(await linesIn(bytes)).toEqual([text]);
      expect(decodeSpreadsheet(bytes)).toBe(text);
    });
    await fc.assert(property, { seed: 15, numRuns: 50 });
  });

  it('is read across the chunks of a large file', async () => {
    const lines = ['a', 'b', 'c'].map((start) => start + '😀語'.repeat(20_000));
    expect(await linesIn(encode(lines.join('\r\n')))).toEqual(lines);
  });
});

it('reads a spreadsheet in Windows-1252, however late its first accent', () => {
  const text = `${'day,model\n'.repeat(50_000)}modèle\u00a0`;
  expect(decodeSpreadsheet(Buffer.from(text, 'latin1'))).toBe(text);
});

it('reads the characters that Windows-1252 has and Latin-1 lacks', () => {
  expect(decodeSpreadsheet(Buffer.from([0x93, 0x80, 0x35, 0x94, 0x96]))).toBe('“€5”–');
});

it('trusts the mark of a spreadsheet whose first character has a zero byte', () => {
  for (const encode of Object.values(ENCODERS)) expect(decodeSpreadsheet(encode('\ufeff一月,a'))).toBe('一月,a');
});

it('keeps the other lines of UTF-8 when one has zeros or invalid bytes', async () => {
  expect(await linesIn(Buffer.from('{}\n\0\0\n\xe9\n[]', 'latin1'))).toEqual(['{}', '\0\0', '\ufffd', '[]']);
});

it('names the place where a file stops being text', async () => {
  expect(() => readTextFile(saved(Buffer.from('a\n\x89PNG', 'latin1')))).toThrow(/:2: is not valid UTF-8/);
  await expect(linesIn(Buffer.from('a\ud800b', 'utf16le'))).rejects.toThrow('is not valid UTF-16, at or after line 1');
});
