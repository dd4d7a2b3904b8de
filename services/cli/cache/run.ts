import { createInterface } from 'node:readline';
import { OperatorError } from '../../../packages/base/errors.ts';
import { intervalText } from '../../../packages/base/intervals.ts';
import { toTable } from '../../../packages/base/tables.ts';
import type { ReviewReport, Sample } from '../../../packages/features/cache/semantic/review.ts';
import type { CacheStatus } from '../../../packages/features/cache/status.ts';
import { AdminClient, type AdminOptions } from '../admin-client.ts';

const PROMPT = 'Is the stored answer right for what was asked? [y]es, [n]o, [s]kip, [q]uit: ';

export interface CacheOptions extends AdminOptions {
  format: 'table' | 'json';
  tenant?: string;
  model?: string;
  entry?: string;
  all?: boolean;
  count?: string;
}

function print({ format }: CacheOptions, body: unknown, text: string): void {
  process.stdout.write(format === 'json' ? `${JSON.stringify(body)}\n` : text);
}

export async function status(options: CacheOptions): Promise<void> {
  const { tenant, model } = options;
  const client = await AdminClient.connect(options);
  const body = await client.json<{ data: CacheStatus[] }>('/admin/cache', { query: { tenant, model } });
  const rows = body.data.map(({ model, entries, bytes, semantic }) => [
    model,
    entries,
    bytes,
    semantic?.mode ?? null,
    semantic && [semantic.state, semantic.cause ?? []].flat().join(': '),
  ]);
  const table = toTable([['model', 'entries', 'bytes', 'semantic', 'state'], ...rows]);
  print(options, body, rows.length === 0 ? 'No alias has a cache.\n' : table);
}

export async function purge(options: CacheOptions): Promise<void> {
  const { tenant, model, entry, all } = options;
  if (!all && (tenant ?? model ?? entry) === undefined) {
    throw new OperatorError('Say what to purge: --tenant, --model, --entry or --all.');
  }
  const client = await AdminClient.connect(options);
  const query = { tenant, model, entry };
  const body = await client.json<{ purged: number }>('/admin/cache', { method: 'DELETE', query });
  print(options, body, `Purged ${body.purged} ${body.purged === 1 ? 'entry' : 'entries'}.\n`);
}

function sampleText({ id, similarity, served, question, storedQuestion, storedAnswer }: Sample): string {
  const oneLine = (text: string): string => text.replace(/\s+/g, ' ');
  return toTable([
    ['request', `${id}, ${served ? 'served' : 'not served'}, similarity ${similarity.toFixed(3)}`],
    ['asked', oneLine(question)],
    ['stored question', oneLine(storedQuestion)],
    ['stored answer', oneLine(storedAnswer)],
  ]);
}

/** Asks until the user gives a known answer, and returns its first letter. The end of the input means quit. */
async function choiceFrom(lines: AsyncIterator<string>): Promise<string> {
  for (;;) {
    process.stderr.write(PROMPT);
    const { done, value } = await lines.next();
    const choice = done ? 'q' : value.trim().toLowerCase();
    if (/^(?:y|yes|n|no|s|skip|q|quit)$/.test(choice)) return choice.charAt(0);
  }
}

/** The dialogue goes to standard error, so that standard output is the report alone. */
async function judge(client: AdminClient, samples: Sample[]): Promise<void> {
  const input = createInterface({ input: process.stdin, crlfDelay: Infinity });
  const lines = input[Symbol.asyncIterator]();
  try {
    for (const [index, sample] of samples.entries()) {
      process.stderr.write(`\n${index + 1} of ${samples.length}\n${sampleText(sample)}`);
      const choice = await choiceFrom(lines);
      if (choice === 'q') break;
      if (choice === 's') continue;
      const path = `/admin/cache/samples/${encodeURIComponent(sample.id)}`;
      await client.json(path, { method: 'PUT', body: { falseHit: choice === 'n' } });
    }
  } finally {
    input.close();
    process.stderr.write('\n');
  }
}

export async function review(options: CacheOptions): Promise<void> {
  const { tenant, model, count = '' } = options;
  if (!/^\d+$/.test(count)) throw new OperatorError('--count must be a whole number, such as 20');
  const client = await AdminClient.connect(options);
  if (Number(count) > 0) {
    const query = { tenant, model, limit: count };
    const { data } = await client.json<{ data: Sample[] }>('/admin/cache/samples', { query });
    if (data.length > 0) await judge(client, data);
  }
  const report = await client.json<ReviewReport>('/admin/cache/review', { query: { tenant, model } });
  const { reviewed, falseHits, falseHitRate, unreviewed } = report;
  const found =
    falseHitRate === null
      ? 'No semantic hit has been reviewed.'
      : `False hits: ${falseHits} of ${reviewed} reviewed, ${intervalText(falseHitRate)}.`;
  print(options, report, `${found} Waiting for review: ${unreviewed}.\n`);
}
