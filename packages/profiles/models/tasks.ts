/** What the vendors' own models can do. An open model has no row, since its server decides that. */
import type { Task } from '../fields/tasks.ts';
import type { ProfileRule } from '../schema.ts';

function serves(match: RegExp, ...tasks: Task[]): ProfileRule {
  return { match, profile: { tasks } };
}

export const MODEL_TASKS: ProfileRule[] = [
  // Some servers and routers also continue or embed plain text with a chat model.
  serves(
    /^(?:(?:chat)?gpt-(?:\d|oss|chat|daybreak)|o\d(?:$|-)|codex-|claude-|gemini-(?:\d|pro|flash)|nova-(?:\d.*-)?(?:micro|lite|pro|premier))/,
    'chat',
    'completions',
    'embeddings',
  ),
  // Which routes these have depends on who serves them.
  { match: /image|audio|tts|transcribe|whisper|realtime|live|omni|embed/, profile: { tasks: undefined } },
  serves(/^(?:text-embedding|gemini-embedding)-/, 'embeddings'),
  serves(/^(?:(?:chat)?gpt-image-|dall-e-)/, 'images'),
  serves(/^(?:tts-1|gpt-.*-tts)(?:$|-)/, 'speech'),
  serves(/^(?:whisper|gpt-(?:.*-)?transcribe)(?:$|-)/, 'transcription'),
  serves(/^gpt-(?:4o-(?:mini-)?)?realtime(?:$|-)/, 'realtime', 'chat'),
  serves(/^gpt-(?:realtime-whisper|live-transcribe)(?:$|-)/, 'transcription'),
  serves(/^(?:omni|text|mistral)-moderation/, 'moderation'),
  serves(/^(?:gpt-3\.?5-turbo-instruct|(?:davinci|babbage)-002)/, 'completions'),
  serves(/^rerank-/, 'rerank'),
];
