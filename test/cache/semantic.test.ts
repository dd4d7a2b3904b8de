import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { CaseClient } from '../support/case-client.ts';
import { type Case, configOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { runCommand } from '../support/command.ts';
import { answer, failWith } from '../support/mock-provider.ts';
import { tempFolder } from '../support/processes.ts';
import { Scene } from '../support/scene.ts';
import { until } from '../support/waiting.ts';
import { bagOfWords, cached, cacheOf, embedding, numbered, saying, textOf } from './support.ts';

const QUESTION = 'How do I reset the password of my account?';
const PARAPHRASE = 'How can I reset the password of my account?';
const EMBEDDER = { price: { input: 1, output: 0 }, provider: { region: 'us' } };

async function asked(client: CaseClient, ...questions: string[]): Promise<string> {
  const found: unknown[] = [];
  for (const question of questions) found.push(cacheOf(await client.ask(saying(question))));
  return found.join();
}

async function statusOf({ gateway, name }: CaseClient) {
  return (await gateway.admin(`/admin/cache?model=${name}`)).body.data[0].semantic;
}

describe('The semantic cache', () => {
  const clock = testClock();
  const scene = new Scene({ clock });
  let count = 0;

  /** A test with an alias, and an embedder of its own. */
  function test(
    title: string,
    { semantic, ...given }: Case & { semantic?: object },
    run: (client: CaseClient, embedder: CaseClient) => Promise<void>,
  ): void {
    const name = `embedder-${++count}`;
    const embedder = scene.add(EMBEDDER, name);
    scene.it(title, cached({ semantic: { embedder: name, threshold: 0.75, ...semantic } }, given), (client) => {
      client.script(numbered());
      embedder().script(embedding());
      return run(client, embedder());
    });
  }

  test('answers a paraphrase, and meters its embeddings and its test', {}, async (client, embedder) => {
    expect(await statusOf(client)).toMatchObject({ state: 'untested' });
    const first = await client.ask(saying(QUESTION));
    const second = await client.ask(saying(PARAPHRASE));
    expect([cacheOf(first), cacheOf(second), textOf(second)]).toEqual(['miss', 'semantic-hit', 'answer 1']);
    expect(Object.fromEntries(first.headers)).toMatchObject({
      'x-tollgate-cost-micros': '3020',
      'x-tollgate-trail': `${client.name}/${client.name}=ok`,
    });
    expect(second.headers.get('x-tollgate-cost-micros')).toBe('10');
    expect(await asked(client, QUESTION)).toBe('hit');
    const embedded = { step: 'embedding', model: embedder.name, costMicros: 10 };
    const hit = { status: 'cached', costMicros: 0, savedMicros: 3_000 };
    expect(await client.rows()).toMatchObject([embedded, embedded, { costMicros: 3_000 }, embedded, hit, hit]);
    expect(await statusOf(client)).toMatchObject({ state: 'on', unreviewed: 1 });
    expect(await asked(client, 'Tell me about the history of glass')).toBe('miss');
    expect(cacheOf(await client.ask(saying(PARAPHRASE), { 'cache-control': 'no-cache' }))).toBe('miss');
  });

  test('V18: answers no paraphrase with an empty answer', {}, async (client) => {
    client.script(answer({ text: '' }));
    expect(await asked(client, QUESTION, PARAPHRASE)).toBe('miss,miss');
  });

  test(
    'misses on a negation, quantity, year, order, weekday or name, however similar',
    {},
    async (client, embedder) => {
      embedder.script(embedding((text) => bagOfWords(text.includes('shop') ? 'shop' : text)));
      const base = 'Can Alice pick up 2 lamps of the 2024 range, order 48213, at the shop on Monday?';
      const changes = [
        ['Alice pick', 'Alice not pick'],
        ['2 lamps', '3 lamps'],
        ['2024', '2025'],
        ['48213', '48214'],
        ['Monday', 'Tuesday'],
        ['Alice', 'Robert'],
      ];
      const others = changes.map(([from, to]) => base.replace(from, to));
      expect(await asked(client, base, ...others)).toBe(Array(7).fill('miss').join());
      expect(textOf(await client.ask(saying(others[5].replace('Can', 'Could'))))).toBe('answer 7');
    },
  );

  test('lets only the last user message differ', { otherKeys: { other: {} } }, async (client) => {
    const turn = (earlier: string, text: string) => ({
      messages: [
        { role: 'user', content: earlier },
        { role: 'assistant', content: 'Go on' },
        { role: 'user', content: [{ type: 'text', text }] },
      ],
    });
    const paraphrase = turn('Hello', `${PARAPHRASE} \u0000`);
    await client.ask(turn('Hello', `${QUESTION} \u0000`));
    const replies = [
      await client.ask(turn('Hello!', PARAPHRASE)),
      await client.ask({ ...paraphrase, temperature: 0 }),
      await client.ask(paraphrase, { 'x-tollgate-user': 'ann' }),
      await client.withKey('other').ask(paraphrase),
      await client.ask(paraphrase),
    ];
    expect(replies.map(cacheOf).join()).toBe('miss,miss,miss,miss,semantic-hit');
  });

  test('stays off with an embedder that gives every capitalised word one vector', {}, async (client, embedder) => {
    embedder.script(embedding((text) => bagOfWords(text.replace(/\b[A-Z]\w*/g, 'name'))));
    expect(await asked(client, QUESTION, PARAPHRASE, QUESTION)).toBe('miss,miss,hit');
    expect(embedder.seen).toHaveLength(1);
    expect(await statusOf(client)).toMatchObject({ state: 'rejected', cause: expect.stringContaining('a name') });
    await until('the log line', () => client.gateway.output.includes('the semantic cache stays off'));
  });

  test('stays off with an embedder that sends no vectors', {}, async (client, embedder) => {
    embedder.script(embedding(() => [0, 0]));
    expect(await asked(client, QUESTION, PARAPHRASE)).toBe('miss,miss');
    expect(await statusOf(client)).toMatchObject({ state: 'unavailable', cause: expect.stringContaining('vector') });
  });

  test('misses while its embedder fails', {}, async (client, embedder) => {
    await asked(client, QUESTION);
    embedder.script(failWith(500));
    const reply = await client.ask(saying(PARAPHRASE));
    expect([cacheOf(reply), textOf(reply)]).toEqual(['miss', 'answer 2']);
  });

  test('voids its vectors when the model behind the embedder changes', {}, async (client, embedder) => {
    await asked(client, QUESTION);
    // Only the test's texts move, so the stored vector would still match.
    embedder.script(
      embedding((text) => (text.includes('password') ? bagOfWords(text) : bagOfWords(text).reverse()), 'new'),
    );
    const fresh = { 'cache-control': 'no-cache' };
    await client.ask(saying('Something else'), fresh);
    expect(await asked(client, PARAPHRASE, `Please: ${PARAPHRASE}`, QUESTION)).toBe('miss,semantic-hit,hit');
    await until('the log line', () => client.gateway.output.includes('the embedder has changed'));
  });

  const european = { provider: { region: 'eu' }, key: { regions: ['eu'] } };
  test("sends no question to an embedder outside the key's regions", european, async (client, embedder) => {
    expect(await asked(client, QUESTION, PARAPHRASE, QUESTION)).toBe('miss,miss,hit');
    expect(embedder.seen).toEqual([]);
  });

  test('leaves a long message to the exact cache', { semantic: { maxCharacters: 20 } }, async (client, embedder) => {
    expect(await asked(client, QUESTION, PARAPHRASE)).toBe('miss,miss');
    expect(embedder.seen).toEqual([]);
  });

  test('in shadow mode serves nothing, and keeps samples for review', {
    semantic: { mode: 'shadow' },
  }, async (client) => {
    const { gateway, name } = client;
    for (const question of [QUESTION, PARAPHRASE, `${QUESTION} Thanks`, `Hi. ${QUESTION}`]) {
      expect(cacheOf(await client.ask({ ...saying(question), stream: true }))).toBe('miss');
    }
    const { data } = (await gateway.admin(`/admin/cache/samples?model=${name}`)).body;
    expect(data).toHaveLength(3);
    expect(data).toContainEqual(
      expect.objectContaining({
        question: PARAPHRASE,
        storedQuestion: QUESTION,
        storedAnswer: 'answer 1',
        served: false,
      }),
    );
    const env = { TOLLGATE_URL: gateway.url, TOLLGATE_ADMIN_KEY: gateway.adminKey };
    const review = await runCommand(['cache', 'review', '--model', name], { env, input: 'y\r\nperhaps\ns\nNo\n' });
    expect(review.stderr).toContain(PARAPHRASE);
    expect(review.stdout).toBe(
      'False hits: 1 of 2 reviewed, 50.0% (95% interval 9.5% to 90.5%). Waiting for review: 1.\n',
    );

    await gateway.admin(`/admin/cache?tenant=${name}`, { method: 'DELETE' });
    expect(await statusOf(client)).toMatchObject({ unreviewed: 0, reviewed: 2, falseHits: 1 });
    const late = await gateway.admin(`/admin/cache/samples/${data[0].id}`, { method: 'PUT', body: { falseHit: true } });
    expect(late.status).toBe(404);
  });

  test('offers no sample for review beside a later answer', {}, async (client, embedder) => {
    expect(await asked(client, QUESTION, PARAPHRASE)).toBe('miss,semantic-hit');
    clock.advance(1);
    // Without a new vector, nothing takes the old one's samples with it.
    embedder.script(failWith(400));
    await client.ask(saying(QUESTION), { 'cache-control': 'no-cache' });
    expect(await statusOf(client)).toMatchObject({ unreviewed: 0 });
    expect((await client.gateway.admin(`/admin/cache/samples?model=${client.name}`)).body.data).toEqual([]);
  });

  it('is refused with an embedder that is unknown, or has no embeddings', async () => {
    const config = configOf(scene.mock, {
      typo: cached({ semantic: { embedder: 'nowhere' } }),
      unfit: cached({ semantic: { embedder: 'claude' } }),
      claude: { provider: { api: 'anthropic' } },
    });
    const file = join(tempFolder(), 'tollgate.json');
    writeFileSync(file, JSON.stringify(config));
    const { code, stdout, stderr } = await runCommand(['check', '--config', file]);
    expect(code).toBe(1);
    expect(stdout + stderr).toMatch(/unknown model alias "nowhere".*cannot get embeddings/s);
  });
});
