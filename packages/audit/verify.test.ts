import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { tempFolder } from '../../test/support/processes.ts';
import { sealRecord } from '../contracts/chain.ts';
import type { EventRecord } from '../contracts/events.ts';
import { KNOWN_RULES, RULES_VERSION } from '../contracts/rules.ts';
import { verifyExport } from './verify.ts';

function goldenRecords(version: number): EventRecord[] {
  const url = new URL(`../../test/simulation/golden/rules-${version}/events.jsonl`, import.meta.url);
  return readFileSync(url, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** Chains the records afresh, as a forger would, so that only deciding them again can find a change. */
function writeExport(records: EventRecord[]): string {
  let prev = records[0].prev;
  const lines = records.map(({ hash: _, ...record }, index) => {
    const { line, hash } = sealRecord({ ...record, seq: index + 1, prev });
    prev = hash;
    return line;
  });
  const header = sealRecord({
    checkpoint: 1,
    logId: 'golden',
    heads: [{ partition: 0, seq: lines.length, hash: prev }],
  });
  const path = join(tempFolder(), 'export.jsonl');
  writeFileSync(path, [header.line, ...lines].join('\n'));
  return path;
}

describe('Verifying an export', () => {
  it.each(KNOWN_RULES)('accepts the golden log of rules $version, and reports its progress', async ({ version }) => {
    const records = goldenRecords(version);
    const progress = [];
    const { heads } = await verifyExport(writeExport(records), { onProgress: (...counts) => progress.push(counts) });
    expect(heads[0].hash).toBe(records.at(-1).hash);
    expect(progress).toEqual(records.map(({ seq }) => [seq, records.length]));
  });

  const records = goldenRecords(RULES_VERSION);
  const switchIndex = records.findIndex(({ events }) => events[0].type === 'RulesSwitched');

  it('refuses records of the new rules that no switch precedes', async () => {
    await expect(verifyExport(writeExport(records.toSpliced(switchIndex, 1)))).rejects.toThrow(
      `record ${switchIndex + 1} is not what its command gives`,
    );
  });

  it('asks for a newer build at a switch to rules that it does not know', async () => {
    const rules = RULES_VERSION + 1;
    const original = records[switchIndex];
    const unknown = {
      ...original,
      command: { ...original.command, rules },
      events: [{ type: 'RulesSwitched', rules }],
    };
    await expect(verifyExport(writeExport(records.with(switchIndex, unknown)))).rejects.toThrow(
      new RegExp(`record ${switchIndex + 1} .*upgrade Tollgate`),
    );
  });
});
