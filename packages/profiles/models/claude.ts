import type { ProfileRule } from '../schema.ts';

export const CLAUDE_MODELS: ProfileRule[] = [{ match: /^claude/, profile: { family: 'claude' } }];
