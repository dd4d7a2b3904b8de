// The headers and bodies here are those that the pinned clients send. clients.slow.test.ts runs the clients themselves.
import { randomUUID } from 'node:crypto';
import Anthropic from '@anthropic-ai/sdk';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { labelSchema } from '../../packages/base/text.ts';
import { stableUser } from '../../packages/dialects/request/stable-user.ts';
import { clientOf } from '../../packages/pipeline/callers/client.ts';
import { parseConfig } from '../../services/gateway/load-config.ts';
import type { CaseClient } from '../support/case-client.ts';
import { CHAT, chatBody, configOf, outcomeOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { sendJson } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { until } from '../support/waiting.ts';

const CLAUDE_CODE = { 'user-agent': 'claude-cli/2.1.358 (external, sdk-cli)' };
const CODEX = { 'user-agent': 'codex_exec/0.177.3 (Debian 12.0.0; x86_64) unknown (codex_exec; 0.177.3)' };
const OPENCODE = { 'user-agent': 'opencode/1.19.5 ai-sdk/provider-utils/4.0.23 runtime/bun/1.4.4' };

const DEVICE = '31bf5aa47b54c1960eb27f43fa748062f76bb619e0580193daf3d523be7f2748';
const ACCOUNT = '7d0c2a9e-5b1f-4c3d-8e6a-0f9b8c7d6e5f';
const ONE_CALL_EACH = [{ scope: 'user', window: 'day', calls: 1 }];

function newSession(device: string, account = ''): string {
  const ids = { device_id: device, account_uuid: account, session_id: randomUUID(), cc_entrypoint: 'sdk-cli' };
  return JSON.stringify(ids);
}

describe('A person behind each call', () => {
  const scene = new Scene({ clock: testClock('2030-06-03T17:00:00Z') });

  const twoPeople = { limits: ONE_CALL_EACH, key: { user: 'ada' }, otherKeys: { bob: { user: 'bob' } } };
  scene.it("Q13: a key's user beats the header and the body, and has figures of their own", twoPeople, async (ada) => {
    const bob = ada.withKey('bob');
    expect(outcomeOf(await ada.ask({ user: 'bob' }, CODEX))).toBe('ok');
    expect(outcomeOf(await ada.ask({}, { 'x-tollgate-user': 'bob' }))).toBe('429 budget_exceeded');
    expect(await ada.limit()).toMatchObject({ subject: 'ada', spent: 1 });
    expect(await bob.limit(undefined, { 'x-tollgate-user': 'ada' })).toMatchObject({ subject: 'bob', spent: 0 });
    expect(outcomeOf(await bob.ask({}, CODEX))).toBe('ok');
    expect((await ada.rows({ status: 'ok' })).map(({ user }) => user).sort()).toEqual(['ada', 'bob']);
  });

  scene.it(
    "Q13: Claude Code's sessions are one user, and the provider gets the id as it was sent",
    (mock) => ({ limits: ONE_CALL_EACH, provider: { api: 'anthropic', baseUrl: mock.origin } }),
    async (client) => {
      const usage = { input_tokens: 1, output_tokens: 1 };
      client.script((_, response) => sendJson(response, 200, { type: 'message', content: [], usage }));
      const sessions = [newSession(DEVICE), newSession(DEVICE), newSession('a', ACCOUNT), newSession('b', ACCOUNT)];
      const outcomes: string[] = [];
      for (const user_id of sessions) {
        const body = chatBody(client.name, { max_tokens: 10, metadata: { user_id } });
        outcomes.push(outcomeOf(await client.gateway.post('/v1/messages', client.key, body, CLAUDE_CODE)));
      }
      expect(outcomes).toEqual(['ok', '429 budget_exceeded', 'ok', '429 budget_exceeded']);
      expect(client.seen.map(({ body }) => body.metadata.user_id)).toEqual([sessions[0], sessions[2]]);
      expect(new Set((await client.rows()).map(({ user }) => user))).toEqual(new Set([DEVICE, ACCOUNT]));
    },
  );

  async function userBehind({ gateway, name }: CaseClient, digest: string): Promise<string | undefined> {
    return (await gateway.admin(`/admin/users?tenant=${name}&user=${digest}`)).body.user;
  }

  const digesting = { tenant: { retention: { userIds: 'digest' } }, key: { user: 'ada@example.com' } };
  scene.it("Q13: a key's user reaches the log only as a digest, and can be erased", digesting, async (client) => {
    const { gateway, name } = client;
    const made = await gateway.cli('keys', 'create', name, 'second', '--user', 'bob@example.com', '--json');
    const { secret, user: bob } = JSON.parse(made.stdout);
    await gateway.admin(`/admin/tenants/${name}/keys/second`, { method: 'PATCH', body: { priority: 'low' } });
    await gateway.post(CHAT, secret, chatBody(name));
    await client.ask();
    const [[ofBob], [ofAda]] = await Promise.all(['second', 'app'].map((key) => client.rows({ key })));
    expect(ofBob.user).toBe(bob);
    await until('the mapping', async () => (await userBehind(client, bob)) === 'bob@example.com');
    expect(await userBehind(client, ofAda.user)).toBe('ada@example.com');

    const erased = await gateway.admin('/admin/erasures', { body: { tenant: name, user: 'bob@example.com' } });
    expect(erased.body).toMatchObject({ digest: bob, mappings: 1 });
    expect(await userBehind(client, bob)).toBeUndefined();
    const { stdout: log } = await gateway.cli('audit', 'export');
    expect([log.includes(bob), /(ada|bob)@example/.test(log)]).toEqual([true, false]);
  });

  scene.it("Q13: a limit for a key's user binds as digests go on and off", {}, async ({ gateway, name }) => {
    const patch = (body: object) => gateway.admin('/admin/tenants/switching', { method: 'PATCH', body });
    const limits = [{ scope: 'user', subject: 'eve', window: 'day', calls: 0 }];
    await gateway.admin('/admin/tenants', { body: { name: 'switching', limits } });
    const { body: key } = await gateway.admin('/admin/tenants/switching/keys', { body: { name: 'k', user: 'eve' } });
    for (const change of [{ retention: { userIds: 'digest' } }, { retention: null, limits }]) {
      expect((await patch(change)).body.keys.k.user).toMatch(/^hmac:/);
      expect(outcomeOf(await gateway.post(CHAT, key.secret, chatBody(name)))).toBe('429 budget_exceeded');
    }
  });

  scene.it('sets and unsets a user, a priority and a wait with `tollgate keys`', {}, async ({ gateway, name }) => {
    const options = ['--user', 'ada', '--priority', 'high', '--max-wait', '20s', '--json'];
    const created = await gateway.cli('keys', 'create', name, 'hers', ...options);
    expect(JSON.parse(created.stdout)).toMatchObject({ user: 'ada', priority: 'high', maxWait: '20s' });
    expect((await gateway.cli('keys', 'list', name)).stdout).toMatch(/hers .* ada\b/);
    const changed = await gateway.cli('keys', 'change', name, 'hers', '--unset', 'user,priority,maxWait', '--json');
    expect(changed.stdout).not.toMatch(/user|priority|maxWait/);
    expect((await gateway.cli('keys', 'change', name, 'hers', '--priority', 'top')).stderr).toMatch(/priority.*high/);
  });

  scene.it('logs the calling program', {}, async (client) => {
    const { gateway, name, key } = client;
    const messages = [{ role: 'user' as const, content: 'Hi' }];
    for (const headers of [CLAUDE_CODE, CODEX, OPENCODE]) await client.ask({}, headers);
    await client.sdk.chat.completions.create({ model: name, messages });
    await new Anthropic({ baseURL: gateway.url, apiKey: key }).messages.create({
      model: name,
      max_tokens: 99,
      messages,
    });
    expect((await client.rows()).map((row) => row.client).sort()).toEqual([
      expect.stringMatching(/^anthropic-js\/\d+\.\d+\.\d+$/),
      'claude-code/2.1.358',
      'codex/0.177.3',
      expect.stringMatching(/^openai-js\/\d+\.\d+\.\d+$/),
      'opencode/1.19.5',
    ]);
  });

  async function refusalFor(client: CaseClient, headers: Record<string, string>) {
    const { status, headers: sent, body } = await client.ask({}, headers);
    return { status, code: body.error.code, retryAfter: sent.get('retry-after'), sent, error: body.error };
  }

  const spent = { limits: [{ window: 'day', usd: 0 }] };
  scene.it('Q15: Codex and opencode get a spent budget in forms that stop them', spent, async (client) => {
    const codex = await refusalFor(client, CODEX);
    expect(codex).toMatchObject({ status: 429, code: 'insufficient_quota', retryAfter: null });
    expect(codex.sent.get('x-codex-promo-message')).toContain('the limit "tenant-day-usd"');
    const opencode = await refusalFor(client, OPENCODE);
    expect(opencode).toMatchObject({ status: 402, code: 'budget_exceeded', retryAfter: null });
    expect(opencode.error.message).toContain('the limit "tenant-day-usd"');
    expect((await client.rows()).map(({ errorCode }) => errorCode)).toEqual(['budget_exceeded', 'budget_exceeded']);
  });

  scene.it('Q15: other callers keep the code and the headers of a spent budget', spent, async (client) => {
    for (const headers of [CLAUDE_CODE, { 'user-agent': 'OpenAI/Python 2.8.1' }, { 'user-agent': 'codexa/1' }, {}]) {
      const refusal = await refusalFor(client, headers);
      expect(refusal).toMatchObject({ status: 429, code: 'budget_exceeded', retryAfter: String(7 * 3_600) });
      expect([refusal.sent.get('x-should-retry'), refusal.error.limit.id]).toEqual(['false', 'tenant-day-usd']);
    }
  });

  const buckets = {
    key: { limits: [{ rate: 'minute', calls: 1 }] },
    otherKeys: { slow: { limits: [{ rate: 'hour', calls: 1 }] } },
  };
  scene.it('Q15: they are told to wait a minute for a bucket, but not an hour', buckets, async (client) => {
    const slow = client.withKey('slow');
    await Promise.all([client.ask(), slow.ask()]);
    for (const headers of [CODEX, OPENCODE]) {
      expect(await refusalFor(client, headers)).toMatchObject({ status: 429, code: 'rate_limited', retryAfter: '60' });
      expect(await refusalFor(slow, headers)).toMatchObject({ retryAfter: null });
    }
  });
});

describe('The user in a body', () => {
  it("Q13: is the stable part of Claude Code's older form too", () => {
    expect(stableUser(`user_${DEVICE}_account__session_${randomUUID()}`)).toBe(DEVICE);
    expect(stableUser(`user_${DEVICE}_account_${ACCOUNT}_session_${randomUUID()}`)).toBe(ACCOUNT);
  });

  it.each(['ada', '{"name":"ada"}', '{"device_id":7}', '{"device_id":', 'user_ada_session_1'])('stays %s', (id) => {
    expect(stableUser(id)).toBe(id);
  });
});

describe('The calling program', () => {
  it.each([
    ['codex-tui/0.177.3 (Mac OS 26.1.0; arm64) iTerm.app/3.6.5', 'codex/0.177.3'],
    ['Codex Desktop/0.177.3 (Mac OS 26.1.0; arm64)', 'codex/0.177.3'],
    ['AsyncAzureOpenAI/Python 2.8.1', 'openai-python/2.8.1'],
    ['AsyncAnthropic/Python 0.75.0', 'anthropic-python/0.75.0'],
    ['curl/8.5.0', 'curl/8.5.0'],
    ['billing-job', 'billing-job'],
    ['=cmd|calc', undefined],
    ['node', undefined],
  ])('of %s is %s', (agent, client) => {
    expect(clientOf({ 'user-agent': agent })).toBe(client);
  });

  it('is short, plain text whatever the header holds', () => {
    const piece = fc.oneof(fc.constantFrom('/', ' ', 'a'.repeat(300), '1'), fc.string({ unit: 'binary' }));
    const isPlain = (pieces: string[]) => {
      const client = labelSchema.parse(clientOf({ 'user-agent': `x${pieces.join('')}` }));
      expect(client).toMatch(/^[\w.#/+-]{1,80}$/);
    };
    fc.assert(fc.property(fc.array(piece), isPlain), { seed: 13 });
  });
});

describe('`check`', () => {
  function warningsOf(given: object): string[] {
    const config = configOf({ baseUrl: 'http://127.0.0.1:1/v1' }, { acme: given });
    return parseConfig(JSON.stringify(config), 't.yaml', {}).warnings.filter((text) => text.includes("caller's word"));
  }

  it("Q13: warns where a user limit rests on the caller's word", () => {
    expect(warningsOf({ limits: ONE_CALL_EACH, otherKeys: { ada: { user: 'ada' } } })).toEqual([
      expect.stringMatching(/tenants.acme.limits.*the key "app" can name any user/),
    ]);
    expect(warningsOf({ key: { limits: ONE_CALL_EACH } })).toEqual([expect.stringContaining('keys.app.limits')]);
  });

  it('Q13: does not where every key has a user, or where the limit only observes', () => {
    expect(warningsOf({ limits: ONE_CALL_EACH, key: { user: 'ada' } })).toEqual([]);
    expect(warningsOf({ limits: [{ ...ONE_CALL_EACH[0], mode: 'observe' }] })).toEqual([]);
  });
});
