import OpenAI from 'openai';
import { expect } from 'vitest';
import { CHAT, chatBody, outcomeOf } from '../support/cases.ts';
import { describeBothWays } from '../support/deployments.ts';
import { answer, usage } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { QUESTION } from '../support/streams.ts';
import { times } from '../support/waiting.ts';

const WEATHER = { type: 'function', function: { name: 'weather', parameters: { type: 'object' } } } as const;
const TOOL_CALLS = [
  { id: 'call_1', name: 'weather', arguments: '{"city":"Oslo"}' },
  { id: 'call_2', name: 'weather', arguments: '{"city":"Lima"}' },
];

describeBothWays('A call from the OpenAI SDK to the ledger', (newCluster) => {
  const scene = new Scene({ newCluster });

  scene.it('gives answers, streams and tool calls, and `tollgate spend` shows their cost', {}, async (client) => {
    const { completions } = new OpenAI({ baseURL: `${client.gateway.url}/v1`, apiKey: client.key }).chat;
    const request = { model: client.name, messages: QUESTION };

    client.script(answer({ text: ['Good', ' day'], usage: usage(47, 52) }));
    expect((await completions.create(request)).choices[0].message.content).toBe('Good day');
    expect(await completions.stream(request).finalContent()).toBe('Good day');

    client.script(answer({ toolCalls: TOOL_CALLS, usage: usage(120, 15) }));
    const whole = await completions.create({ ...request, tools: [WEATHER] });
    const streamed = await completions.stream({ ...request, tools: [WEATHER] }).finalChatCompletion();
    for (const { choices } of [whole, streamed]) {
      expect(choices[0].finish_reason).toBe('tool_calls');
      expect(choices[0].message.tool_calls).toMatchObject(
        TOOL_CALLS.map(({ id, ...rest }) => ({ id, function: rest })),
      );
    }
    expect(client.seen[3].body.tools).toEqual([WEATHER]);

    const json = await client.gateway.cli('spend', '--by', 'tenant', '--format', 'json');
    expect(json.code, json.stderr).toBe(0);
    const totals = { calls: 4, inputTokens: 334, outputTokens: 134, costMicros: 2_008, estimatedMicros: 0 };
    expect(JSON.parse(json.stdout).data).toContainEqual(expect.objectContaining({ tenant: client.name, ...totals }));
    expect((await client.gateway.cli('spend', '--by', 'tenant')).stdout).toMatch(
      RegExp(`${client.name}\\b.*0\\.002008`),
    );
    expect(await client.limit()).toMatchObject({ spent: 2_008, held: 0 });
  });

  scene.it(
    'records who asked, what served it and what it cost',
    { tenant: { tags: { costCentre: '4711' } }, target: { model: 'vendor-model-1' } },
    async (client) => {
      client.mock.on('vendor-model-1', answer({ headers: { 'x-request-id': 'req_vendor' } }));
      const before = Date.now();
      const { headers } = await client.ask(
        { user: 'from-the-body' },
        {
          'x-tollgate-user': 'ada',
          'x-tollgate-session': 's1',
          'x-tollgate-run': 'r1',
          'x-tollgate-tags': 'feature=search,costCentre=0',
        },
      );
      const requestId = headers.get('x-tollgate-request-id') as string;
      expect(Object.fromEntries(headers)).toMatchObject({
        'x-request-id': requestId,
        'request-id': requestId,
        'x-tollgate-provider': client.name,
        'x-tollgate-model': 'vendor-model-1',
        'x-tollgate-cost-micros': '3000',
        'x-tollgate-model-calls': '1',
      });
      const rows = await client.gateway.calls({ requestId });
      expect(rows).toMatchObject([
        {
          ...{ tenant: client.name, key: 'app', user: 'ada', session: 's1', run: 'r1' },
          ...{ model: client.name, provider: client.name, providerModel: 'vendor-model-1' },
          ...{ status: 'ok', errorCode: null, inputTokens: 1_000, outputTokens: 100, costMicros: 3_000 },
          tags: { feature: 'search', costCentre: '4711' },
          rates: { input: 2, output: 10 },
          providerRequestId: 'req_vendor',
          requestDigest: expect.stringMatching(/^.+:.{20,}$/),
          estimated: false,
        },
      ]);
      expect(Date.parse(rows[0].at)).toBeGreaterThanOrEqual(before - 1_000);
    },
  );

  scene.it('takes the user from the body, and the key from x-api-key', {}, async (client) => {
    const body = chatBody(client.name, { user: 'grace' });
    expect(outcomeOf(await client.gateway.post(CHAT, undefined, body, { 'x-api-key': client.key }))).toBe('ok');
    expect(await client.rows()).toMatchObject([{ user: 'grace', key: 'app' }]);
  });

  scene.it(
    'lists only the models that the key may use',
    (_, name) => ({ key: { models: [name] } }),
    async (client) => {
      expect((await client.sdk.models.list()).data.map((model) => model.id)).toEqual([client.name]);
      expect(outcomeOf(await client.ask({ model: 'case-1' }))).toBe('403 model_not_allowed');
    },
  );

  scene.it(
    "makes the SDK throw a refusal at once, without the SDK's retries",
    { limits: [{ window: 'day', usd: 0 }] },
    async (client) => {
      const sdk = new OpenAI({ baseURL: `${client.gateway.url}/v1`, apiKey: client.key });
      const error = await sdk.chat.completions
        .create({ model: client.name, messages: QUESTION })
        .catch((thrown) => thrown);
      expect(error).toBeInstanceOf(OpenAI.RateLimitError);
      expect(error.code).toBe('budget_exceeded');
      expect(await client.rows()).toMatchObject([{ status: 'refused', errorCode: 'budget_exceeded', costMicros: 0 }]);
    },
  );

  scene.it('passes a NUL on, and cleans only the stored copy', {}, async (client) => {
    const texts = ['a\u0000b', 'a\\u0000b'];
    client.script((request, response) => answer({ text: request.body.user })(request, response));
    const replies = await times(
      10,
      (index) => {
        const text = texts[index] ?? 'plain';
        return client.ask({ messages: [{ role: 'user', content: text }], user: text, metadata: { [text]: text } });
      },
      1,
    );
    expect(replies[0].body.choices[0].message.content).toBe(texts[0]);
    expect(client.seen[0].body).toMatchObject({
      messages: [{ content: texts[0] }],
      user: texts[0],
      metadata: { [texts[0]]: texts[0] },
    });
    const rows = await client.rows();
    expect(rows.map((row) => row.user).sort()).toEqual(['a\ufffdb', texts[1], ...Array(8).fill('plain')].sort());
    expect(await client.spentMicros()).toBe(30_000);
  });
});
