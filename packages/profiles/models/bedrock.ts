import type { ProfileRule } from '../schema.ts';

export const BEDROCK_MODELS: ProfileRule[] = [{ match: /^nova/, profile: { family: 'nova' } }];
