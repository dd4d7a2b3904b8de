import { BEDROCK_MODELS } from './models/bedrock.ts';
import { CLAUDE_MODELS } from './models/claude.ts';
import { COMPATIBLE_MODELS } from './models/compatible.ts';
import { GEMINI_MODELS } from './models/gemini.ts';
import { OPENAI_MODELS } from './models/openai.ts';
import { presetOf } from './presets.ts';
import type { ModelProfile, ProfileRule } from './schema.ts';

export const BUNDLED_RULES: ProfileRule[] = [
  ...BEDROCK_MODELS,
  ...CLAUDE_MODELS,
  ...GEMINI_MODELS,
  ...OPENAI_MODELS,
  ...COMPATIBLE_MODELS,
];

/** What routers, ARNs, fine-tuning and Bedrock's regions and vendors put before a model's name. */
const PREFIX = /^(?:.*\/)?(?:ft:|(?:[a-z-]+\.)?(?:anthropic|openai|amazon)\.)?/;

/** `eu.anthropic.claude-opus-5` and `anthropic/claude-opus-5` are both `claude-opus-5`. */
export function bareName(model: string): string {
  return model.toLowerCase().replace(PREFIX, '');
}

/** The table's rows, then the vendor's preset, then the target's own `profile`. */
export function profileOf(
  provider: { api: string; preset?: string; baseUrl?: string },
  target: { model: string; profile?: ModelProfile },
): ModelProfile {
  const name = bareName(target.model);
  const rules = BUNDLED_RULES.filter(({ match, apis }) => (apis?.includes(provider.api) ?? true) && match.test(name));
  return Object.assign({}, ...rules.map(({ profile }) => profile), presetOf(provider)?.profile, target.profile);
}
