/** The models that speak, transcribe and talk. */
import type { ProfileRule } from '../schema.ts';

export const AUDIO_MODELS: ProfileRule[] = [
  { match: /^gpt-(?:.*-)?transcribe/, profile: { audioTokensPerSecond: 10 } },
  // A diarizing model also writes speakers and times, so it keeps the higher default.
  { match: /^gpt-(?:.*-)?transcribe(?!-diarize)/, profile: { transcriptTokensPerSecond: 15 } },
  // Only the first family has the shorter context, so a later model is taken to have the longer one.
  {
    match: /^gpt-(?:4o-(?:mini-)?)?realtime(?!-whisper|-translate)/,
    profile: { audioTokensPerSecond: 10, contextTokens: 128_000 },
  },
  {
    match: /^gpt-realtime(?:-1\.5)?(?:-\d{4}-\d\d-\d\d)?$/,
    profile: { contextTokens: 32_000, maxOutputTokens: 4_096 },
  },
  { match: /^gpt-realtime(?:-2025-08-28)?$/, apis: ['openai'], profile: { retiresAt: '2027-01-20' } },
  // The successor that OpenAI names for these does not serve their route.
  { match: /^(?:tts-1|gpt-4o-mini-tts)(?:$|-)/, apis: ['openai'], profile: { retiresAt: '2027-01-06' } },
  {
    match: /^(?:whisper-1|gpt-4o(?:-mini)?-transcribe)(?:$|-)/,
    apis: ['openai'],
    profile: { retiresAt: '2027-02-26', successor: 'gpt-transcribe' },
  },
];
