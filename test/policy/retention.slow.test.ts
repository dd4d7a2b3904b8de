import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { cached, cacheOf, queryDatabase, saying } from '../cache/support.ts';
import type { CaseClient } from '../support/case-client.ts';
import { outcomeOf } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import type { Reply } from '../support/gateway-client.ts';
import { answer, failWith } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { placesWith, stored } from '../support/stored.ts';
import { until } from '../support/waiting.ts';
import { LETTER, plantedIn } from './planted.ts';

const READER_KEY = 'reader-key-0123456789';
const MARKER = 'marker-7f3a9c';
const KEPT = 'kept-5b1e';
const DIGESTED_USER = 'user-c4d2e8';

const pathOf = (reply: Reply) => `/admin/content/${reply.headers.get('x-tollgate-request-id')}`;
const isGone = async ({ gateway }: CaseClient, reply: Reply) => (await gateway.admin(pathOf(reply))).status === 404;

function contentOf({ gateway }: CaseClient, reply: Reply) {
  return until('stored content', async () => {
    const { status, body } = await gateway.admin(pathOf(reply));
    return status === 200 && body;
  });
}

describeBothWays('Retention', (newCluster) => {
  const settings = { admins: { finance: { secret: READER_KEY, role: 'reader' } } };
  const scene = new Scene({
    newCluster,
    settings,
    env: { TOLLGATE_LOG_LEVEL: 'debug', TOLLGATE_LOG_REQUESTS: 'true' },
  });
  const keeping = (retention = {}) => ({ tenant: { retention: { ttl: '1h', content: true, ...retention } } });

  scene.it('stores content redacted, streamed or not, for admins alone', keeping(), async (client) => {
    client.script(answer({ text: [...`${KEPT} ${LETTER}`] }));
    for (const stream of [false, true]) {
      const reply = await client.ask({ ...saying(LETTER), stream });
      const content = await contentOf(client, reply);
      expect(content.outputs).toMatchObject([{ text: expect.stringContaining(`${KEPT} Dear team, [EMAIL] and`) }]);
      expect(content.request).toContain('Dear team, [EMAIL] and');
      expect(plantedIn(JSON.stringify(content))).toEqual([]);
      expect(outcomeOf(await client.gateway.send(pathOf(reply), { key: READER_KEY }))).toBe('403 forbidden');
    }
  });

  scene.it('cleans a NUL in the stored copy alone, and loses no row', keeping(), async (client) => {
    const nul = 'a\u0000b';
    const harmless = String.raw`a\u0000b`;
    client.script((request, response) => answer({ text: request.body.messages[0].content })(request, response));
    const texts = [nul, harmless, ...Array(8).fill('plain')];
    const replies = await Promise.all(
      texts.map((text) => client.ask({ ...saying(text), user: text, metadata: { [text]: 'x' } })),
    );
    expect(replies.map(({ body }) => body.choices[0].message.content)).toEqual(texts);
    const contents = await Promise.all(replies.map((reply) => contentOf(client, reply)));
    const cleaned = texts.with(0, 'a\ufffdb');
    expect(contents.map(({ outputs }) => outputs[0].text)).toEqual(cleaned);
    expect(contents.map(({ request }) => JSON.parse(request).messages[0].content)).toEqual(cleaned);
    expect([(await client.rows()).length, await client.spentMicros()]).toEqual([10, 30_000]);
  });

  scene.it('ends content and cache entries at the TTL', cached({}, keeping({ ttl: '4s' })), async (client) => {
    const reply = await client.ask();
    await contentOf(client, reply);
    await until('the content to expire', () => isGone(client, reply));
    const rows = `SELECT FROM policy_content WHERE tenant = '${client.name}'`;
    const url = scene.cluster?.databaseUrl;
    if (url) await until('the sweeper', async () => (await queryDatabase(url, rows)).length === 0);
    await until('the entry to expire', async () => cacheOf(await client.ask()) === 'miss');
  });

  const limits = [{ scope: 'user', subject: DIGESTED_USER, window: 'total', calls: 2 }];
  const digesting = cached({}, { ...keeping({ userIds: 'digest' }), limits });
  scene.it('erases one user, and the chain still verifies', digesting, async (client) => {
    const { gateway, name } = client;
    const askAs = (user: string) => client.ask({}, { 'x-tollgate-user': user });
    const hers = await askAs(DIGESTED_USER);
    const his = await askAs('bob');
    await Promise.all([contentOf(client, hers), contentOf(client, his)]);
    const [{ user: digest }] = await client.rows();
    const lookUp = () => gateway.admin(`/admin/users?tenant=${name}&user=${digest}`);
    await until('the mapping', async () => (await lookUp()).body.user === DIGESTED_USER);

    const erased = await gateway.cli('erase', name, DIGESTED_USER, '--format', 'json');
    expect(JSON.parse(erased.stdout)).toMatchObject({ digest, contents: 1, cacheEntries: 1, mappings: 1 });
    expect([await isGone(client, hers), await isGone(client, his), (await lookUp()).status]).toEqual([
      true,
      false,
      404,
    ]);
    expect([cacheOf(await askAs(DIGESTED_USER)), cacheOf(await askAs('bob'))]).toEqual(['miss', 'hit']);
    const overLimit = await client.ask(saying('A third'), { 'x-tollgate-user': DIGESTED_USER });
    expect(outcomeOf(overLimit)).toBe('429 budget_exceeded');

    const { stdout: exported } = await gateway.cli('audit', 'export');
    expect([exported.includes(digest), exported.includes(DIGESTED_USER)]).toEqual([true, false]);
    writeFileSync(join(gateway.folder, 'log.jsonl'), exported);
    expect(await gateway.cli('audit', 'verify', 'log.jsonl')).toMatchObject({ code: 0 });
  });

  const few = { limits: [{ window: 'total', calls: 3 }] };
  scene.it('keeps no word of a prompt or an answer unless asked to', few, async (client) => {
    const outcomes: string[] = [];
    const steps = [
      [failWith(400, {}, `Cannot parse ${MARKER}`), {}],
      [failWith(500, {}, `Choked on ${MARKER}`), {}],
      [answer({ text: MARKER }), { max_tokens: MARKER }],
      [answer({ text: MARKER }), { stream: true }],
      [answer({ toolCalls: [{ id: 'c', name: 'f', arguments: `"${MARKER}"` }] }), {}],
      [answer({ text: MARKER }), {}],
      [answer({ text: MARKER }), {}],
    ] as const;
    for (const [script, fields] of steps) {
      client.script(script);
      outcomes.push(outcomeOf(await client.ask({ ...saying(MARKER), ...fields })).slice(0, 3));
    }
    outcomes.push(outcomeOf(await client.post(`{"messages": ${MARKER}`)).slice(0, 3));
    expect(outcomes.join()).toBe('400,503,400,ok,ok,ok,429,400');
    await client.rows();
    await client.gateway.stop();
    const places = { log: client.gateway.output, ...(await stored(scene)) };
    // Another tenant's stored answer shows that the search can find things.
    expect(placesWith(KEPT, places)).toHaveLength(1);
    expect(placesWith(MARKER, places)).toEqual([]);
  });
});
