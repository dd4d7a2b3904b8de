/** Reads and edits a session's settings, in the current shape and in the beta's. */
import { isRecord, type JsonNode } from '../../base/json/node.ts';

/** G.711 has the fewest bytes in a second, so sound of an unknown format is never taken as shorter than it is. */
const G711_BYTES_PER_SECOND = 8_000;
const PCM_SAMPLES_PER_SECOND = 24_000;
const PCM_BYTES_PER_SAMPLE = 2;
/** The recordings show this default. Semantic detection has no such setting, and is taken to wait at least as long. */
const DEFAULT_SILENCE_MS = 200;
/** OpenAI's detector listens in steps of 32 ms. */
const SHORTEST_SPEECH_MS = 20;

/** Where one shape keeps the settings for the caller's sound. */
export interface Input {
  turns: JsonNode;
  transcription: JsonNode;
}

/** The settings by which a server starts responses unasked. */
export interface SelfStart {
  createsResponse: boolean;
  idleTimeoutMs: number | undefined;
}

export const NO_SELF_START: SelfStart = { createsResponse: false, idleTimeoutMs: undefined };

/** A caller may write either shape, or both. The current one comes first. */
export function inputsOf(session: JsonNode): [Input, Input] {
  const input = session.get('audio').get('input');
  return [
    { turns: input.get('turn_detection'), transcription: input.get('transcription') },
    { turns: session.get('turn_detection'), transcription: session.get('input_audio_transcription') },
  ];
}

/** Each node's value is undefined if neither shape names it, and null if it is switched off. */
export function inputOf(session: JsonNode): Input {
  const [current, beta] = inputsOf(session);
  const named = (name: keyof Input): JsonNode => (current[name].value === undefined ? beta : current)[name];
  return { turns: named('turns'), transcription: named('transcription') };
}

function isBetaShape(session: JsonNode): boolean {
  return !session.get('audio').present && session.get('turn_detection').value !== undefined;
}

export function selfStartOf(turns: JsonNode): SelfStart {
  if (!turns.present) return NO_SELF_START;
  return {
    createsResponse: turns.get('create_response').value !== false,
    idleTimeoutMs: turns.get('idle_timeout_ms').asNumber(),
  };
}

export function startsByItself(session: JsonNode): boolean {
  return inputsOf(session)
    .map(({ turns }) => selfStartOf(turns))
    .some(({ createsResponse, idleTimeoutMs }) => createsResponse || idleTimeoutMs !== undefined);
}

/** Edits every shape in place. Only server VAD has an idle timeout, and the others refuse its key. */
export function setSelfStart(session: JsonNode, { createsResponse, idleTimeoutMs }: SelfStart): void {
  for (const { value: turns } of inputsOf(session).map((input) => input.turns)) {
    if (!isRecord(turns)) continue;
    turns.create_response = createsResponse;
    if (idleTimeoutMs !== undefined || 'idle_timeout_ms' in turns) turns.idle_timeout_ms = idleTimeoutMs ?? null;
  }
}

/** Edits every shape in place. */
export function setTranscriptionModel(session: JsonNode, model: string): void {
  for (const { transcription } of inputsOf(session)) {
    if (isRecord(transcription.value)) transcription.value.model = model;
  }
}

/** The update that keeps a server from starting responses, and from transcribing unless it may. */
export function quietingUpdate(session: JsonNode, mayTranscribe: boolean): Record<string, unknown> {
  const input = inputOf(session);
  const turns = input.turns.present ? { ...(input.turns.value as object), create_response: false } : null;
  if (turns !== null && 'idle_timeout_ms' in turns) turns.idle_timeout_ms = null;
  const transcription = input.transcription.present && !mayTranscribe ? null : undefined;
  const settings = isBetaShape(session)
    ? { turn_detection: turns, input_audio_transcription: transcription }
    : { type: 'realtime', audio: { input: { turn_detection: turns, transcription } } };
  return { type: 'session.update', session: settings };
}

/** The most turns that the vendor can find in one second of sound. Each has some speech, and the silence that ends it. */
export function turnsPerSecondOf(session: JsonNode): number {
  const { turns } = inputOf(session);
  if (!turns.present) return 0;
  const silenceMs = Math.max(turns.get('silence_duration_ms').asNumber() ?? DEFAULT_SILENCE_MS, 0);
  return 1_000 / (SHORTEST_SPEECH_MS + silenceMs);
}

/** A response's own `options` replace those of the session. */
export function bytesPerSecondOf(session: JsonNode, side: 'input' | 'output', options?: JsonNode): number {
  const formatIn = (settings: JsonNode): JsonNode =>
    settings.get('audio').get(side).get('format').optional() ?? settings.get(`${side}_audio_format`);
  const format = (options && formatIn(options).optional()) ?? formatIn(session);
  const type = format.asString() ?? format.get('type').asString();
  if (type !== 'audio/pcm' && type !== 'pcm16') return G711_BYTES_PER_SECOND;
  return Math.max(format.get('rate').asNumber() ?? PCM_SAMPLES_PER_SECOND, 1) * PCM_BYTES_PER_SAMPLE;
}

export function secondsOf(base64: string, bytesPerSecond: number): number {
  return (base64.length * 3) / 4 / bytesPerSecond;
}

/** Of a session or of one response. It is infinite for "inf", and undefined if it is not set. */
export function outputLimitOf(options: JsonNode): number | undefined {
  const limit = options.get('max_output_tokens').optional() ?? options.get('max_response_output_tokens').optional();
  return limit && (limit.asNumber() ?? Infinity);
}

/** Of a session or of one response. Undefined if it does not say. */
export function speaks(options: JsonNode): boolean | undefined {
  const lists = [options.get('output_modalities'), options.get('modalities')].filter(({ present }) => present);
  return lists.length === 0 ? undefined : lists.some(({ value }) => JSON.stringify(value) !== '["text"]');
}

/** A stored prompt, or a tool that the vendor runs, adds input that the gateway never sees whole. */
export function hasUnseenInput(options: JsonNode): boolean {
  const isHosted = (tool: JsonNode): boolean => (tool.get('type').value ?? 'function') !== 'function';
  return options.get('prompt').present || options.get('tools').asArray().some(isHosted);
}
