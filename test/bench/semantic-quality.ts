import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { intervalText, wilsonInterval } from '../../packages/base/intervals.ts';
import { similarityOf } from '../../packages/features/cache/semantic/embed.ts';
import { objectionTo } from '../../packages/features/cache/semantic/guards.ts';
import { ask, configOf } from '../support/cases.ts';
import { spawnGateway } from '../support/gateway.ts';
import { startMockProvider } from '../support/mock-provider.ts';
import { startProcess } from '../support/processes.ts';
import { until } from '../support/waiting.ts';

const DEFAULT_THRESHOLD = 0.92;
const THRESHOLDS = [0.8, 0.85, DEFAULT_THRESHOLD, 0.95];
const DOWNLOAD_WAIT_MS = 600_000;

const { values: options } = parseArgs({
  options: {
    pairs: { type: 'string', default: 'held-out' },
    python: { type: 'string', default: 'python3' },
    'skip-gateway': { type: 'boolean', default: false },
  },
});

interface Pair {
  isSame: boolean;
  stored: string;
  asked: string;
  similarity: number;
  objection: string | undefined;
}

async function readPairs(baseUrl: string): Promise<Pair[]> {
  const text = readFileSync(new URL(`semantic-pairs-${options.pairs}.txt`, import.meta.url), 'utf8');
  const pairs: Pair[] = [];
  for (const line of text.split('\n').filter((each) => /^(?:same|different) /.test(each))) {
    const [label, stored, asked] = line.split(' | ');
    const body = JSON.stringify({ input: [stored, asked] });
    const { data } = await (await fetch(`${baseUrl}/embeddings`, { method: 'POST', body })).json();
    const similarity = similarityOf(data[0].embedding, data[1].embedding);
    pairs.push({ isSame: label === 'same', stored, asked, similarity, objection: objectionTo(stored, asked) });
  }
  return pairs;
}

function summaryOf(pairs: Pair[], hits: Pair[]): string {
  const same = pairs.filter(({ isSame }) => isSame).length;
  const wrong = hits.filter(({ isSame }) => !isSame).length;
  const rate = hits.length === 0 ? 'no hits' : intervalText(wilsonInterval(wrong, hits.length));
  return `${hits.length - wrong} of ${same} paraphrases hit, ${wrong} of ${pairs.length - same} others; false among hits: ${rate}`;
}

/** Each pair as two calls of a user of its own. */
async function hitsThroughGateway(pairs: Pair[], baseUrl: string): Promise<Pair[]> {
  const mock = await startMockProvider();
  const config = configOf(mock, {
    chat: { alias: { cache: { ttl: '1h', wait: '1m', semantic: { embedder: 'minilm' } } } },
    minilm: { provider: { api: 'openai-compatible', baseUrl }, price: { input: 0, output: 0 } },
  });
  const gateway = await spawnGateway({ config });
  const hits: Pair[] = [];
  for (const [index, pair] of pairs.entries()) {
    for (const content of [pair.stored, pair.asked]) {
      const reply = await ask(gateway, 'chat', { user: `user-${index}`, messages: [{ role: 'user', content }] });
      if (reply.headers.get('x-tollgate-cache') === 'semantic-hit') hits.push(pair);
    }
  }
  await Promise.all([gateway.stop(), mock.close()]);
  return hits;
}

const script = fileURLToPath(new URL('semantic-embedder.py', import.meta.url));
const embedder = startProcess(options.python, [script], { env: process.env });
try {
  const listening = (): string | undefined => {
    if (!embedder.alive()) throw new Error(`The embedder ended:\n${embedder.stderr()}`);
    return /http:\S+(?=\n)/.exec(embedder.stdout())?.[0];
  };
  const baseUrl = await until('the embedder', listening, DOWNLOAD_WAIT_MS);
  const pairs = await readPairs(baseUrl);
  for (const threshold of THRESHOLDS) {
    const near = pairs.filter(({ similarity }) => similarity >= threshold);
    const guarded = near.filter(({ objection }) => objection === undefined);
    console.log(`${threshold} without guards: ${summaryOf(pairs, near)}`);
    console.log(`${threshold} with guards:    ${summaryOf(pairs, guarded)}`);
  }
  console.log('\nWhere the guards disagree with the label:');
  for (const { isSame, stored, asked, similarity, objection } of pairs) {
    if (isSame === (objection === undefined)) continue;
    console.log(`${similarity.toFixed(3)} ${isSame ? `refused (${objection})` : 'let through'}: ${stored} | ${asked}`);
  }
  if (!options['skip-gateway']) {
    const hits = await hitsThroughGateway(pairs, baseUrl);
    console.log(`\n${DEFAULT_THRESHOLD} through a gateway: ${summaryOf(pairs, hits)}`);
  }
} finally {
  embedder.child.kill();
}
