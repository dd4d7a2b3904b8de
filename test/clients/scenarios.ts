/** What each test does inside its namespace. A scenario gives what it saw, and the test judges that. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Json } from '../support/json.ts';
import type { Running } from '../support/processes.ts';
import { until } from '../support/waiting.ts';
import { type Answer, type Model, WORD } from './billing-vendor.ts';
import type { ClientName } from './install.ts';
import { Site } from './site.ts';
import { calling, readsNote, TASK } from './task.ts';

const JSON_OUTPUT = ['--output-format', 'stream-json', '--verbose', '--include-partial-messages'];

/** This is over 80 s of output, which no scenario lets run. */
const ENDLESS_TOKENS = 20_000;

const words = (count: number): Answer => ({ text: Array(count).fill(WORD) });

function eventsOf({ stdout }: Running): Json[] {
  const wholeLines = stdout().split('\n').slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line));
}

async function toolTask(client: ClientName, args: string[] = []) {
  const site = await Site.start(readsNote);
  return { ...(await site.run(client, [TASK, ...args]).finished), ...(await site.books()) };
}

/** The key has no user, and `/clear` starts a new session. */
async function sharedKey() {
  const site = await Site.start(
    () => words(3),
    ({ ADA_KEY }) => ({ keys: { everyone: { secret: ADA_KEY } } }),
  );
  const conversation = new Conversation(site);
  for (const text of ['Hello', '/clear', 'Hello again']) await conversation.turn(text);
  await conversation.end();
  const sentIds = site.vendor.calls.map(({ request }) => JSON.parse(request.body.metadata.user_id));
  return { sentIds, ...(await site.books()) };
}

/** `stoppedAfterMs` counts from the first refusal. A client that hangs is ended by the test's own time limit. */
async function refusedTask(site: Site, client: ClientName, args: string[] = []) {
  const finished = await site.run(client, [TASK, ...args]).finished;
  const stoppedAt = Date.now();
  const books = await site.books();
  const refusedAt = Math.min(...books.rows.map(({ at }) => Date.parse(at)));
  return { ...finished, ...books, stoppedAfterMs: stoppedAt - refusedAt };
}

async function spentBudget(client: ClientName, args: string[] = []) {
  const site = await Site.start(readsNote);
  await site.spend(5);
  return refusedTask(site, client, args);
}

/** The key is revoked while the first answer streams. */
async function revokedKey(client: ClientName) {
  const site = await Site.start(() => words(ENDLESS_TOKENS));
  const { finished } = site.run(client, [TASK]);
  await until('the first call', () => site.vendor.calls.length > 0);
  await site.revokeAda();
  const output = await finished;
  await until('the stream to end', () => site.vendor.calls.every(({ state }) => state !== 'running'));
  return { ...output, states: site.vendor.calls.map(({ state }) => state) };
}

/** The amount holds "500", which opencode takes for a server's error. */
async function smallBucket(client: ClientName) {
  return refusedTask(await Site.start(readsNote, { limits: [{ id: 'pace', rate: 'minute', tokens: 500 }] }), client);
}

/** Bob's two calls hold nearly all of the team's $4 until Ada has been refused. Without `maxWait`, her client must wait. */
async function busyBudget(client: ClientName) {
  let wasRefused = false;
  const model: Model = (prompt, request) =>
    prompt.texts.includes('I am Bob') ? { ...words(1), mayEnd: () => wasRefused } : readsNote(prompt, request);
  const site = await Site.start(model, { reserve: 'worst-case', maxWait: '0s', limits: [{ window: 'day', usd: 4 }] });
  const messages = [{ role: 'user', content: 'I am Bob' }];
  const body = { model: 'opus', max_tokens: 99_875, stream: true, messages };
  const bobs = [1, 2].map(() => site.gateway.post('/v1/messages', site.keys.BOB_KEY, body));
  await until("Bob's calls", () => site.vendor.calls.length === bobs.length);
  const { finished } = site.run(client, [TASK]);
  wasRefused = await until('a refusal', async () => (await site.calls({ status: 'refused' })).length > 0, 60_000, 250);
  await Promise.all(bobs);
  return { ...(await finished), ...(await site.books()) };
}

