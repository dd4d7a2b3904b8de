import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterAll, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { keyOf } from '../support/cases.ts';
import { testClock } from '../support/clock.ts';
import { startGateway } from '../support/gateway.ts';
import { sendJson, startMockProvider } from '../support/mock-provider.ts';
import { hasRecordings, recordings } from '../support/recordings.ts';
import { Files } from '../support/vendors/accounts/files.ts';
import { Vendors } from '../support/vendors/server.ts';
import { gate, until } from '../support/waiting.ts';

const price = { input: 1, output: 2 };
const clock = testClock();
const guardrail = await startMockProvider(({ body }, response) =>
  sendJson(response, 200, { allow: !body.files[0].filename.endsWith('.exe') }),
);

const TENANTS = {
  plain: {},
  lister: {},
  other: {},
  careful: { redaction: {}, guardrail: { name: 'uploads' } },
  forgetful: { retention: { ttl: '0s' } },
  brief: { retention: { ttl: '2h' } },
  recorded: {},
};

let vendors: Vendors;
let gateway: Awaited<ReturnType<typeof startGateway>>;

const openai = (name = 'plain') => new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: keyOf(name), maxRetries: 0 });
const anthropic = (name = 'plain') => new Anthropic({ baseURL: gateway.url, apiKey: keyOf(name), maxRetries: 0 });
const file = (name = 'notes.txt', bytes: string | Buffer = 'some text') => new File([bytes], name);
const filesAt = (kind) => vendors.account(kind).of(Files);
const bytesOf = async (response) => Buffer.from(await (await response).arrayBuffer());
const failure = (promise) =>
  promise.then(
    () => 'it succeeded',
    (error) => `${error.status} ${error.error?.error?.message ?? error.error?.message}`,
  );

async function idsOf(pages) {
  const ids = [];
  for await (const { id } of pages) ids.push(id);
  return ids;
}

beforeAll(async () => {
  vendors = await Vendors.start();
  const { providers } = vendors;
  const tenants = Object.entries(TENANTS).map(([name, settings]) => [
    name,
    { ...settings, keys: { app: { secret: keyOf(name) } } },
  ]);
  const config = {
    providers: { ...providers, azure: { ...providers.azure, region: 'eu' } },
    guardrails: { uploads: { url: guardrail.origin } },
    models: {
      local: { targets: [{ provider: 'compatible', model: 'small', price }] },
      gpt: { targets: ['openai', 'azure'].map((provider) => ({ provider, model: 'gpt-5-nano', price })) },
      claude: { targets: [{ provider: 'anthropic', model: 'claude-haiku-4-5', price }] },
    },
    tenants: {
      ...Object.fromEntries(tenants),
      bound: {
        keys: {
          europe: { secret: keyOf('europe'), regions: ['eu'] },
          claude: { secret: keyOf('claude'), models: ['claude'] },
        },
      },
    },
  };
  gateway = await startGateway({ config, clock });
});

afterAll(() => Promise.all([gateway.close(), vendors.close(), guardrail.close()]));
beforeEach(() => vendors.reset());

