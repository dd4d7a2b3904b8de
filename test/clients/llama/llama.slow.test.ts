import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import OpenAI from 'openai';
import { afterAll, beforeAll, expect, it } from 'vitest';
import type { Answer } from '../../dialects/callers/caller.ts';
import { ALL_DIALECTS, type DialectName, KEY, Rig, routes } from '../../dialects/rig.ts';
import { STANDARD_PRICE } from '../../support/cases.ts';
import { runCommand } from '../../support/command.ts';
import type { Json } from '../../support/json.ts';
import { tempFolder } from '../../support/processes.ts';
import { PYTHON } from '../../support/python.ts';
import { describeSlow } from '../../support/tiers.ts';
import { INSTALL_LIMIT_MS } from '../install.ts';
import { installModel } from './install.ts';
import { LLAMA, LlamaServer } from './server.ts';

const CITY = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const WEATHER = { name: 'weather', schema: CITY };
const CLOCK = { name: 'clock', schema: CITY };
const ABOUT_WEATHER = { text: 'What is the weather in Paris?', tools: [WEATHER] };
const ABOUT_FRANCE = { text: 'What is the capital of France?' };
const FIRST_SENTENCE = { stop: ['.'] };

/** A tool call takes about 30. */
const OUTPUT_TOKENS = 40;

const CHOOSE_CLOCK: Record<DialectName, object> = {
  chat: { tool_choice: { type: 'function', function: { name: CLOCK.name } } },
  responses: { tool_choice: { type: 'function', name: CLOCK.name } },
  messages: { tool_choice: { type: 'tool', name: CLOCK.name } },
  gemini: { toolConfig: { functionCallingConfig: { mode: 'ANY', allowedFunctionNames: [CLOCK.name] } } },
};

const target = (model: string) => ({ provider: 'local', model, price: STANDARD_PRICE, maxOutputTokens: OUTPUT_TOKENS });
const TARGETS = { small: target('gpt2'), vectors: target('gpt2-embeddings') };

