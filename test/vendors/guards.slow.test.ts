import { describe, expect, it } from 'vitest';
import { DIALECT_NAMES, DIALECTS, Rig, targetOf } from '../dialects/rig.ts';
import { CHAT, chatBody } from '../support/cases.ts';
import { jsonWire } from '../support/vendors/vendor.ts';

const CAP_TOKENS = 3_000;
const CLAUDE = 'global.anthropic.claude-opus-5-5';
const rig = new Rig({
  providers: ({ vertex, gemini }) => ({
    open: { ...vertex, foreignIds: 'allow' },
    strict: { ...gemini, foreignIds: 'refuse' },
  }),
  tenant: { limits: [{ window: 'total', tokens: CAP_TOKENS, models: ['capped'] }] },
  aliases: {
    capped: targetOf('gemini'),
    open: targetOf('vertex', { provider: 'open' }),
    strict: targetOf('gemini', { provider: 'strict' }),
    'vertex+gemini': [targetOf('vertex'), targetOf('gemini')],
    gpt: targetOf('openai', { model: 'gpt-5.4' }),
    pinned: targetOf('openai', { model: 'gpt-5.4', endpoint: 'responses' }),
    claude: targetOf('bedrock', { model: CLAUDE, profile: { bedrockApi: undefined } }),
  },
});

describe("V16: the operator's buckets", () => {
  const IMAGES = {
    chat: (url: string) => ({ messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url } }] }] }),
    responses: (url: string) => ({ input: [{ role: 'user', content: [{ type: 'input_image', image_url: url }] }] }),
    messages: (url: string) => ({
      max_tokens: 100,
      messages: [{ role: 'user', content: [{ type: 'image', source: { type: 'url', url } }] }],
    }),
  };
  const OBJECT = 'gs://payroll/scan.png';
  const WEB_OBJECT = 'https://storage.googleapis.com/payroll/scan.png';
  const ask = (model: string, url: string) => rig.post(CHAT, { model, ...IMAGES.chat(url) });

  it.each(DIALECT_NAMES)('are closed to a %s caller at Vertex by default', async (dialect) => {
    const urls = [OBJECT, 'GS://pay roll/a.png', WEB_OBJECT, 'https://payroll.storage.googleapis.com/a?Signature=1'];
    for (const url of urls) {
      const reply = await rig.post(DIALECTS[dialect].path, { model: 'vertex', ...IMAGES[dialect](url) });
      expect([reply.status, reply.text]).toEqual([404, expect.stringContaining('foreignIds: allow')]);
    }
    expect(rig.vendors.requests).toEqual([]);
  });

  it.each([
    ['open', OBJECT, 'open'],
    ['vertex', 'https://example.com/a.png', 'vertex'],
    ['vertex+gemini', WEB_OBJECT, 'gemini'],
    ['strict', WEB_OBJECT, 'strict'],
  ])('leave %s free to send %s to %s', async (model, url, provider) => {
    const { status, headers } = await ask(model, url);
    expect([status, headers.get('x-tollgate-provider')]).toEqual([200, provider]);
    expect(rig.vendors.last.text).toContain(url);
  });
});

describe('V2: a proxy that has only the older route', () => {
  const tools = [{ name: 'weather', input_schema: { type: 'object', properties: {} } }];
  const refusal = (status: number, message: string) => ({ wire: { ...jsonWire({ error: { message } }), status } });
  const ask = (model: string, stream = false) =>
    rig.post(DIALECTS.messages.path, chatBody(model, { max_tokens: 100, tools, stream }));
  const routes = () => rig.vendors.requests.map(({ path }) => path.split('/').at(-1));

  it.each([
    ['gpt', false, 404, 'Not Found', ['responses', 'completions']],
    ['gpt', true, 405, 'Method Not Allowed', ['responses', 'completions']],
    ['gpt', false, 401, 'Missing scopes: api.responses.write.', ['responses', 'completions']],
    ['claude', false, 404, 'Not Found', ['invoke', 'converse']],
  ])('answers for %s, stream %s, after a free %i', async (model, stream, status, message, expected) => {
    rig.vendors.next(refusal(status, message));
    const reply = await ask(model, stream);
    expect([reply.status, routes()]).toEqual([200, expected]);
    expect(reply.headers.get('x-tollgate-trail')).toMatch(new RegExp(`^[^,]+=${status},[^,]+=ok$`));
    await expect
      .poll(async () => (await rig.rows()).map(({ costMicros }) => costMicros > 0).sort())
      .toEqual([false, true]);
  });

  it.each([
    ['gpt', ['responses', 'completions']],
    ['foundry', ['messages', 'completions']],
    ['pinned', ['responses']],
  ])('is tried once on each route that %s may take', async (model, expected) => {
    rig.vendors.always = () => refusal(404, 'Not Found');
    const reply = await ask(model).finally(() => {
      rig.vendors.always = undefined;
    });
    expect([reply.status, routes()]).toEqual([404, expected]);
  });
});

it("V3: near a cap, an output schema is held though Gemini's count leaves it out", async () => {
  const long = 'word '.repeat(CAP_TOKENS);
  const ask = (name: string, description: string) => {
    const response_format = { type: 'json_schema', json_schema: { name, schema: { type: 'object', description } } };
    return rig.post(CHAT, chatBody('capped', { max_tokens: 100, response_format }));
  };
  expect((await ask('long', long)).text).toContain('budget_exceeded');
  expect(rig.vendors.requests.map(({ path }) => path.split(':').at(-1))).toEqual(['countTokens']);
  expect((await ask('short', 'A word')).status).toBe(200);
});