/** No subagent's stream ends until all four are open at the vendor. Without `maxWait`, nothing can hide a 429. */
async function fourSubagents() {
  let mostAtOnce = 0;
  const mayEnd = (): boolean => {
    const open = site.vendor.calls.filter(({ state }) => state === 'running');
    const agents = new Set(open.flatMap(({ request }) => /Look at part \d/.exec(request.prompt.texts.join()) ?? []));
    mostAtOnce = Math.max(mostAtOnce, agents.size);
    return mostAtOnce === 4;
  };
  const model: Model = ({ texts, results }) => {
    const [, part] = /Look at part (\d)/.exec(texts.join()) ?? [];
    if (part !== undefined) return { text: [...words(100).text, ` found-${part}`], mayEnd };
    if (results.length > 0) return { text: results.map((result) => ` ${/found-\d/.exec(result)}`) };
    const tasks = [1, 2, 3, 4].map((n) => ({
      description: 'Look',
      prompt: `Look at part ${n}`,
      run_in_background: false,
    }));
    return { calls: tasks.map((task) => calling('Agent', task)) };
  };
  const site = await Site.start(model, { maxWait: '0s' });
  const finished = await site.run('claude-code', ['Split the work']).finished;
  const outputLimits = site.vendor.calls.map(({ request }) => request.prompt.outputLimit);
  return { ...finished, ...(await site.books()), mostAtOnce, outputLimits };
}

/** One process of Claude Code, driven as its own SDK drives it. */
class Conversation {
  readonly #claude: Running;

  constructor(site: Site) {
    this.#claude = site.run('claude-code', ['--input-format', 'stream-json', ...JSON_OUTPUT], true);
  }

  get results(): Json[] {
    return eventsOf(this.#claude).filter(({ type }) => type === 'result');
  }

  /** `meanwhile` runs once the message has been sent. */
  async turn(content: string, meanwhile?: () => Promise<void>): Promise<void> {
    const before = this.results.length;
    this.#send({ type: 'user', message: { role: 'user', content } });
    await meanwhile?.();
    await until(`the end of the turn "${content}"`, () => this.results.length > before);
  }

  /** This is what Esc does, once some of the answer is on the screen. */
  async interruptAnswer(afterMs: number): Promise<void> {
    const shown = this.#claude.stdout().length;
    await until('the answer to start', () => this.#claude.stdout().includes('"text_delta"', shown));
    await sleep(afterMs);
    this.#send({ type: 'control_request', request_id: `esc-${shown}`, request: { subtype: 'interrupt' } });
  }

  end(): Running['finished'] {
    this.#claude.child.stdin.end();
    return this.#claude.finished;
  }

  #send(message: object): void {
    this.#claude.child.stdin.write(`${JSON.stringify(message)}\n`);
  }
}

async function tenInterruptions() {
  const site = await Site.start(({ texts }) =>
    texts.join().includes('Sum up') ? { text: ['Done'] } : words(ENDLESS_TOKENS),
  );
  const conversation = new Conversation(site);
  for (let turn = 0; turn < 10; turn++)
    await conversation.turn('Go on', () => conversation.interruptAnswer(turn * 100));
  await conversation.turn('Sum up');
  const { code } = await conversation.end();
  const books = await site.books();
  const states = site.vendor.calls.map(({ state }) => state);
  return { code, lastResult: conversation.results.at(-1).result, states, ...books };
}

/** The model never stops calling tools, and each result adds to the prompt. */
async function wholeBudget() {
  const model: Model = ({ results }) => ({
    ...words(10),
    calls: [calling('Bash', { command: `seq ${results.length} ${results.length + 500}` })],
  });
  const site = await Site.start(model, { maxWait: '0s' });
  return { ...(await site.run('claude-code', ['Keep going']).finished), ...(await site.books()) };
}

async function runaway(spentUsd: number) {
  const site = await Site.start(() => words(ENDLESS_TOKENS));
  await site.spend(spentUsd);
  const claude = site.run('claude-code', [...JSON_OUTPUT, 'Write for ever']);
  await claude.finished;
  const events = eventsOf(claude);
  const streamed = events.flatMap(({ event }) => event ?? []);
  return {
    endings: streamed.flatMap(({ type, delta }) =>
      /^message_(delta|stop)$/.test(type) ? (delta?.stop_reason ?? type) : [],
    ),
    shownTokens: streamed.filter(({ delta }) => delta?.type === 'text_delta').length,
    result: events.at(-1).result,
    ...(await site.books()),
    calls: site.vendor.calls.map(({ request, state }) => ({ outputLimit: request.prompt.outputLimit, state })),
  };
}

/** Gemini CLI stops an answer that repeats itself, so this one counts after its first words. */
async function plainRunaway(client: ClientName, spentUsd: number) {
  const numbers = Array.from({ length: ENDLESS_TOKENS }, (_, count) => count.toString(36).padStart(WORD.length));
  const text = [...words(11).text, ...numbers];
  const site = await Site.start((prompt) => (prompt.tools.length === 0 ? readsNote(prompt) : { text }));
  await site.spend(spentUsd);
  return { ...(await site.run(client, ['Write for ever']).finished), ...(await site.books()) };
}

export const SCENARIOS = {
  toolTask,
  sharedKey,
  spentBudget,
  revokedKey,
  smallBucket,
  busyBudget,
  fourSubagents,
  tenInterruptions,
  wholeBudget,
  runaway,
  plainRunaway,
};
