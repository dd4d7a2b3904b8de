import { describe, expect, it } from 'vitest';
import type { Json } from '../support/json.ts';
import { accepted, type Place } from './written.ts';

const LIMIT = 100_000;
const EFFORTS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'];
/** The budgets that docs/reasoning.md gives for the efforts. */
const BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 16_384, xhigh: 32_768, max: 65_536 };

const THINK_UNASKED: Place[] = [
  ...'opus-5 sonnet-5 fable-5 fable-5-2 opus-5-5 sonnet-5-5 haiku-5-5 sonnet-5-6 opus-7'
    .split(' ')
    .flatMap((name) => [`anthropic claude-${name}`, `bedrock global.anthropic.claude-${name}`]),
  ...'2.5-flash 2.5-pro 3-pro-preview 3-flash-preview 3.1-pro-preview 3.5-flash-lite 3.6-flash 3.7-flash 4-hydrogen flash-latest flash-lite-latest pro-latest'
    .split(' ')
    .map((name) => `gemini gemini-${name}`),
  'bedrock openai.gpt-oss-120b-1:0',
  'bedrock us.openai.gpt-6-sol',
];
const THINK_IF_ASKED: Place[] = [
  ...'sonnet-4-20250514 opus-4-1 haiku-4-5-20251001 opus-4-5 sonnet-4-6 opus-4-7 opus-4-8'
    .split(' ')
    .flatMap((name) => [`anthropic claude-${name}`, `bedrock eu.anthropic.claude-${name}`]),
  'gemini gemini-2.5-flash-lite',
  'gemini gemini-2.0-flash',
  'bedrock us.amazon.nova-2-lite-v1:0',
  'bedrock us.amazon.nova-pro-v1:0',
  'bedrock us.meta.llama4-maverick-17b-instruct-v1:0',
  'bedrock arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc',
];

interface Wish {
  off?: true;
  effort?: string;
  budget?: number;
  shown?: boolean;
}

const adaptive = { type: 'adaptive' };
const SETTINGS: [caller: string, fields: object, wish: Wish][] = [
  ['chat', { reasoning_effort: 'none' }, { off: true }],
  ['chat', { thinking: { type: 'disabled' } }, { off: true }],
  ['responses', { reasoning: { effort: 'none' } }, { off: true }],
  ['messages', { thinking: { type: 'disabled' } }, { off: true }],
  ['messages', { thinking: { type: 'between_tools' } }, { off: true }],
  ['messages', { thinking: { type: 'disabled' }, output_config: { effort: 'max' } }, { off: true }],
  ...EFFORTS.flatMap((effort): typeof SETTINGS => [
    ['chat', { reasoning_effort: effort }, { effort }],
    ['responses', { reasoning: { effort } }, { effort }],
    ['messages', { thinking: adaptive, output_config: { effort } }, { effort }],
  ]),
  ...[1024, 5000, 60_000].flatMap((budget): typeof SETTINGS => [
    ['messages', { thinking: { type: 'enabled', budget_tokens: budget } }, { budget }],
    ['chat', { reasoning: { max_tokens: budget } }, { budget }],
  ]),
  ['responses', { reasoning: { effort: 'low', summary: 'auto' } }, { shown: true }],
  ['chat', { reasoning: { effort: 'low', exclude: true } }, { shown: false }],
  ['messages', { thinking: { ...adaptive, display: 'summarized' } }, { shown: true }],
  ['messages', { thinking: { ...adaptive, display: 'omitted' } }, { shown: false }],
];

/** What a body asks for, in any of the wire formats. */
function wishOf(body: Json, thinksUnasked: boolean): Wish {
  const own = body.additionalModelRequestFields ?? body;
  const config = body.generationConfig?.thinkingConfig ?? {};
  const effort =
    own.output_config?.effort ??
    config.thinkingLevel?.toLowerCase() ??
    own.reasoningConfig?.maxReasoningEffort ??
    own.reasoning?.effort ??
    own.reasoning_effort;
  const budget = own.thinking?.budget_tokens ?? config.thinkingBudget;
  const isSilent = !own.thinking && effort === undefined && budget === undefined;
  const isSwitchedOff = ['disabled', 'between_tools'].includes(own.thinking?.type) || effort === 'none' || budget === 0;
  const shown = own.thinking?.display ? own.thinking.display === 'summarized' : config.includeThoughts;
  return { off: isSwitchedOff || (isSilent && !thinksUnasked) || undefined, effort, budget, shown };
}

