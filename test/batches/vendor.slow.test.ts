import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { copyPreparedLedger } from '../ledger/prepared.ts';
import { keyOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { type Gateway, startGateway } from '../support/gateway.ts';
import type { Json } from '../support/json.ts';
import { describePython, PYTHON_TIMEOUT_MS, runPython } from '../support/python.ts';
import { hasRecordings, recordings } from '../support/recordings.ts';
import type { Batches, MockBatch, Point } from '../support/vendors/accounts/batches.ts';
import { Files } from '../support/vendors/accounts/files.ts';
import { failBatch } from '../support/vendors/accounts/openai-batches.ts';
import { Vendors } from '../support/vendors/server.ts';
import { Rejection, VENDOR_KEY } from '../support/vendors/vendor.ts';
import { until } from '../support/waiting.ts';
import { RecordedVendor } from './recorded-vendor.ts';
import { batchesAt, chat, configOf, jsonLines, OUTPUT_LIMIT, Tenant } from './vendor-rig.ts';

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
const TENANT_COUNT = 40;

const clock = testClock();
let vendors: Vendors;
let recorded: RecordedVendor;
let gateway: Gateway;
let config: ReturnType<typeof configOf>;
let atOpenAi: Batches;
let atAnthropic: Batches;
let tenantsUsed = 0;

const tenantNamed = (name: string) => new Tenant(name, () => gateway);
const newTenant = () => tenantNamed(`team-${tenantsUsed++}`);
const failureOf = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable('it succeeded'),
    (error) => error,
  );
const uploadsAtVendor = () =>
  [...vendors.account('openai').of(Files).all.values()].filter((file) => file.purpose === 'batch');
const isOf = (batches: MockBatch[]) => (file: { id: string }) =>
  batches.some(({ request }) => request.body.input_file_id === file.id);
const createsSeen = () => vendors.requests.filter(({ method, path }) => method === 'POST' && path.endsWith('/batches'));

/** Acts once, when a request first reaches the point. */
function once(batches: Batches, point: Point, act: (request) => unknown): void {
  batches.hook = (reached, request) => {
    if (reached !== point) return;
    batches.hook = undefined;
    return act(request);
  };
}

const hangUp = ({ response }) => response.destroy();
const refuse = (status: number, message: string) => () => Promise.reject(new Rejection(status, message));

/** Lets time run fast until nothing is held, which must take at least `leastMs`. Gives what has been spent. */
async function settledAfter(leastMs: number, tenant: Tenant): Promise<number> {
  const startedAt = clock.now();
  const isSettled = async (): Promise<boolean> => {
    if ((await tenant.limit()).held === 0) return true;
    clock.advance(leastMs / 4);
    return false;
  };
  await until('nothing to be held', isSettled, undefined, 200);
  expect(clock.now() - startedAt).toBeGreaterThanOrEqual(leastMs);
  return tenant.settled();
}

beforeAll(async () => {
  [vendors, recorded] = await Promise.all([Vendors.start(), RecordedVendor.start()]);
  [atOpenAi, atAnthropic] = [batchesAt(vendors, 'openai'), batchesAt(vendors, 'anthropic')];
  atOpenAi.now = clock.now;
  atAnthropic.now = clock.now;
  const teams = Array.from({ length: TENANT_COUNT }, (_, index) => [`team-${index}`, {}]);
  config = configOf(vendors, { ...Object.fromEntries(teams), careful: { redaction: { action: 'swap' } } });
  Object.assign(config.providers, recorded.providers);
  Object.assign(config.models, {
    'gpt-5-nano': { targets: [{ provider: 'recordedOpenAi', model: 'gpt-5-nano' }] },
    'claude-haiku-4-5': { targets: [{ provider: 'recordedAnthropic', model: 'claude-haiku-4-5' }] },
    listed: { targets: [{ provider: 'anthropic', model: 'claude-sonnet-4-5' }] },
  });
  gateway = await startGateway({ config, clock });
});

afterAll(() => Promise.all([gateway.close(), vendors.close(), recorded.close()]));

beforeEach(() => {
  for (const each of [vendors, atOpenAi, atAnthropic]) each.reset();
});

