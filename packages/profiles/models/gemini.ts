import type { ProfileRule } from '../schema.ts';

export const GEMINI_MODELS: ProfileRule[] = [{ match: /^gemini/, profile: { family: 'gemini' } }];
