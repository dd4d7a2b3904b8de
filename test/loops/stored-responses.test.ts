import { describe, expect } from 'vitest';
import { after, type Script, sendJson } from '../support/mock-provider.ts';
import { Scene } from '../support/scene.ts';
import { gate, times, until } from '../support/waiting.ts';

const STORED_TOKENS = 380_000;

const respond: Script = (_, response) => {
  const usage = { input_tokens: STORED_TOKENS - 10, output_tokens: 10, total_tokens: STORED_TOKENS };
  const id = `resp_${crypto.randomUUID()}`;
  sendJson(response, 200, { id, object: 'response', status: 'completed', model: 'mock', output: [], usage });
};

describe('A call that continues a stored response', () => {
  const scene = new Scene();

  for (const tokenizer of ['none', 'o200k_base']) {
    scene.it(
      `Q12: holds that response's size, so 30 at once stay under the cap, with the tokenizer ${tokenizer}`,
      {
        price: { input: 1.6, output: 10 },
        target: { tokenizer },
        limits: [{ scope: 'key', subject: 'app', window: 'total', usd: 1 }],
        otherKeys: { starter: {} },
      },
      async (client) => {
        const body = { model: client.name, input: 'Go on', max_output_tokens: 100 };
        client.script(respond);
        const first = await client.sdk.withOptions({ apiKey: client.withKey('starter').key }).responses.create(body);
        const answers = gate();
        client.script(after(answers.opened, respond));
        const refusals: string[] = [];
        const calls = times(30, () =>
          client.sdk.responses
            .create({ ...body, previous_response_id: first.id })
            .catch((error) => refusals.push(error.code)),
        );
        await until('every call to be decided', () => refusals.length + client.seen.length === 31);
        answers.open();
        await calls;
        expect(refusals).toEqual(Array(29).fill('rate_limited'));
        expect(await client.limit()).toMatchObject({ spent: 608_084, held: 0 });
      },
    );
  }
});