describe("OpenAI's batches", () => {
  it('run through the SDK, at the half price that the vendor bills', async () => {
    const tenant = newTenant();
    const fileId = await tenant.upload([chat('One'), chat('A forbidden topic'), { ...chat('Three'), user: 'ann' }]);
    const made = await tenant.start(fileId, { metadata: { job: 'nightly' } });
    expect(made).toMatchObject({ id: atOpenAi.last.id, status: 'validating', input_file_id: fileId });

    const batch = await tenant.ended(made.id);
    expect(batch).toMatchObject({ status: 'completed', input_file_id: fileId, metadata: { job: 'nightly' } });
    expect(batch.request_counts).toEqual({ total: 3, completed: 2, failed: 1 });
    expect(await tenant.limit()).toEqual({ spent: atOpenAi.last.billMicros, held: 0 });
    expect((await tenant.openai.batches.list()).data).toEqual([batch]);
    const answers = await tenant.fileOf(batch.output_file_id);
    expect(answers['line-2'].response.body.choices[0].message.content).toBe('You said: Three');
    expect(Object.keys(await tenant.fileOf(batch.error_file_id))).toEqual(['line-1']);

    expect(await tenant.endings()).toEqual(['failed invalid_request_error', 'ok', 'ok']);
    expect((await tenant.rows()).find(({ user }) => user === 'ann')).toMatchObject({
      requestId: batch.id,
      providerRequestId: answers['line-2'].response.request_id,
      model: 'gpt',
      rates: { input: 1, output: 4 },
      estimated: false,
    });
    expect(uploadsAtVendor()).toEqual([]);
    expect((await failureOf(newTenant().fileOf(batch.output_file_id))).status).toBe(404);
  });

  it('settle unasked, and charge cached tokens and embeddings', async () => {
    const tenant = newTenant();
    const usage = { prompt_tokens: 40, completion_tokens: 3, prompt_tokens_details: { cached_tokens: 30 } };
    atOpenAi.reply = () => ({ usage });
    await tenant.ask('One');
    expect(await tenant.settled()).toBe((10 * 2 + 30 * 1 + 3 * 8) / 2);
    const vectors = await tenant.upload([{ model: 'vectors', input: 'One' }], '/v1/embeddings');
    await tenant.start(vectors, { endpoint: '/v1/embeddings' });
    expect(await tenant.settled()).toBe(37 + atOpenAi.last.billMicros);
  });

  it("make the responses in their results the tenant's", async () => {
    const [tenant, other] = [newTenant(), newTenant()];
    const fileId = await tenant.upload([{ model: 'gpt', input: 'One', max_output_tokens: 20 }], '/v1/responses');
    const { output_file_id } = await tenant.ended((await tenant.start(fileId, { endpoint: '/v1/responses' })).id);
    const { id } = (await tenant.fileOf(output_file_id))['line-0'].response.body;
    const continued = { model: 'gpt', input: 'Two', previous_response_id: id, max_output_tokens: 20 };
    expect((await failureOf(other.openai.responses.create(continued))).status).toBe(404);
    expect((await tenant.openai.responses.create(continued)).status).toBe('completed');
  });

  it.each([
    ['cancelled', 'aborted batch_cancelled'],
    ['expired', 'failed batch_expired'],
  ])('are charged only for the lines that ran before they were %s', async (status, ending) => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    const { id } = await tenant.ask('One', 'Two', 'Three');
    if (status === 'cancelled') expect((await tenant.openai.batches.cancel(id)).status).toBe('cancelling');
    expect((await tenant.limit()).held).toBeGreaterThan(3 * OUTPUT_LIMIT * 4);
    await atOpenAi.last.end(1);
    expect((await tenant.ended(id)).status).toBe(status);
    expect(await tenant.limit()).toEqual({ spent: atOpenAi.last.billMicros, held: 0 });
    expect(await tenant.endings()).toEqual([ending, ending, 'ok']);
  });

  it('are released when they fail, and say nothing of the account', async () => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    const { id } = await tenant.ask('One');
    const message = 'Enqueued token limit reached for gpt-4.1-nano in organization org-Xy12abCD.';
    failBatch(atOpenAi.last, { code: 'token_limit_exceeded', message, line: null, param: null });
    const { errors } = await tenant.ended(id);
    expect(errors?.data).toMatchObject([{ code: 'token_limit_exceeded', message: expect.stringMatching(/^Enqueued/) }]);
    expect(JSON.stringify(errors)).not.toContain('Xy12');
    expect(await tenant.limit()).toEqual({ spent: 0, held: 0 });
    expect(await tenant.endings()).toEqual(['failed batch_failed']);
  });
});

