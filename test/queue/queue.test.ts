import { describe, expect, it } from 'vitest';
import { testClock } from '../support/clock.ts';
import { tally } from '../support/json.ts';
import { answer, failWith, inTurn, usage } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { times } from '../support/waiting.ts';
import { Callers, ONE_AT_A_TIME, queued } from './support.ts';

const QUEUED_MS = 'x-tollgate-queued-ms';
const RATE_LIMITED = { status: 429, code: 'rate_limited' };

describe('The queue', () => {
  const clock = testClock();
  const organisationLimit = { ...ONE_AT_A_TIME, models: ['shared'] };
  const scene = new Scene({ clock, settings: { maxConcurrentCalls: 160, limits: [organisationLimit] } });

  scene.it("waits for another call's hold, says how long, and writes no refusal", queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second');
    expect((await finish()).headers.has(QUEUED_MS)).toBe(false);
    const { status, headers } = await reply;
    expect(status).toBe(200);
    expect(Number(headers.get(QUEUED_MS))).toBeGreaterThan(0);
    expect(headers.get('x-tollgate-trail')).toMatch(/=queued,.*=ok$/);
    expect(await callers.statuses()).toEqual(['ok', 'ok']);
    expect(await callers.metric(`tollgate_queue_waits_total{tenant="${client.name}",outcome="admitted"}`)).toBe(1);
  });

  scene.it('paces streams to a bucket', queued([{ rate: 'second', calls: 50, burst: 1 }]), async (client) => {
    const request = { model: client.name, messages: [{ role: 'user' as const, content: 'Hello' }] };
    const texts = await times(6, () => client.sdk.chat.completions.stream(request).finalContent());
    expect(texts).toEqual(Array(6).fill('Hello there'));
    expect((await client.rows()).map(({ status }) => status)).toEqual(Array(6).fill('ok'));
  });

  scene.it(
    "refuses with one row when a key's own maxWait is up, and at once where that is 0s",
    { ...queued(), otherKeys: { brief: { maxWait: '100ms' }, never: { maxWait: '0s' } } },
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first');
      const brief = await callers.send('brief', { key: 'brief' });
      expect(brief).toMatchObject(RATE_LIMITED);
      expect(Number(brief.headers.get(QUEUED_MS))).toBeGreaterThanOrEqual(100);
      const never = await callers.send('never', { key: 'never' });
      expect(never).toMatchObject(RATE_LIMITED);
      expect(never.headers.has(QUEUED_MS)).toBe(false);
      await finish();
      expect(tally(await callers.statuses())).toEqual({ ok: 1, rate_limited: 2 });
    },
  );

  scene.it('does not wait for a bucket that refills too late', queued([{ rate: 'hour', calls: 1 }]), async (client) => {
    const callers = new Callers(client);
    await callers.send('first');
    const late = await callers.send('late');
    expect(late).toMatchObject(RATE_LIMITED);
    expect(late.headers.has(QUEUED_MS)).toBe(false);
    expect(await callers.statuses()).toEqual(['ok', 'rate_limited']);
  });

  scene.it('does not wait for a spent budget, even behind others', queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second');
    const tooLarge = await callers.send('too large', { tokens: 101 });
    expect(tooLarge.code).toBe('budget_exceeded');
    expect(tooLarge.headers.has(QUEUED_MS)).toBe(false);
    await Promise.all([finish(), reply]);
  });

  scene.it("bounds one user's waiting calls, and lets another's one go second", queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const flood = times(20, () => callers.send('flood', { user: 'ann' }));
    await callers.untilWaiting(20);
    expect(await callers.send('extra', { user: 'ann' })).toMatchObject({
      ...RATE_LIMITED,
      message: expect.stringContaining('the queue is full: this user may have 20 calls waiting'),
    });
    const { reply } = await callers.enqueue('single', { user: 'bob' });
    await Promise.all([finish(), flood, reply]);
    expect(callers.served.slice(0, 3)).toEqual(['first', 'flood', 'single']);
    expect(tally(await callers.statuses())).toEqual({ ok: 22, rate_limited: 1 });
  });

  scene.it(
    'serves by priority',
    { ...queued(), otherKeys: { low: { priority: 'low' }, high: { priority: 'high' } } },
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first');
      const waiting = await times(
        3,
        (index) => {
          const key = ['low', 'app', 'high'][index];
          return callers.enqueue(key, { key });
        },
        1,
      );
      await Promise.all([finish(), ...waiting.map(({ reply }) => reply)]);
      expect(callers.served).toEqual(['first', 'high', 'app', 'low']);
    },
  );

  scene.it('keeps a small call that would fit behind a large one', queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first', { tokens: 10 });
    const large = await callers.enqueue('large', { user: 'ann' });
    const small = await callers.enqueue('small', { user: 'bob', tokens: 10 });
    await Promise.all([finish(), large.reply, small.reply]);
    expect(callers.served).toEqual(['first', 'large', 'small']);
  });

  scene.it(
    "lets a user's own limit block nobody else",
    queued([{ ...ONE_AT_A_TIME, scope: 'user' }]),
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first', { user: 'ann' });
      const { reply } = await callers.enqueue('second', { user: 'ann' });
      expect((await callers.send('other', { user: 'bob' })).headers.has(QUEUED_MS)).toBe(false);
      await Promise.all([finish(), reply]);
      expect(callers.served).toEqual(['first', 'other', 'second']);
    },
  );

  const shared = scene.add(queued([]), 'shared');
  it("waits for the organisation's limit, and writes no refusal", async () => {
    const callers = new Callers(shared());
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second');
    await Promise.all([finish(), reply]);
    expect(await callers.statuses()).toEqual(['ok', 'ok']);
    await times(6, (index) => callers.send(`crowd-${index}`));
    expect(tally(await callers.statuses())).toEqual({ ok: 8 });
  });

  const cached = {
    ...queued(),
    alias: { cache: { ttl: '1m' } },
    otherKeys: { brief: { maxWait: '1s' } },
  };
  scene.it('waits only once for requests that follow an identical one in the cache', cached, async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const before = await callers.metric('tollgate_queue_wait_seconds_sum');
    const replies = await times(3, () => callers.send('same', { key: 'brief' }));
    expect(replies).toMatchObject(Array(3).fill(RATE_LIMITED));
    // Three whole waits, one after another, would take 3 s.
    expect((await callers.metric('tollgate_queue_wait_seconds_sum')) - before).toBeLessThan(2.5);
    await finish();
  });

  scene.it('gives up the place of a caller that leaves, and takes no hold for it', queued(), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first', { tokens: 10 });
    const leaving = new AbortController();
    await callers.enqueue('large', { signal: leaving.signal });
    const small = await callers.enqueue('small', { tokens: 10 });
    leaving.abort();
    expect((await small.reply).status).toBe(200);
    await finish();
    expect(callers.served).toEqual(['first', 'small']);
    expect(await client.limit()).toMatchObject({ held: 0 });
    expect(tally(await callers.statuses())).toEqual({ ok: 2, cancelled: 1 });
  });

  scene.it('refuses a key that is revoked meanwhile', { ...queued(), otherKeys: { doomed: {} } }, async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second', { key: 'doomed' });
    await client.gateway.admin(`/admin/tenants/${client.name}/keys/doomed`, { method: 'DELETE' });
    await finish();
    expect(await reply).toMatchObject({ status: 401, code: 'invalid_api_key' });
    expect(callers.served).toEqual(['first']);
  });

  scene.it(
    "tries the next target before it waits for one provider's limit, and takes the first that has room",
    (_, name) => ({ ...queued([{ ...ONE_AT_A_TIME, provider: name }]), backup: {} }),
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first');
      client.scriptBackup(inTurn(answer(), failWith(503)));
      const { headers } = await callers.send('second');
      expect(headers.get('x-tollgate-provider')).toBe(`${client.name}-backup`);
      expect(headers.has(QUEUED_MS)).toBe(false);
      const { reply } = await callers.enqueue('third');
      await finish();
      expect((await reply).headers.get('x-tollgate-provider')).toBe(client.name);
    },
  );

  scene.it(
    "skips a cascade's draft instead of waiting for its provider's limit",
    (_, name) => ({
      ...queued([{ ...ONE_AT_A_TIME, provider: name }]),
      target: { cheap: true },
      alias: { cascade: {} },
      backup: {},
    }),
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first');
      const { headers } = await callers.send('second');
      expect(headers.get('x-tollgate-cascade')).toBe('skipped=no-draft');
      expect(headers.has(QUEUED_MS)).toBe(false);
      await finish();
    },
  );

  scene.it(
    "spends one maxWait over all of a request's attempts",
    { ...queued([{ rate: 'minute', calls: 1 }], '1m'), backup: {} },
    async (client) => {
      // With the clock stopped, each attempt needs a wait of exactly maxWait, which only the first has left.
      clock.set(new Date(clock.now()).toISOString());
      const callers = new Callers(client);
      await callers.send('first');
      client.script((_, response) => response.end('not an answer'));
      const { reply } = await callers.enqueue('second');
      clock.advance(60_000);
      const refused = await reply;
      expect(refused).toMatchObject(RATE_LIMITED);
      expect(refused.headers.get('x-tollgate-trail')).toMatch(/=queued,.*=bad_answer,.*-backup=rate_limited$/);
    },
  );

  scene.it(
    "keeps no breaker's probe while it waits",
    {
      ...queued([{ scope: 'user', subject: 'ann', ...ONE_AT_A_TIME }]),
      provider: { breaker: { openFor: '10s' } },
    },
    async (client) => {
      const callers = new Callers(client);
      const finish = await callers.occupy('first', { user: 'ann' });
      client.script(failWith(503));
      await times(5, () => callers.send('failing'), 1);
      expect((await callers.send('shut out')).headers.get('x-tollgate-trail')).toMatch(/breaker_open/);
      clock.advance(10_001);
      client.script(answer({ usage: usage(1, 0) }));
      const { reply } = await callers.enqueue('second', { user: 'ann' });
      expect((await callers.send('probe')).status).toBe(200);
      await finish();
      expect((await reply).status).toBe(200);
    },
  );

  // This one stops the gateway, so it comes last.
  scene.it('answers its calls at once in a drain', queued(undefined, '10m'), async (client) => {
    const callers = new Callers(client);
    const finish = await callers.occupy('first');
    const { reply } = await callers.enqueue('second');
    const stopped = client.gateway.stop();
    expect(await reply).toMatchObject(RATE_LIMITED);
    expect((await finish()).status).toBe(200);
    await stopped;
  });
});