describe('A file', () => {
  it("goes to OpenAI and back through OpenAI's SDK, free of charge", async () => {
    const { files } = openai();
    const bytes = Buffer.from([0, 255, 13, 10, 200]);
    const expires_after = { anchor: 'created_at', seconds: 7_200 } as const;
    const made = await files.create({ file: file('ñ語.png', bytes), purpose: 'vision', expires_after });
    expect(filesAt('openai').get(made.id)).toMatchObject({ filename: 'ñ語.png', bytes, lifeSeconds: 7_200 });
    expect(await files.waitForProcessing(made.id)).toEqual(made);
    expect(await bytesOf(files.content(made.id))).toEqual(bytes);
    expect(await files.delete(made.id)).toEqual({ object: 'file', id: made.id, deleted: true });
    expect(await failure(files.retrieve(made.id))).toMatch(/^404 /);
    expect(await gateway.calls({ tenant: 'plain' })).toEqual([]);
  });

  it("goes to Anthropic through Anthropic's SDK, and names no workspace there", async () => {
    for (const { files } of [anthropic(), anthropic().beta]) {
      const made = await files.upload({ file: file(), expires_in_seconds: 3_600, workspace_id: 'wrkspc_other' });
      expect(vendors.last.headers).not.toHaveProperty('anthropic-workspace-id');
      expect(await files.retrieveMetadata(made.id)).toEqual(made);
      expect(await failure(files.download(made.id))).toMatch(/^400 .*not downloadable/);
      filesAt('anthropic').get(made.id).downloadable = true;
      expect((await bytesOf(files.download(made.id))).toString()).toBe('some text');
      expect(await failure(openai().files.retrieve(made.id))).toMatch(/^404 .*another vendor's routes/);
      expect(await files.delete(made.id)).toEqual({ id: made.id, type: 'file_deleted' });
    }
  });

  it('goes only to an account that the key may use', async () => {
    const upload = (name, provider?) =>
      openai(name).files.create({ file: file(), purpose: 'vision' }, { headers: { 'x-tollgate-provider': provider } });
    expect(filesAt('azure').all.has((await upload('europe')).id)).toBe(true);
    expect(filesAt('azure').all.has((await upload('plain', 'azure')).id)).toBe(true);
    expect(await failure(upload('europe', 'openai'))).toMatch(/^403 .*regions: eu/);
    expect(await failure(upload('claude'))).toMatch(/^400 No model that this key may use has a provider with OpenAI's/);
    expect(vendors.requests).toHaveLength(2);
  });

  it("meets its tenant's data policy", async () => {
    const { files } = openai('careful');
    const made = await files.create({ file: file('ada@example.com.pdf'), purpose: 'user_data' });
    expect(made.filename).toBe('[EMAIL].pdf');
    expect(guardrail.requests.at(-1).body.files).toMatchObject([{ filename: '[EMAIL].pdf', size: 9 }]);
    expect(await failure(files.create({ file: file('a.exe'), purpose: 'user_data' }))).toMatch(/^400 The guardrail/);
    expect(vendors.requests).toHaveLength(1);
  });

  it("is its tenant's even if the caller left before the vendor answered", async () => {
    const { files } = openai();
    const leaving = new AbortController();
    const { opened, open } = gate();
    vendors.next({
      async send(frames, response) {
        leaving.abort();
        await opened;
        response.end(Buffer.concat(frames));
      },
    });
    const upload = files.create({ file: file('left.txt'), purpose: 'vision' }, { signal: leaving.signal });
    await expect(upload).rejects.toThrow('aborted');
    await gateway.send('/healthz');
    open();
    const { id } = [...filesAt('openai').all.values()].find(({ filename }) => filename === 'left.txt');
    const found = await until('its owner', () => files.retrieve(id).catch(() => undefined));
    expect(found.filename).toBe('left.txt');
  });

  it('is cut short, and never looks whole, if its vendor fails part-way', async () => {
    const { id } = await openai().files.create({ file: file(), purpose: 'vision' });
    vendors.next({ send: (frames, response) => response.write(frames[0], () => response.destroy()) });
    await expect(bytesOf(openai().files.content(id))).rejects.toThrow();
  });
});

describe("A batch's file", () => {
  const keep = (name, bytes: string | Buffer = '{}', more = {}, options = {}) =>
    openai(name).files.create({ file: file('in.jsonl', bytes), purpose: 'batch', ...more }, options);

  it('stays in the gateway, unreadable on its disk, and comes back byte for byte', async () => {
    const bytes = Buffer.from('\ufeff{"prompt": "a secret plan"}\r\n'.repeat(30_000));
    const made = await keep('plain', bytes);
    expect(made).toMatchObject({ bytes: bytes.length, purpose: 'batch', expires_at: made.created_at + 30 * 86_400 });
    await gateway.restart();
    const { files } = openai();
    expect((await bytesOf(files.content(made.id))).equals(bytes)).toBe(true);
    const stored = readdirSync(gateway.dataDir, { recursive: true, withFileTypes: true }).filter((each) =>
      each.isFile(),
    );
    expect(
      stored.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes('secret plan')),
    ).toEqual([]);
    await files.delete(made.id);
    expect(await failure(files.content(made.id))).toMatch(/^404 /);
    expect(vendors.requests).toEqual([]);
  });

  it('is refused with the cause', async () => {
    expect(await failure(keep('plain', ''))).toBe("400 The form's field `file` is empty.");
    const expires_after = { anchor: 'created_at', seconds: 60 };
    expect(await failure(keep('plain', '{}', { expires_after }))).toMatch(/^400 .*from 3600 to 2592000/);
    expect(await failure(keep('forgetful'))).toMatch(/^400 .*retention\.ttl/);
    expect(await failure(openai().files.create({ purpose: 'batch' }))).toMatch(/^400 /);
  });

  it('is erased with the user who sent it', async () => {
    const from = (user) => keep('plain', '{}', {}, { headers: { 'x-tollgate-user': user } });
    const [ada, bob] = [await from('ada'), await from('bob')];
    expect((await gateway.cli('erase', 'plain', 'ada')).stdout).toContain('files 1');
    expect(await failure(openai().files.retrieve(ada.id))).toMatch(/^404 /);
    expect(await openai().files.retrieve(bob.id)).toEqual(bob);
  });

  it("expires when it was asked to, or at its tenant's ttl", async () => {
    const asked = await keep('plain', '{}', { expires_after: { anchor: 'created_at', seconds: 3_600 } });
    const bound = await keep('brief');
    expect(bound.expires_at).toBe(bound.created_at + 7_200);
    clock.advance(3_601_000);
    expect(await failure(openai().files.retrieve(asked.id))).toMatch(/^404 /);
    expect(await openai('brief').files.retrieve(bound.id)).toEqual(bound);
    clock.advance(3_600_000);
    expect(await failure(openai('brief').files.content(bound.id))).toMatch(/^404 /);
  });
});

describe('The list of files', () => {
  it("joins a tenant's own from the gateway and each account, past pages of other people's", async () => {
    const { files } = openai('lister');
    const made = [
      await files.create({ file: file(), purpose: 'vision' }),
      await files.create({ file: file(), purpose: 'vision' }, { headers: { 'x-tollgate-provider': 'azure' } }),
      await files.create({ file: file('in.jsonl'), purpose: 'batch' }),
    ].map(({ id }) => id);
    await openai('other').files.create({ file: file(), purpose: 'vision' });
    for (let count = 0; count < 1_200; count++)
      filesAt('openai').add({ filename: 'foreign', bytes: Buffer.from('x'), purpose: 'vision' });
    const listed = await idsOf(files.list({ limit: 1 }));
    expect(listed.toSorted()).toEqual(made.toSorted());
    expect(await idsOf(files.list({ limit: 2, order: 'asc' }))).toEqual(listed.toReversed());
    expect(await idsOf(files.list({ purpose: 'batch' }))).toEqual([made[2]]);
    expect(await failure(files.list({ limit: 0 }))).toMatch(/^400 `limit`/);
    for await (const { id } of files.list({ limit: 1 })) await files.delete(id);
    expect(await idsOf(files.list())).toEqual([]);
  });

  it("pages as Anthropic's SDK expects", async () => {
    const { files } = anthropic('lister');
    const made = [];
    for (let count = 0; count < 3; count++) made.unshift((await files.upload({ file: file() })).id);
    await anthropic('other').files.upload({ file: file() });
    expect(await idsOf(files.list({ limit: 2 }))).toEqual(made);
    expect(await idsOf(files.list({ ids: made.slice(1) }))).toEqual(made.slice(1));
  });
});

describe.skipIf(!hasRecordings)('The recorded exchanges of files', () => {
  it.each(recordings('more/files'))('replay $id', async ({ vendor, request, response }) => {
    const { files } = vendor === 'openai' ? openai('recorded') : anthropic('recorded').beta;
    const answer = JSON.parse(response.body);
    const { file: about, purpose } = request.form ?? {};
    if (about === undefined) filesAt(vendor).add({ id: answer.id, filename: '', bytes: Buffer.from('x') });
    vendors.next({ wire: { contentType: response.contentType, frames: [response.body] } });
    const sent = about && {
      file: new File(['x'.repeat(about.size)], about.filename, { type: about.contentType }),
      purpose,
    };
    const given = await (sent ? (files.upload ?? files.create).call(files, sent) : files.delete(answer.id));
    expect(given).toEqual(answer);
    expect([vendors.last.method, vendors.last.path]).toEqual([request.method, request.path.split('?')[0]]);
  });
});