describe("Anthropic's batches", () => {
  it('run through the SDK with several models, and can then be deleted', async () => {
    const tenant = newTenant();
    const { batches } = tenant.anthropic.messages;
    atAnthropic.endsWhenAsked = false;
    const bodies = [chat('One', 'claude'), chat('Two', 'sonnet'), chat('A forbidden topic', 'claude')];
    const { id } = await batches.create({
      requests: bodies.map((params, index) => ({ custom_id: `n${index}`, params })),
    });
    expect((await failureOf(batches.delete(id))).message).toContain('has not ended');
    await atAnthropic.last.end();

    const batch = await tenant.endedAtAnthropic(id);
    expect(batch.results_url).toBe(`${gateway.url}/v1/messages/batches/${id}/results`);
    expect(await tenant.limit()).toEqual({ spent: atAnthropic.last.billMicros, held: 0 });
    const results = await tenant.resultsOf(id);
    expect(results.n1.message).toMatchObject({ model: 'claude-sonnet-4-5', content: [{ text: 'You said: Two' }] });
    expect(results.n2.type).toBe('errored');
    expect((await tenant.rows()).map(({ model }) => model).sort()).toEqual(['claude', 'claude', 'sonnet']);

    expect(await batches.delete(id)).toMatchObject({ id, type: 'message_batch_deleted' });
    expect(atAnthropic.all.has(id)).toBe(false);
  });

  it("are charged the catalogue's rates for long contexts and caches, and the whole fee for searches", async () => {
    const tenant = newTenant();
    const usages = {
      long: { input_tokens: 300_000, output_tokens: 10 },
      cached: { input_tokens: 100, output_tokens: 10, cache_read_input_tokens: 1_000 },
      search: { input_tokens: 100, output_tokens: 10, server_tool_use: { web_search_requests: 2 } },
    };
    atAnthropic.reply = ({ customId }) => ({ usage: { ...usages[customId], service_tier: 'batch' } });
    const params = chat('One', 'listed');
    await tenant.anthropic.messages.batches.create({
      requests: Object.keys(usages).map((custom_id) => ({ custom_id, params })),
    });
    await tenant.settled();
    // Sonnet 4.5 lists $3 and $15, $6 and $22.50 for a long context, $0.30 for a cache read and $10 for 1,000 searches.
    const costs = [(300 + 150 + 300) / 2, (300 + 150) / 2 + 20_000, Math.ceil((1_800_000 + 225) / 2)];
    expect((await tenant.rows()).map(({ costMicros }) => costMicros).sort((a, b) => a - b)).toEqual(costs);
  });
});

describePython("Python's SDKs", () => {
  it('run vendor batches and local ones, with strict validation', { timeout: PYTHON_TIMEOUT_MS }, async () => {
    const tenant = newTenant();
    const script = join(import.meta.dirname, '../python/batches.py');
    const said = JSON.parse(await runPython([script, gateway.url, keyOf(tenant.name), 'gpt', 'claude']));
    expect(said).toEqual(Array(4).fill('You said: Ça va?'));
    expect(createsSeen()).toHaveLength(2);
  });
});