function isCarried(wish: Wish, sent: Wish): boolean {
  if (wish.off || sent.off) return wish.off === sent.off;
  if (wish.effort) return sent.effort === wish.effort || sent.budget === BUDGETS[wish.effort];
  return wish.budget ? sent.budget === wish.budget : sent.shown === wish.shown;
}

describe('V4: a reasoning setting', () => {
  it.each([...THINK_UNASKED, ...THINK_IF_ASKED])('is accepted by %s, and carried or named', async (place) => {
    const lost: unknown[] = [];
    for (const [caller, fields, wish] of SETTINGS) {
      const limited = caller === 'messages' ? { ...fields, max_tokens: LIMIT } : fields;
      const { body, named } = await accepted(caller, limited, place, { outputLimit: LIMIT });
      const isNamed = named.some((name) => /thinking|effort/.test(name));
      if (!isNamed && !isCarried(wish, wishOf(body, THINK_UNASKED.includes(place)))) lost.push([caller, fields]);
    }
    expect(lost).toEqual([]);
  });

  it.each([
    ['anthropic claude-opus-5', 'none', { thinking: { type: 'disabled' } }, []],
    ['anthropic claude-haiku-5-5', 'none', { thinking: { type: 'disabled' } }, []],
    ['anthropic claude-sonnet-5-5', 'none', { thinking: { type: 'between_tools' } }, []],
    ['anthropic claude-opus-5-5', 'none', { output_config: { effort: 'low' } }, ['thinking']],
    ['anthropic deepseek-v4-pro', 'none', { thinking: { type: 'disabled' } }, []],
    ['anthropic claude-opus-5', 'xhigh', { thinking: adaptive, output_config: { effort: 'xhigh' } }, []],
    ['anthropic claude-opus-5', 'minimal', { output_config: { effort: 'low' } }, ['reasoning_effort']],
    ['anthropic claude-opus-4-6', 'xhigh', { output_config: { effort: 'max' } }, ['reasoning_effort']],
    ['anthropic claude-opus-5', 'utmost', { thinking: adaptive }, ['reasoning_effort']],
    ['anthropic claude-haiku-4-5', 'high', { max_tokens: 64 }, ['thinking']],
    [
      'bedrock us.anthropic.claude-opus-5',
      'max',
      { additionalModelRequestFields: { output_config: { effort: 'max' } } },
      [],
    ],
    [
      'gemini gemini-3.7-flash',
      'none',
      { generationConfig: { thinkingConfig: { thinkingLevel: 'LOW' } } },
      ['thinking'],
    ],
    ['gemini gemini-3.6-flash', 'minimal', { generationConfig: { thinkingConfig: { thinkingLevel: 'MINIMAL' } } }, []],
    ['gemini gemini-2.5-flash', 'none', { generationConfig: { thinkingConfig: { thinkingBudget: 0 } } }, []],
  ])('reaches %s for effort %s, with 64 output tokens', async (place, effort, expected, names) => {
    const { body, named } = await accepted('chat', { reasoning_effort: effort }, place, { outputLimit: 64 });
    expect(body).toMatchObject(expected);
    expect(named).toEqual(names);
  });

  it('that asks only for a summary gets one from a model that thinks by default', async () => {
    const ask = (place: Place) => accepted('responses', { reasoning: { summary: 'auto' } }, place);
    expect((await ask('anthropic claude-opus-5')).body.thinking).toEqual({ ...adaptive, display: 'summarized' });
    expect((await ask('gemini gemini-3.8-flash')).body.generationConfig.thinkingConfig).toEqual({
      includeThoughts: true,
    });
    expect((await ask('anthropic claude-opus-4-8')).body.thinking).toBeUndefined();
  });

  it("follows a target's own profile", async () => {
    const target = { profile: { thinking: 'effort', efforts: ['low', 'high'], thinksByDefault: true } };
    const { body, named } = await accepted('chat', { reasoning_effort: 'max' }, 'anthropic my-deployment', { target });
    expect([body.thinking, body.output_config, named]).toEqual([adaptive, { effort: 'high' }, ['reasoning_effort']]);
  });
});
