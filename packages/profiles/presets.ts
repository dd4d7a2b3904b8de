import type { ModelProfile } from './schema.ts';

/** What is known about a vendor or a server that speaks Chat Completions. */
export interface Preset {
  baseUrl: string;
  /** It holds for every model there, and beats the model's own profile. */
  profile: ModelProfile;
}

export const PRESETS: Record<string, Preset> = {
  deepseek: { baseUrl: 'https://api.deepseek.com/v1', profile: {} },
};

/** The preset that a provider names. */
export function presetOf({ preset }: { preset?: string; baseUrl?: string }): Preset | undefined {
  return preset === undefined ? undefined : PRESETS[preset];
}
