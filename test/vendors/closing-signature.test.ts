import { describe, expect, it } from 'vitest';
import { plan, readBySdk, relayed, sent, targetOf } from '../support/exchanges.ts';
import type { Json } from '../support/json.ts';
import { DIALECTS } from './openai-style.ts';

const DETAILS = [{ type: 'reasoning.encrypted', data: 'sealed', format: 'google-gemini-v1', index: 0 }];
const SIGNED = { google: { thought_signature: 'sealed' } };

describe.each([
  ['OpenRouter', { preset: 'openrouter' }, 'google/gemini-3.8-flash', { reasoning_details: DETAILS }],
  ["Google's Chat", {}, 'gemini-3.8-flash', { extra_content: SIGNED }],
])('V5: a signature that %s streams after the closing text', (_vendor, provider, model, signed) => {
  const target = targetOf('openai-compatible', { model }, provider);

  async function answerIn(dialect: string): Promise<Json> {
    const choices = [{ delta: { content: 'Sunny.' } }, { delta: signed, finish_reason: 'stop' }];
    const frames = [...choices.map((choice) => JSON.stringify({ choices: [choice] })), '[DONE]'];
    const events = frames.map((data) => `data: ${data}\n\n`);
    return (await readBySdk(dialect, relayed(plan(dialect, { stream: true }, target), events).text, true)).answer;
  }

  it('comes back from a Responses caller', async () => {
    const answered = DIALECTS.responses.answered(await answerIn('responses'));
    const input = [{ role: 'user', content: 'Weather?' }, ...answered, { role: 'user', content: 'Thanks' }];
    const { json } = await sent('responses', { input }, target);
    expect(json.messages[1]).toEqual({ role: 'assistant', content: 'Sunny.', ...signed });
  });

  it("leaves the text as a Messages answer's last block", async () => {
    expect((await answerIn('messages')).content).toEqual([{ type: 'text', text: 'Sunny.' }]);
  });
});
