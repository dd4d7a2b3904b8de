import type { ProfileRule } from '../schema.ts';

export const COMPATIBLE_MODELS: ProfileRule[] = [];
