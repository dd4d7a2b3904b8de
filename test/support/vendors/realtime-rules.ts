/** The settings of a Realtime session, and what OpenAI refuses in them. The names are those of its SDK's types. */
import type { Json } from '../json.ts';
import { REALTIME_TRANSCRIBERS } from './realtime-account.ts';

export class Refusal extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function insist(condition: unknown, code: string, message: string): asserts condition {
  if (!condition) throw new Refusal(code, message);
}

export function knowsOnly(object: Json, path: string, names: string): void {
  const unknown = Object.keys(object ?? {}).find((key) => !names.split(' ').includes(key));
  insist(unknown === undefined, 'unknown_parameter', `Unknown parameter: '${path}.${unknown}'.`);
}

const SHARED_TURNS = { create_response: true, interrupt_response: true };
export const SERVER_VAD = {
  type: 'server_vad',
  threshold: 0.5,
  prefix_padding_ms: 300,
  silence_duration_ms: 200,
  idle_timeout_ms: null,
  ...SHARED_TURNS,
};
const SEMANTIC_VAD = { type: 'semantic_vad', eagerness: 'auto', ...SHARED_TURNS };

export interface RealtimeSettings {
  instructions: string;
  tools: Json[];
  prompt: Json;
  speaks: boolean;
  limit: number | 'inf';
  isG711: boolean;
  turns: Json;
  transcription: Json;
}

export const DEFAULT_SETTINGS: RealtimeSettings = {
  instructions: 'You are a helpful, witty, and friendly AI.',
  tools: [],
  prompt: null,
  speaks: true,
  limit: 'inf',
  isG711: false,
  turns: SERVER_VAD,
  transcription: null,
};

function turnsOf(asked: Json): Json {
  if (!asked) return asked;
  const defaults = [SERVER_VAD, SEMANTIC_VAD].find(({ type }) => type === asked.type);
  insist(defaults, 'missing_required_parameter', "Missing required parameter: 'turn_detection.type'.");
  knowsOnly(asked, 'turn_detection', Object.keys(defaults).join(' '));
  return { ...defaults, ...asked };
}

/** What a session and one response share. */
function withOptions(settings: RealtimeSettings, options: Json, isBeta: boolean): RealtimeSettings {
  const limit = options.max_response_output_tokens ?? options.max_output_tokens ?? settings.limit;
  insist(limit === 'inf' || (limit >= 1 && limit <= 4_096), 'invalid_value', 'The output limit must be 1 to 4096.');
  const speaks = options[isBeta ? 'modalities' : 'output_modalities']?.includes('audio') ?? settings.speaks;
  const { instructions = settings.instructions, tools = settings.tools, prompt = settings.prompt } = options;
  return { ...settings, limit, speaks, instructions, tools, prompt };
}

function optionNames(isBeta: boolean): string {
  const own = isBeta ? 'modalities voice' : 'output_modalities audio prompt reasoning parallel_tool_calls';
  return `instructions tools tool_choice ${own}`;
}

/** The beta's types in the SDK give a response `max_response_output_tokens`, which OpenAI takes only for a session. */
export function forResponse(settings: RealtimeSettings, options: Json, isBeta: boolean): RealtimeSettings {
  knowsOnly(options, 'response', `${optionNames(isBeta)} max_output_tokens conversation input metadata`);
  return withOptions(settings, options, isBeta);
}

export function updated(settings: RealtimeSettings, session: Json, isBeta: boolean): RealtimeSettings {
  const own = isBeta
    ? 'max_response_output_tokens turn_detection input_audio_transcription input_audio_format'
    : 'max_output_tokens type truncation tracing include';
  knowsOnly(session, 'session', `${optionNames(isBeta)} model ${own}`);
  insist(isBeta || session.type, 'missing_required_parameter', "Missing required parameter: 'session.type'.");
  const input = session.audio?.input ?? {};
  knowsOnly(input, 'session.audio.input', 'format transcription turn_detection noise_reduction');
  const turns = turnsOf((isBeta ? session : input).turn_detection);
  const transcription = isBeta ? session.input_audio_transcription : input.transcription;
  const format = isBeta ? session.input_audio_format : input.format?.type;
  insist(!transcription || REALTIME_TRANSCRIBERS.includes(transcription.model), 'invalid_value', 'No such model.');
  return {
    ...withOptions(settings, session, isBeta),
    turns: turns === undefined ? settings.turns : turns,
    transcription: transcription === undefined ? settings.transcription : transcription,
    isG711: format === undefined ? settings.isG711 : /pcm[ua]|g711/.test(format),
  };
}

export function shownSession(settings: RealtimeSettings, model: string, isBeta: boolean): Json {
  const { instructions, tools, prompt, speaks, limit, isG711, turns, transcription } = settings;
  const common = { object: 'realtime.session', id: 'sess_1', model, instructions, tools, tool_choice: 'auto' };
  if (isBeta) {
    return {
      ...common,
      modalities: speaks ? ['audio', 'text'] : ['text'],
      max_response_output_tokens: limit,
      input_audio_format: isG711 ? 'g711_ulaw' : 'pcm16',
      output_audio_format: 'pcm16',
      input_audio_transcription: transcription,
      turn_detection: turns,
      client_secret: { value: 'ek_0123456789abcdef', expires_at: 1 },
    };
  }
  const pcm = { type: 'audio/pcm', rate: 24_000 };
  const input = { format: isG711 ? { type: 'audio/pcmu' } : pcm, transcription, turn_detection: turns };
  const audio = { input, output: { format: pcm, voice: 'alloy' } };
  return {
    ...common,
    type: 'realtime',
    output_modalities: [speaks ? 'audio' : 'text'],
    max_output_tokens: limit,
    prompt,
    audio,
  };
}