describe('Results', () => {
  it('have redacted values back, and errors without the details of the account', async () => {
    const tenant = tenantNamed('careful');
    const texts = ['Write to ann@example.com', 'A forbidden topic'];
    const leak = (lines: string[]) =>
      lines.map((line) => line.replace('this prompt', `org-Xy12abCD and ${VENDOR_KEY}`));
    atOpenAi.tamper = leak;
    atAnthropic.tamper = leak;
    const batch = await tenant.ended((await tenant.ask(...texts)).id);
    const { id } = await tenant.endedAtAnthropic((await tenant.askClaude(texts)).id);
    expect(JSON.stringify([atOpenAi.last.lines, atAnthropic.last.lines])).not.toContain('ann@');

    const files = { ...(await tenant.fileOf(batch.output_file_id)), ...(await tenant.fileOf(batch.error_file_id)) };
    for (const results of [files, await tenant.resultsOf(id)]) {
      expect(JSON.stringify(results['line-0'])).toContain('You said: Write to ann@example.com');
      expect(JSON.stringify(results['line-1'])).toContain('The vendor refuses [redacted] and [redacted]');
    }
    expect(
      [...vendors.account('openai').of(Files).all.values()].filter((file) => file.filename.startsWith(batch.id)),
    ).toEqual([]);
  });

  it("lose the gateway's copy of their errors when a line's user is erased", async () => {
    const tenant = newTenant();
    const { id } = await tenant.start(await tenant.upload([{ ...chat('A forbidden topic'), user: 'ann' }]));
    const { error_file_id: errors } = await tenant.ended(id);
    await tenant.settled();
    expect(await tenant.fileOf(errors)).toHaveProperty('line-0');
    await gateway.admin('/admin/erasures', { body: { tenant: tenant.name, user: 'ann' } });
    expect(await failureOf(tenant.fileOf(errors))).toMatchObject({ status: 404 });
  });

  it('are withheld while they are cut short, and then charged once', async () => {
    const tenant = newTenant();
    let cuts = 0;
    atOpenAi.hook = (point, request) => point === 'halfway' && ++cuts && hangUp(request);
    const { id } = await tenant.ask(...Array.from({ length: 1_200 }, (_, index) => `Line ${index}`));
    await until('two tries', () => cuts >= 2);
    const [listed] = (await tenant.openai.batches.list()).data;
    expect(listed).toMatchObject({ status: 'finalizing', output_file_id: null, completed_at: null });
    atOpenAi.hook = undefined;
    await tenant.ended(id);
    expect(await tenant.limit()).toEqual({ spent: atOpenAi.last.billMicros, held: 0 });
    expect(await tenant.rows()).toHaveLength(1_200);
    const { text } = await gateway.admin('/metrics');
    const metric = (name: string) => Number(text.match(`tollgate_${name}\\{tenant="${tenant.name}".* (.*)`)?.[1]);
    expect([metric('calls_total'), metric('cost_usd_total')]).toEqual([1_200, atOpenAi.last.billMicros / 1_000_000]);
  });

  it('are charged once if a line is repeated, unknown or unreadable', async () => {
    const tenant = newTenant();
    atAnthropic.tamper = (lines) => [
      ...lines,
      '\r\n',
      '{"custom_id":\n',
      lines[0].replace(/line-\d/, 'other'),
      ...lines,
    ];
    await tenant.askClaude(['One', 'Two']);
    expect(await tenant.settled()).toBe(atAnthropic.last.billMicros);
    expect(await tenant.endings()).toEqual(['ok', 'ok']);
  });

  it("are charged a line's own hold where it has no usage", async () => {
    const tenant = newTenant();
    atOpenAi.tamper = ([first, ...rest]) => [first.replace('"usage"', '"gone"'), ...rest];
    await tenant.ask('One', 'Two');
    await tenant.settled();
    const estimated = (await tenant.rows()).filter((row) => row.estimated);
    expect(estimated).toMatchObject([{ status: 'ok', outputTokens: OUTPUT_LIMIT }]);
    expect(estimated[0].costMicros).toBe(estimated[0].inputTokens + 4 * OUTPUT_LIMIT);
  });

  it('that lack a billed line are read again, and after an hour that line is charged as unconfirmed', async () => {
    const tenant = newTenant();
    let reads = 0;
    atOpenAi.tamper = (lines) => lines.slice(Number(++reads > 0));
    const { id } = await tenant.ask('One', 'Two');
    const { held } = await tenant.limit();
    await until('a second reading', () => reads >= 2);
    await settledAfter(HOUR_MS, tenant);
    expect((await tenant.ended(id)).output_file_id).toBeTruthy();
    expect(await tenant.endings()).toEqual(['ok', 'unconfirmed batch_results_missing']);
    expect((await tenant.rows()).find(({ estimated }) => estimated).costMicros).toBeLessThanOrEqual(held);
    expect(await tenant.settled()).toBeGreaterThan(atOpenAi.last.billMicros);
  });
});

