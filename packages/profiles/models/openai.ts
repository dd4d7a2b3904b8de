import type { ProfileRule } from '../schema.ts';

export const OPENAI_MODELS: ProfileRule[] = [{ match: /^(?:(?:chat)?gpt-|o\d|codex-)/, profile: { family: 'gpt' } }];
