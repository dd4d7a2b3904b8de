import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { verify } from '../../services/cli/audit/verify.ts';
import { ask, keyOf } from '../support/cases.ts';
import { runCommand } from '../support/command.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { startProcess } from '../support/processes.ts';
import { describePython } from '../support/python.ts';
import { gatewayWithHistory, saved } from './history.ts';

const CHECKER = fileURLToPath(new URL('../python/check_export.py', import.meta.url));

let mock, gateway, checkpoint, exported, lines;
beforeAll(async () => {
  mock = await startMockProvider();
  gateway = await gatewayWithHistory(mock);
  checkpoint = await saved(gateway, 'checkpoint');
  exported = await saved(gateway, 'export');
  lines = exported.text.trimEnd().split('\n');
});
afterAll(() => Promise.all([gateway?.close(), mock?.close()]));

function written(content) {
  const path = join(gateway.folder, 'tampered.jsonl');
  writeFileSync(path, Array.isArray(content) ? `${content.join('\n')}\n` : content);
  return path;
}

function sealed({ hash: _, ...fields }) {
  const body = JSON.stringify(fields).slice(0, -1);
  return `${body},"hash":"${createHash('sha256').update(body).digest('hex')}"}`;
}

/** What someone who knows the hash rule would do: change the records, then recompute every hash and the heads. */
function rewritten(change) {
  const [header, ...records] = lines.map((line) => JSON.parse(line));
  const heads = header.heads.map(({ partition }) => ({ partition, seq: 0, hash: '0'.repeat(64) }));
  const chain = change(records).map((record) => {
    const head = heads[record.partition];
    const line = sealed({ ...record, seq: head.seq + 1, prev: head.hash });
    Object.assign(head, { seq: head.seq + 1, hash: JSON.parse(line).hash });
    return line;
  });
  return [sealed({ ...header, heads }), ...chain];
}

const settled = () => lines.findIndex((line) => line.includes('"type":"Settled"'));
const partitionOf = (index) => JSON.parse(lines[index]).partition;

/** The tampered lines, what `verify` must say, and whether it takes a checkpoint to see it. */
const TAMPERINGS = {
  'a changed amount': () => [
    lines.with(settled(), lines[settled()].replace('"costMicros":3000', '"costMicros":2000')),
    `line ${settled() + 1}: partition ${partitionOf(settled())}, record \\d+ does not match its hash`,
  ],
  'a removed record': () => [
    lines.toSpliced(settled(), 1),
    `partition ${partitionOf(settled())}, record \\d+ is missing`,
  ],
  'two swapped records': () => [
    lines.toSpliced(settled(), 2, lines[settled() + 1], lines[settled()]),
    `line ${settled() + 1}`,
  ],
  'a repeated record': () => [lines.toSpliced(settled(), 0, lines[settled()]), `line ${settled() + 2}: .* repeats`],
  'a cut tail': () => [lines.slice(0, -1), `partition ${partitionOf(lines.length - 1)}, record \\d+ is missing`],
  'a cut tail with new heads': () => [
    rewritten((records) => records.slice(0, settled())),
    'is missing: the checkpoint',
    true,
  ],
  'a dropped partition with new heads': () => [
    rewritten((records) => records.filter(({ partition }) => partition !== partitionOf(settled()))),
    `partition ${partitionOf(settled())}, record 1 is missing`,
    true,
  ],
  'a consistent rewrite': () => [
    rewritten((records) => JSON.parse(JSON.stringify(records).replaceAll('"ü1"', '"someone else"'))),
    'is not the one in the checkpoint',
    true,
  ],
};

// This runs in both tiers, whose histories differ.
describe('audit verify', () => {
  it('accepts an export, also against an earlier checkpoint, and it holds no prompt or key', async () => {
    await ask(gateway, 'steady');
    const later = (await gateway.cli('audit', 'export')).stdout;
    expect(later.length).toBeGreaterThan(exported.text.length);
    const result = await runCommand(['audit', 'verify', written(later), '--checkpoint', checkpoint.path]);
    expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/^OK/) });
    for (const secret of [keyOf('steady'), 'Say hello']) expect(later).not.toContain(secret);
  });

  it('accepts an export as Windows saves it', async () => {
    const path = written(Buffer.from(`\ufeff${exported.text.replaceAll('\n', '\r\n')}`, 'utf16le'));
    expect(await verify(path, checkpoint.path)).toMatch(/^OK/);
  });

  it.each(Object.keys(TAMPERINGS))('exits 1 and names the place of %s', async (name) => {
    const [tampered, message, needsCheckpoint] = TAMPERINGS[name]();
    const options = needsCheckpoint ? ['--checkpoint', checkpoint.path] : [];
    const result = await runCommand(['audit', 'verify', written(tampered), ...options]);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  it('sees a cheaper charge under recomputed hashes, by deciding again', async () => {
    const tampered = rewritten((records) => {
      records[settled() - 1].events[0].call.charge.costMicros = 1;
      return records;
    });
    await expect(verify(written(tampered), undefined)).rejects.toThrow(`line ${settled() + 1}`);
  });

  it('sees any changed byte, any removed line and any swap of neighbours', async () => {
    const bytes = Buffer.from(exported.text);
    const line = fc.nat(lines.length - 2);
    const changes = fc.oneof(
      fc.nat(bytes.length - 1).map((at) => Buffer.from(bytes).fill(bytes[at] ^ 1, at, at + 1)),
      line.map((at) => lines.toSpliced(at, 1)),
      line.map((at) => lines.toSpliced(at, 2, lines[at + 1], lines[at])),
    );
    const isRefused = async (content) => {
      await expect(verify(written(content), undefined)).rejects.toThrow('tampered.jsonl');
    };
    await fc.assert(fc.asyncProperty(changes, isRefused), { seed: 8, numRuns: 90 });
  });
});

describePython('a checker written from the manual alone', () => {
  const check = (path) => startProcess('python3', [CHECKER, path, checkpoint.path]).finished;

  it('accepts the export, and finds the spend that replay finds', async () => {
    const { data } = JSON.parse(
      (await runCommand(['audit', 'replay', exported.path, '--by', 'tenant', '--format', 'json'])).stdout,
    );
    const { code, stdout } = await check(exported.path);
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toEqual(Object.fromEntries(data.map((row) => [row.tenant, row.costMicros])));
  });

  it.each(Object.keys(TAMPERINGS))('refuses %s', async (name) => {
    expect(await check(written(TAMPERINGS[name]()[0]))).toMatchObject({
      code: 1,
      stderr: expect.not.stringContaining('Traceback'),
    });
  });
});