describe('A create call', () => {
  it.each([
    ['upload', 500, 503],
    ['create', 400, 400],
    ['create', 429, 429],
  ] as const)('that the vendor refuses at "%s" with %i costs nothing', async (point, status, shown) => {
    const tenant = newTenant();
    once(atOpenAi, point, refuse(status, 'Not today.'));
    expect((await failureOf(tenant.ask('One'))).status).toBe(shown);
    expect(await tenant.limit()).toEqual({ spent: 0, held: 0 });
    expect((await tenant.openai.batches.list()).data).toEqual([]);
    expect(uploadsAtVendor()).toEqual([]);
  });

  it.each([
    ['is lost', hangUp],
    ['is a 500', refuse(500, 'The server had an error.')],
  ])("whose answer %s is found in OpenAI's list at once", async (_, fault) => {
    const tenant = newTenant();
    once(atOpenAi, 'created', fault);
    expect((await tenant.ask('One')).id).toBe(atOpenAi.last.id);
    expect(await tenant.settled()).toBe(atOpenAi.last.billMicros);
    expect(createsSeen()).toHaveLength(1);
  });

  it('is found in a list that lags, behind a page of newer batches', async () => {
    const tenant = newTenant();
    once(atOpenAi, 'created', (request) => {
      atOpenAi.last.isListed = false;
      hangUp(request);
    });
    const error = await failureOf(tenant.ask('One'));
    expect([error.status, error.headers.get('x-should-retry')]).toEqual([503, 'false']);
    expect(error.message).toContain('do not send it again');
    const made = atOpenAi.last;
    await until('a second look', () => vendors.requests.filter(({ url }) => url.includes('batches?')).length >= 2);
    for (let count = 0; count < 120; count++) {
      const request = { ...made.request, body: { ...made.request.body, input_file_id: 'file-other' } };
      atOpenAi.all.set(`batch_${count}`, { ...made, id: `batch_${count}`, request, isListed: true });
    }
    made.isListed = true;
    expect(await tenant.settled()).toBe(made.billMicros);
    expect((await tenant.openai.batches.list()).data).toMatchObject([{ id: made.id, status: 'completed' }]);
    expect(createsSeen()).toHaveLength(1);
  });

  it('that left no trace is charged as unconfirmed, and never sent again', async () => {
    const tenant = newTenant();
    once(atOpenAi, 'create', hangUp);
    await failureOf(tenant.ask('One', 'Two'));
    const { held } = await tenant.limit();
    expect(await settledAfter(15 * MINUTE_MS, tenant)).toBe(held);
    expect(await tenant.endings()).toEqual(['unconfirmed batch_in_doubt']);
    expect(createsSeen()).toHaveLength(1);
    expect(uploadsAtVendor()).toEqual([]);
  });
});

describe('A batch in doubt at Anthropic', () => {
  const idsOf = async (tenant: Tenant) => (await tenant.anthropic.messages.batches.list()).data.map(({ id }) => id);

  async function loseAt(point: Point, tenant: Tenant, prefix: string) {
    once(atAnthropic, point, hangUp);
    expect((await failureOf(tenant.askClaude([`A secret of ${tenant.name}`], prefix))).status).toBe(503);
    await atAnthropic.last.end();
    return atAnthropic.last;
  }

  it("is told by its custom_ids from others' batches of the same size and time", async () => {
    const [tenant, answered, lost] = [newTenant(), newTenant(), newTenant()];
    const known = await answered.askClaude(['Another text'], 'same');
    const own = await loseAt('created', tenant, 'same');
    const others = await loseAt('created', lost, 'different');
    await settledAfter(MINUTE_MS, tenant);
    clock.advance(MINUTE_MS);
    expect([await tenant.settled(), await lost.settled()]).toEqual([own.billMicros, others.billMicros]);
    expect(await Promise.all([tenant, answered, lost].map(idsOf))).toEqual([[own.id], [known.id], [others.id]]);
    expect(JSON.stringify(await tenant.resultsOf(own.id))).toContain(`A secret of ${tenant.name}`);
    expect(createsSeen()).toHaveLength(3);
  });

  it('is given to nobody if another tenant could have made it', async () => {
    const [maker, rival] = [newTenant(), newTenant()];
    const { id } = await loseAt('created', maker, 'alike');
    await loseAt('create', rival, 'alike');
    await settledAfter(15 * MINUTE_MS, rival);
    for (const tenant of [maker, rival]) {
      await tenant.settled();
      expect(await tenant.endings()).toEqual(['unconfirmed batch_in_doubt']);
      expect(await idsOf(tenant)).toEqual([]);
      expect((await failureOf(tenant.resultsOf(id))).status).toBe(404);
    }
  });
});

