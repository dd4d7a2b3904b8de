import { describe, expect, it } from 'vitest';
import { DIALECT_NAMES, DIALECTS, Rig, targetOf } from '../dialects/rig.ts';
import type { Json } from '../support/json.ts';
import { KINDS } from '../support/vendors/server.ts';
import { CITED, REFUSED, WRITERS } from './written-answers.ts';

const aliases = {
  'openai-chat': targetOf('openai', { endpoint: 'chat' }),
  'openai-responses': targetOf('openai', { endpoint: 'responses' }),
};
const rig = new Rig({ aliases });

const user = (content: string) => ({ role: 'user', content });

/** The fields of a request that asks a question, or that sends an answer back whole and asks another. */
const REQUESTS = {
  chat: (answer?: Json) => ({ messages: [user('hi'), ...(answer ? [answer.choices[0].message, user('more')] : [])] }),
  messages: (answer?: Json) => ({
    max_tokens: 4_000,
    messages: [user('hi'), ...(answer ? [{ role: 'assistant', content: answer.content }, user('more')] : [])],
  }),
  responses: (answer?: Json) => ({ input: [user('hi'), ...(answer ? [...answer.output, user('more')] : [])] }),
};

describe.each([
  { name: "Gemini's citations", model: 'gemini', wire: WRITERS.gemini(CITED, false), mark: 'owls.test' },
  { name: "Claude's citations", model: 'anthropic', wire: WRITERS.messages(CITED, false), mark: 'owls.test' },
  { name: "OpenAI's refusal", model: 'openai-responses', wire: WRITERS.responses(REFUSED, false), mark: 'refusal' },
])('a history with $name', ({ model, wire, mark }) => {
  it.each(DIALECT_NAMES)('is accepted from a %s caller by every kind of target', async (dialect) => {
    const { path } = DIALECTS[dialect];
    rig.vendors.next({ wire });
    const first = await rig.post(path, { model, ...REQUESTS[dialect]() });
    expect(first.text).toContain(mark);
    for (const next of [...KINDS, ...Object.keys(aliases)]) {
      const { status, text } = await rig.post(path, { model: next, ...REQUESTS[dialect](first.body) });
      expect(status, `${next}: ${text}`).toBe(200);
      expect(rig.vendors.last.text).toMatch(/they fly in silence|I cannot help/);
      expect(rig.vendors.last.text).not.toContain('tgsig1_');
    }
  });
});
