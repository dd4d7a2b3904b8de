/** Bounds and estimates what transcribing a recording uses. Only the recording's length limits that. */
import type { Quantities } from '../../pricing/quantities.ts';
import type { ModelProfile } from '../../profiles/schema.ts';
import type { AnswerFacts, CallerRequest } from '../wire.ts';
import { SPEAKER_CLIPS } from './dialect.ts';

/** A recording whose length cannot be read is held at 6 kbit/s, the least for speech, and charged at 32 kbit/s. */
const LEAST_BYTES_PER_SECOND = 750;
const LIKELY_BYTES_PER_SECOND = 4_000;
/** OpenAI refuses a longer sample of a speaker's voice. */
const CLIP_SECONDS = 10;

/** These hold for a model whose profile does not say. Gemini bills 32, and a diarizing model has written 39. */
const AUDIO_TOKENS_PER_SECOND = 32;
const TRANSCRIPT_TOKENS_PER_SECOND = 50;
/** The share of that most which ordinary speech reaches. */
const USUAL_OUTPUT_SHARE = 1 / 3;
const USUAL_BYTES_PER_TOKEN = 3;
const FRAMING_TOKENS = 16;

/** Nobody speaks faster. */
const MAX_CHARACTERS_PER_SECOND = 30;
/** Whisper listens in windows of this length, and may write times and words up to the end of its last one. */
const WINDOW_SECONDS = 30;

/** What a transcript shows of its recording. */
export interface TranscriptSize {
  tokens: number;
  characters: number;
  /** The latest time that it names. */
  seconds: number;
}

/** The tokens that a model hears in one second of a recording, and the most that it writes for it. */
export function transcriptRatesOf(profile: ModelProfile): { heard: number; written: number } {
  return {
    heard: profile.audioTokensPerSecond ?? AUDIO_TOKENS_PER_SECOND,
    written: profile.transcriptTokensPerSecond ?? TRANSCRIPT_TOKENS_PER_SECOND,
  };
}

export class TranscriptQuantities {
  readonly ceiling: Quantities;
  readonly #likelySeconds: number;
  readonly #clipSeconds: number;
  readonly #textTokens: number;
  readonly #audioTokensPerSecond: number;
  readonly #outputTokensPerSecond: number;

  constructor({ body, form }: CallerRequest, profile: ModelProfile) {
    const { size = 0, seconds } = form?.files[0] ?? {};
    const clips = body.latin1View.get(SPEAKER_CLIPS);
    this.#likelySeconds = seconds ?? size / LIKELY_BYTES_PER_SECOND;
    this.#clipSeconds = clips.asArray().length * CLIP_SECONDS;
    // A model may read any field, and makes at most one token of a byte.
    this.#textTokens = body.bytes.length - (clips.optional()?.raw().length ?? 0);
    const { heard, written } = transcriptRatesOf(profile);
    this.#audioTokensPerSecond = heard;
    this.#outputTokensPerSecond = written;
    const mostSeconds = Math.ceil(seconds ?? size / LEAST_BYTES_PER_SECOND);
    const mostOutputTokens = mostSeconds * this.#outputTokensPerSecond + FRAMING_TOKENS;
    this.ceiling = this.#quantities(mostSeconds, this.#textTokens, mostOutputTokens);
  }

  /** It passes the ceiling only where the answer shows that the recording was longer than it measured. */
  after(facts: AnswerFacts | undefined, shown: TranscriptSize): Quantities {
    const shownSeconds = Math.max(shown.seconds, shown.characters / MAX_CHARACTERS_PER_SECOND);
    const isLonger = shownSeconds > this.#likelySeconds + WINDOW_SECONDS;
    const seconds = Math.ceil(facts?.units?.seconds ?? (isLonger ? shownSeconds : this.#likelySeconds));
    const mostOutputTokens = seconds * this.#outputTokensPerSecond;
    const outputTokens = Math.min(Math.max(shown.tokens, mostOutputTokens * USUAL_OUTPUT_SHARE), mostOutputTokens);
    return this.#quantities(seconds, Math.ceil(this.#textTokens / USUAL_BYTES_PER_TOKEN), outputTokens);
  }

  #quantities(recordingSeconds: number, textTokens: number, outputTokens: number): Quantities {
    const seconds = recordingSeconds + this.#clipSeconds;
    const audioInputTokens = Math.ceil(seconds * this.#audioTokensPerSecond);
    return {
      usage: { inputTokens: audioInputTokens + textTokens, audioInputTokens, outputTokens: Math.ceil(outputTokens) },
      units: { seconds },
    };
  }
}