describe('A running batch', () => {
  async function reload(changes: object): Promise<void> {
    gateway.rewriteConfig({ ...config, ...changes });
    await gateway.reload();
  }

  it('waits for a provider that was removed, and keeps the price of an alias that has changed', async () => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    const { id } = await tenant.ask('One', 'Two');
    const { openai: _openai, ...providers } = config.providers;
    const models = { gpt: { targets: [{ provider: 'anthropic', model: 'other', price: { input: 90, output: 90 } }] } };
    await reload({ providers, models });
    await atOpenAi.last.end();
    expect((await tenant.openai.batches.retrieve(id)).status).toMatch(/validating|in_progress/);
    await reload({ models });
    await tenant.ended(id);
    expect(await tenant.limit()).toEqual({ spent: atOpenAi.last.billMicros, held: 0 });
    await reload({});
  });

  it('is charged to the month that admitted it, though its tenant has been suspended or removed', async () => {
    atOpenAi.endsWhenAsked = false;
    const [suspended, removed] = [newTenant(), newTenant()];
    const made = [];
    for (const tenant of [suspended, removed]) made.push(atOpenAi.get((await tenant.ask('One', 'Two')).id));
    const admittedBy = clock.now();
    const { [removed.name]: _removed, ...tenants } = config.tenants;
    await reload({ tenants: { ...tenants, [suspended.name]: { ...tenants[suspended.name], suspended: true } } });
    await Promise.all(made.map((batch) => batch.end()));
    clock.advance(32 * 24 * HOUR_MS);
    await until('their uploads to be deleted', () => !uploadsAtVendor().some(isOf(made)));
    await reload({});
    for (const [index, tenant] of [suspended, removed].entries()) {
      expect(await tenant.settled()).toBe(made[index].billMicros);
      expect((await tenant.rows()).map(({ at }) => Date.parse(at) <= admittedBy)).toEqual([true, true]);
    }
  });

  it("can be polled without end, but only so often at its vendor's expense", async () => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    const { id } = await tenant.ask('One');
    const startedAt = clock.now();
    await Promise.all(Array.from({ length: 150 }, () => tenant.openai.batches.retrieve(id)));
    const looks = vendors.requests.filter(({ path }) => path.endsWith(id)).length;
    // The tenant has 100 and ten a second, and the job one at once and one a second.
    expect(looks).toBeLessThanOrEqual(102 + (11 * (clock.now() - startedAt)) / 1_000);
    await atOpenAi.last.end();
  });

  it('is not given up at one failure, when the gateway has not seen it for four days', async () => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    await tenant.ask('One');
    const isOver = clock.now() + 96 * HOUR_MS;
    let failures = 0;
    atOpenAi.hook = (point) => point === 'retrieve' && (clock.now() < isOver || failures++ === 0) && refuse(503, '')();
    await atOpenAi.last.end();
    clock.advance(96 * HOUR_MS);
    expect(await tenant.settled()).toBe(atOpenAi.last.billMicros);
  });

  it('that its vendor forgets is charged as unconfirmed after an hour', async () => {
    const tenant = newTenant();
    atOpenAi.endsWhenAsked = false;
    const { id } = await tenant.ask('One');
    const { held } = await tenant.limit();
    atOpenAi.all.delete(id);
    expect(await settledAfter(HOUR_MS, tenant)).toBe(held);
    expect(await tenant.ended(id)).toMatchObject({ status: 'failed', errors: { data: [{ code: 'batch_lost' }] } });
  });

  it('that has not ended after three days is cancelled, and charged as unconfirmed', async () => {
    const tenant = newTenant();
    atAnthropic.endsWhenAsked = false;
    const { id } = await tenant.askClaude(['One']);
    await settledAfter(72 * HOUR_MS, tenant);
    expect(await tenant.endings()).toEqual(['unconfirmed batch_overdue']);
    expect(atAnthropic.last.state).toBe('cancelling');
    expect(await tenant.endedAtAnthropic(id)).toMatchObject({ results_url: null, request_counts: { errored: 1 } });
  });

  it('is still settled after the embedded ledger has been lost, if it has one hold, and gives its results', async () => {
    const [single, mixed] = [newTenant(), newTenant()];
    atOpenAi.endsWhenAsked = false;
    atAnthropic.endsWhenAsked = false;
    const made = await single.ask('One', 'Two');
    const requests = ['claude', 'sonnet'].map((model) => ({ custom_id: model, params: chat('One', model) }));
    const { id } = await mixed.anthropic.messages.batches.create({ requests });
    const { held } = await mixed.limit();
    await gateway.stop();
    rmSync(join(gateway.dataDir, 'ledger'), { recursive: true });
    await copyPreparedLedger(gateway.dataDir);
    await Promise.all([atOpenAi.last.end(), atAnthropic.last.end()]);
    await gateway.restart();
    expect(await single.settled()).toBe(atOpenAi.last.billMicros);
    expect(await mixed.settled()).toBe(held);
    const batch = await single.ended(made.id);
    expect(batch).toMatchObject({ status: 'completed', input_file_id: made.input_file_id });
    expect(Object.keys(await single.fileOf(batch.output_file_id)).sort()).toEqual(['line-0', 'line-1']);
    expect(Object.keys(await mixed.resultsOf(id)).sort()).toEqual(['claude', 'sonnet']);
  });
});

