// Measures the search for vendors' ids in a request, beside the reading of that request.
import { readRequest } from '../../packages/dialects/request/read.ts';
import type { DialectName } from '../../packages/dialects/wire.ts';
import { namedObjectsOf } from '../../packages/pipeline/objects/named.ts';
import { percentile } from './statistics.ts';

const ROUNDS = 7;
const BYTES_IN_A_ROUND = 30_000_000;
const OUTPUT = 'const a = "b"; // some code\n'.repeat(50);

function turns(count: number, turnOf: (id: string) => object[]): object[] {
  return Array.from({ length: count }, (_, turn) => turnOf(String(turn).padStart(50, '0'))).flat();
}

function codexRequest(items: number): object {
  const input = turns(items / 3, (id) => [
    { type: 'reasoning', id: `rs_${id}`, summary: [], encrypted_content: 'A'.repeat(1_400) },
    { type: 'function_call', id: `fc_${id}`, call_id: id, name: 'shell', arguments: '{"cmd":"ls"}' },
    { type: 'function_call_output', call_id: id, output: OUTPUT },
  ]);
  return { store: false, input };
}

const claudeMessages = turns(300, (id) => [
  { role: 'assistant', content: [{ type: 'tool_use', id, name: 'Bash', input: { command: 'ls' } }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: OUTPUT }] },
]);

const REQUESTS: [title: string, dialect: DialectName, fields: object][] = [
  ['Chat, one message', 'chat', { messages: [{ role: 'user', content: 'x'.repeat(1_000) }] }],
  ['Messages, 600 messages', 'messages', { max_tokens: 1, messages: claudeMessages }],
  ['Responses, 600 items', 'responses', codexRequest(600)],
  ['Responses, 6,000 items', 'responses', codexRequest(6_000)],
];

function medianCpuMs(work: () => unknown, repeats: number): string {
  const times = Array.from({ length: ROUNDS }, () => {
    const before = process.cpuUsage();
    for (let repeat = 0; repeat < repeats; repeat++) work();
    const { user, system } = process.cpuUsage(before);
    return (user + system) / repeats / 1_000;
  });
  return percentile(times, 0.5).toPrecision(2);
}

for (const [title, dialect, fields] of REQUESTS) {
  const bytes = Buffer.from(JSON.stringify({ model: 'm', ...fields }));
  const repeats = Math.ceil(BYTES_IN_A_ROUND / bytes.length);
  const request = readRequest(dialect, bytes, {});
  const reading = medianCpuMs(() => readRequest(dialect, bytes, {}), repeats);
  const searching = medianCpuMs(() => namedObjectsOf(request), repeats);
  process.stdout.write(`| ${title}, ${Math.round(bytes.length / 1_000)} KB | ${reading} ms | ${searching} ms |\n`);
}
