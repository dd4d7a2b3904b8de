import type { ModelProfile, ProfileRule } from '../schema.ts';

const GOOGLE_APIS = ['gemini', 'vertex'];
/** Every model that takes a budget accepts this range. */
const thinkingBudget = { minTokens: 512, maxTokens: 24_576 };
const NEVER_THINKS: ModelProfile = { thinking: 'none', thinksByDefault: false, needsCallSignatures: false };
const TAKES_PREFILL = /^gemini-3(?:-|\.1-|\.5-flash(?!-lite))/;

export const GEMINI_MODELS: ProfileRule[] = [
  {
    match: /^gemini/,
    profile: {
      family: 'gemini',
      thinking: 'effort',
      efforts: ['low', 'medium', 'high'],
      thinksByDefault: true,
      canStopThinking: false,
      refuses: ['prefill'],
    },
  },
  { match: /^gemini-4-(?:hydrogen|neon)/, profile: { efforts: ['low', 'medium', 'high', 'xhigh'] } },
  {
    match: /^gemini-(?:3(?:\.[1-6])?-flash|flash-lite-latest)/,
    profile: { efforts: ['minimal', 'low', 'medium', 'high'] },
  },
  { match: /^gemini-3-pro/, profile: { efforts: ['low', 'high'] } },
  { match: /^gemini-3(?:\.[1-6])?-/, profile: { thinkingBudget } },
  { match: /^gemini-2/, profile: { thinking: 'budget', thinkingBudget, needsCallSignatures: false } },
  { match: /^gemini-2\.5-pro/, profile: { thinkingBudget: { minTokens: 128, maxTokens: 32_768 } } },
  { match: /^gemini-2\.5-flash/, profile: { canStopThinking: true } },
  { match: /^gemini-2\.5-flash-lite/, profile: { thinksByDefault: false } },
  { match: /^gemini-(?:1|2\.0|2\.5-flash-image)/, profile: NEVER_THINKS },
  { match: /^gemma/, apis: GOOGLE_APIS, profile: NEVER_THINKS },
  { match: /^gemini-[12]/, profile: { refuses: ['schemaWithTools'] } },
  { match: TAKES_PREFILL, profile: { refuses: [] } },
  // From 2.5 on, only Vertex takes penalties.
  { match: /^gemini-(?![12])/, apis: ['gemini'], profile: { refuses: ['penalties', 'prefill'] } },
  { match: TAKES_PREFILL, apis: ['gemini'], profile: { refuses: ['penalties'] } },
  { match: /^gemini-2\.5/, apis: ['gemini'], profile: { refuses: ['penalties', 'schemaWithTools'] } },
];