describe.skipIf(!hasRecordings)('Recorded batches', () => {
  const exchanges = recordings('more/batches');
  const requestOf = (id: string) => exchanges.find((each) => each.id === `batches-${id}`)?.request as Json;

  it("replay from OpenAI, at half of gpt-5-nano's $0.05 and $0.40", async () => {
    const tenant = newTenant();
    const replayed = recorded.replay(exchanges, 'f9f9257f');
    const { filename, text } = requestOf('f9f9257f-0').form.file;
    const file = await tenant.openai.files.create({ file: new File([text], filename), purpose: 'batch' });
    const { id } = await tenant.start(file.id, { endpoint: '/v1/responses' });
    const batch = await tenant.ended(id);
    const [lastSeen, output] = replayed.slice(-2).map(({ response }) => response.body ?? '');
    expect(batch).toEqual({ ...JSON.parse(lastSeen), input_file_id: file.id });
    expect(await (await tenant.openai.files.content(batch.output_file_id ?? '')).text()).toBe(output);
    expect(recorded.bodies['POST /v1/batches']).toEqual(requestOf('f9f9257f-1').body);

    const usages = jsonLines(output).map(({ response }) => response.body.usage);
    const costs = usages.map(({ input_tokens, output_tokens }) => (input_tokens * 5 + output_tokens * 40) / 200);
    expect(await tenant.settled()).toBe(Math.ceil(costs[0]) + Math.ceil(costs[1]));
    const rows = await tenant.rows();
    expect(rows[0].outputTokens + rows[1].outputTokens).toBe(batch.usage?.output_tokens);
    expect(rows[0].reasoningTokens + rows[1].reasoningTokens).toBe(128);
  });

  it("replay from Anthropic, at half of Haiku 4.5's $1 and $5", async () => {
    const tenant = newTenant();
    const replayed = recorded.replay(exchanges, '38877bed');
    const { body } = requestOf('38877bed-0');
    const { id } = await tenant.anthropic.messages.batches.create(body);
    const [lastSeen, output] = replayed.slice(-2).map(({ response }) => response.body ?? '');
    const path = `/v1/messages/batches/${id}/results`;
    expect(await tenant.endedAtAnthropic(id)).toEqual({ ...JSON.parse(lastSeen), results_url: gateway.url + path });
    expect((await gateway.send(path, { key: keyOf(tenant.name) })).text).toBe(output);
    expect(recorded.bodies['POST /v1/messages/batches']).toEqual(body);
    expect(await tenant.settled()).toBe(Math.ceil((20 + 5 * 5) / 2) + Math.ceil((19 + 4 * 5) / 2));
  });

  it('replay a cancellation at Anthropic, whose hold stays until the batch has ended', async () => {
    const tenant = newTenant();
    const [, cancelled] = recorded.replay(exchanges, 'c7008b2d');
    const { id } = await tenant.anthropic.messages.batches.create(requestOf('c7008b2d-0').body);
    expect(await tenant.anthropic.messages.batches.cancel(id)).toEqual(JSON.parse(cancelled.response.body ?? ''));
    expect((await tenant.limit()).held).toBeGreaterThan((64_000 * 5) / 2);
  });
});
