/** Output limits and context windows. Each family starts with its newest, which is the guess for a later model. */
import type { ProfileRule } from '../schema.ts';

function limits(match: RegExp, maxOutputTokens: number, contextTokens: number, maxInputTokens?: number): ProfileRule {
  return { match, profile: { maxOutputTokens, contextTokens, maxInputTokens } };
}

const CLAUDE = [
  limits(/^claude-[a-z]+-(?:\d|latest|preview)/, 128_000, 1_000_000),
  limits(/^claude-(?:3[.-]7-sonnet|(?:sonnet|haiku|opus)-4(?:$|[.-][05](?!\d)|[-@]\d{8}))/, 64_000, 200_000),
  limits(/^claude-opus-4(?:$|[.-][01](?!\d)|[-@]\d{8})/, 32_000, 200_000),
  limits(/^claude-3[.-]5-/, 8_192, 200_000),
  limits(/^claude-(?:3-(?:haiku|sonnet|opus)|instant)/, 4_096, 200_000),
];

const GPT = [
  limits(/^gpt-(?:(?:[5-9]|[12]\d)(?:$|[.-])|[a-z-]+-latest)/, 128_000, 1_050_000, 922_000),
  limits(/^gpt-5\.[45](?:$|-)/, 128_000, 1_050_000),
  limits(
    /^gpt-(?:5(?:\.[1-3])?(?:$|-)|5\.4-(?:mini|nano)|5\.6-cyber|(?:mini|chat|daybreak-red)-latest)/,
    128_000,
    400_000,
    272_000,
  ),
  limits(/^gpt-5-pro/, 272_000, 400_000),
  limits(/^o[134](?:$|-)/, 100_000, 200_000),
  limits(/^o1-mini/, 65_536, 128_000),
  limits(/^o1-preview/, 32_768, 128_000),
  limits(/^gpt-4\.1/, 32_768, 1_047_576),
  limits(/^(?:chat)?gpt-4o|^gpt-5[\d.]*-chat|^gpt-audio/, 16_384, 128_000),
  limits(/^gpt-4-|^gpt-4o-2024-05-13/, 4_096, 128_000),
  limits(/^gpt-4(?:$|-0[36]1)/, 4_096, 8_192),
  limits(/^gpt-4-32k/, 4_096, 32_768),
  limits(/^gpt-3\.?5(?:$|-)/, 4_096, 16_385),
];

const GEMINI = [
  limits(/^gemini-(?:[4-9]|\d\d)[\d.]*-(?!.*(?:tts|live|audio))/, 1_048_576, 1_048_576),
  limits(
    /^gemini-(?:(?:2\.5|3[\d.]*)-(?:pro|flash)(?!.*(?:tts|live|audio))|(?:pro|flash|flash-lite)-latest)/,
    65_536,
    1_048_576,
  ),
  limits(/^gemini-[\d.]+-.*image/, 32_768, 65_536),
  limits(/^gemini-(?:1\.5|2\.0)-/, 8_192, 1_048_576),
];

const NOVA = [
  limits(/^nova-\d[\d.]*-(?:micro|lite|pro|premier)/, 64_000, 1_000_000),
  limits(/^nova-premier/, 10_000, 1_000_000),
  limits(/^nova-(?:lite|pro)/, 10_000, 300_000),
  limits(/^nova-micro/, 10_000, 128_000),
];

export const LIMITS: ProfileRule[] = [
  ...CLAUDE,
  ...GPT,
  ...GEMINI,
  ...NOVA,
  // Other hosts of these open models choose limits of their own.
  { ...limits(/^deepseek-(?:v[4-9]|flash|pro)/, 393_216, 1_000_000), presets: ['deepseek'] },
  { match: /^/, apis: ['demo'], profile: { maxOutputTokens: undefined } },
];