describeSlow(LLAMA, PYTHON)('A real llama.cpp server', () => {
  let llama: LlamaServer;
  beforeAll(async () => {
    await installModel();
    llama = await LlamaServer.start();
  }, INSTALL_LIMIT_MS);
  afterAll(() => llama?.stop());

  const providers = () => ({ local: { api: 'openai-compatible', preset: 'llama.cpp', baseUrl: `${llama.url}/v1` } });
  const rig = new Rig({ providers, aliases: TARGETS });

  /** Makes a call, whose tokens must be the same for the server, the ledger and the caller. */
  async function counted<Result extends Answer>(call: () => Promise<Result>): Promise<Result> {
    const [answer, { evaluated, generated }] = await llama.measure(call);
    const { cached } = answer.usage;
    expect(Math.min(evaluated, generated)).toBeGreaterThan(0);
    expect(answer.usage).toMatchObject({ input: evaluated + cached, output: generated });
    const tokens = { inputTokens: evaluated + cached, cacheReadTokens: cached, outputTokens: generated };
    expect(await rig.rows()).toMatchObject([{ status: 'ok', estimated: false, ...tokens }]);
    return answer;
  }

  const ROUTES = routes(['small'], ALL_DIALECTS);

  it.each(ROUTES)(
    "answers through $dialect, stream: $stream, and the ledger's tokens equal the server's",
    async ({ dialect, model, stream }) => {
      expect((await counted(() => rig.ask(dialect, { model, stream, ...ABOUT_FRANCE }))).text).toContain('Paris');
    },
  );

  // These run one after another, so that the server evaluates their long prompt only once.
  it.each(ROUTES)(
    'calls a tool through $dialect, stream: $stream, and reads its result with the earlier prompt from its cache',
    async ({ dialect, model, stream }) => {
      const first = await counted(() => rig.ask(dialect, { model, stream, ...ABOUT_WEATHER }));
      expect(first.finish).toBe('tools');
      expect(first.calls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([
        ['weather', { city: 'Paris' }],
      ]);
      const result = 'It is sunny in Paris.';
      const { usage } = await counted(() => first.follow(result));
      expect(usage.cached).toBeGreaterThanOrEqual(first.usage.input);
      expect(usage.input).toBeGreaterThan(first.usage.input + first.usage.output + (await tokensIn(result)));
    },
  );

  async function tokensIn(content: string): Promise<number> {
    return (await (await llama.post('/tokenize', { content })).json()).tokens.length;
  }

  it.each(ALL_DIALECTS)('V20: calls the tool that %s names, though it would choose another', async (dialect) => {
    const fields = CHOOSE_CLOCK[dialect];
    const question = { model: 'small', ...ABOUT_WEATHER, tools: [WEATHER, CLOCK], fields };
    const { calls } = await counted(() => rig.ask(dialect, question));
    expect(calls.map(({ name }) => name)).toEqual([CLOCK.name]);
  });

  /** Asks for two choices, and gives their texts, their row and what the server generated. */
  async function askForTwo(stream: boolean, text: string, fields: object) {
    const question = { model: 'small', text, stream, fields: { n: 2, ...fields } };
    const [{ raw }, { generated }] = await llama.measure(() => rig.ask('chat', question));
    const [row] = await rig.rows();
    return { texts: raw.choices.map(({ message }: Json) => message.content), row, generated };
  }

  it.each([false, true])('V20: is charged for both choices of n: 2, and one prompt, stream: %s', async (stream) => {
    const one = await counted(() => rig.ask('chat', { model: 'small', ...ABOUT_FRANCE, fields: FIRST_SENTENCE }));
    const { texts, row, generated } = await askForTwo(stream, ABOUT_FRANCE.text, FIRST_SENTENCE);
    expect(texts).toEqual([one.text, one.text]);
    expect(row).toMatchObject({ inputTokens: one.usage.input, outputTokens: generated });
  });

  // A whole answer reports the first choice's tokens only, so the gateway estimates the second's.
  it.each([
    { stream: true, tolerance: 0 },
    { stream: false, tolerance: 0.3 },
  ])('V20: is charged for two unequal choices to within $tolerance, stream: $stream', async ({ stream, tolerance }) => {
    const sampling = { ...FIRST_SENTENCE, temperature: 1.2, seed: 1 };
    const { texts, row, generated } = await askForTwo(stream, 'Why do people visit Paris?', sampling);
    expect(row.estimated).toBe(!stream);
    expect(texts[0].length).not.toBe(texts[1].length);
    expect(row.outputTokens).toBeGreaterThanOrEqual(generated);
    expect(row.outputTokens - generated).toBeLessThanOrEqual(tolerance * generated);
  });

  // Its metrics leave embeddings out, so its tokenizer is the judge.
  it.each([undefined, 'float'] as const)('gives its own embeddings, with encoding_format: %s', async (format) => {
    const input = ['A cat sleeps.', 'The gate opens at nine.'];
    const { embeddings } = new OpenAI({ baseURL: `${rig.gateway.url}/v1`, apiKey: KEY, maxRetries: 0 });
    const { data, response } = await embeddings
      .create({ model: 'vectors', input, encoding_format: format })
      .withResponse();
    rig.headers = response.headers;
    const own = await (await llama.post('/v1/embeddings', { input })).json();
    const near = ({ embedding }) => ({ embedding: embedding.map((value: number) => expect.closeTo(value, 2)) });
    expect(data.data).toMatchObject(own.data.map(near));
    const inputTokens = (await tokensIn(input[0])) + (await tokensIn(input[1]));
    expect(await rig.rows()).toMatchObject([{ status: 'ok', estimated: false, inputTokens, outputTokens: 0 }]);
  });

  it('passes `tollgate doctor --live`, whose total covers the tokens that it counted', async () => {
    const cwd = tempFolder();
    const models = Object.fromEntries(Object.entries(TARGETS).map(([name, each]) => [name, { targets: [each] }]));
    writeFileSync(join(cwd, 'tollgate.yaml'), JSON.stringify({ providers: providers(), models }));
    const [{ code, stdout }, tokens] = await llama.measure(() => runCommand(['doctor', '--live'], { cwd }));
    const passed = [...stdout.matchAll(/^ok .*: ([\w ]+): works/gm)].map(([, trial]) => trial);
    expect([code, passed], stdout).toEqual([0, ['text', 'stream', 'tool loop', 'schema', 'embeddings']]);
    const totalMicros = Number(/live calls: \$([\d.]+)/.exec(stdout)[1]) * 1_000_000;
    const uncachedMicros = tokens.evaluated * STANDARD_PRICE.input + tokens.generated * STANDARD_PRICE.output;
    // The rest is for cached tokens and embeddings, which the metrics leave out.
    expect(totalMicros).toBeGreaterThan(uncachedMicros);
    expect(totalMicros).toBeLessThan(1.1 * uncachedMicros);
  });
});
