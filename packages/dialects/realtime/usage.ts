/** Reads what a response or a transcript used. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { TaskUse } from '../../pricing/price-sheet.ts';

/** Tokens by their kind, since each kind has its own rate. */
export interface Tokens {
  text: number;
  audio: number;
  image: number;
}

export interface ResponseUsage {
  input: Tokens;
  /** These are among the input. */
  cached: Tokens;
  output: Tokens;
}

export const NO_TOKENS: Tokens = { text: 0, audio: 0, image: 0 };

export function totalOf({ text, audio, image }: Tokens): number {
  return text + audio + image;
}

export function sumOf(...parts: Tokens[]): Tokens {
  const sum = (kind: keyof Tokens): number => parts.reduce((tokens, part) => tokens + part[kind], 0);
  return { text: sum('text'), audio: sum('audio'), image: sum('image') };
}

function countOf(node: JsonNode): number {
  return Math.max(Math.ceil(node.asNumber() ?? 0), 0);
}

/** Whatever is neither sound nor a picture is billed as text. */
function tokensOf(total: JsonNode, details: JsonNode): Tokens {
  const audio = countOf(details.get('audio_tokens'));
  const image = countOf(details.get('image_tokens'));
  return { text: Math.max(countOf(total) - audio - image, countOf(details.get('text_tokens'))), audio, image };
}

/** Undefined if the response reports none, or only zeros. */
export function responseUsageOf(response: JsonNode): ResponseUsage | undefined {
  const usage = response.get('usage');
  const details = usage.get('input_token_details');
  const input = tokensOf(usage.get('input_tokens'), details);
  const output = tokensOf(usage.get('output_tokens'), usage.get('output_token_details'));
  if (totalOf(input) + totalOf(output) === 0) return undefined;
  const reported = tokensOf(details.get('cached_tokens'), details.get('cached_tokens_details'));
  const within = (kind: keyof Tokens): number => Math.min(reported[kind], input[kind]);
  return { input, output, cached: { text: within('text'), audio: within('audio'), image: within('image') } };
}

export function asUsage({ input, cached, output }: ResponseUsage): Usage {
  return {
    inputTokens: totalOf(input),
    outputTokens: totalOf(output),
    cacheReadTokens: totalOf(cached),
    audioInputTokens: input.audio - cached.audio,
    audioCacheReadTokens: cached.audio,
    imageInputTokens: input.image - cached.image || undefined,
    audioOutputTokens: output.audio,
  };
}

/** From `conversation.item.input_audio_transcription.completed`, which counts either seconds or tokens. */
export function transcriptUsageOf(event: JsonNode): Pick<TaskUse, 'usage' | 'units'> {
  const usage = event.get('usage');
  const inputTokens = countOf(usage.get('input_tokens'));
  if (inputTokens === 0) return { usage: undefined, units: { seconds: countOf(usage.get('seconds')) } };
  const audio = usage.get('input_token_details').get('audio_tokens');
  const audioInputTokens = audio.present ? countOf(audio) : inputTokens;
  return { usage: { inputTokens, audioInputTokens, outputTokens: countOf(usage.get('output_tokens')) }, units: {} };
}
