import { randomUUID } from 'node:crypto';
import type { Provider } from '../../dialects/provider.ts';
import { openAiStyle } from '../openai/provider.ts';

const CHARACTERS_PER_TOKEN = 4;
const MAX_QUOTED_CHARACTERS = 200;

interface DemoRequest {
  model: string;
  messages?: { role?: string; content?: string | { text?: string }[] | null }[];
  stream?: boolean;
  max_tokens?: number;
  max_completion_tokens?: number;
}

function lastUserText({ messages = [] }: DemoRequest): string {
  const content = messages.findLast((message) => message?.role === 'user')?.content;
  const text = Array.isArray(content) ? content.map((part) => part?.text ?? '').join(' ') : String(content ?? '');
  return text.slice(0, MAX_QUOTED_CHARACTERS).toWellFormed();
}

function demoAnswer(request: DemoRequest): string {
  const sentence = `This is Tollgate's demo model. It runs no AI and uses no network. You said: ${lastUserText(request)}`;
  const allWords = sentence.split(/(?= )/);
  const words = allWords.slice(0, request.max_completion_tokens ?? request.max_tokens);
  const prompt_tokens = Math.ceil(JSON.stringify(request.messages).length / CHARACTERS_PER_TOKEN);
  const usage = { prompt_tokens, completion_tokens: words.length, total_tokens: prompt_tokens + words.length };
  const finish_reason = words.length < allWords.length ? 'length' : 'stop';
  const head = { id: `chatcmpl-demo-${randomUUID()}`, created: Math.floor(Date.now() / 1_000), model: request.model };
  if (!request.stream) {
    const choices = [{ index: 0, message: { role: 'assistant', content: words.join('') }, finish_reason }];
    return JSON.stringify({ ...head, object: 'chat.completion', choices, usage });
  }
  const chunks = [
    { choices: [{ index: 0, delta: { role: 'assistant', content: '' }, finish_reason: null }] },
    ...words.map((content) => ({ choices: [{ index: 0, delta: { content }, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
  const events = chunks.map((chunk) => JSON.stringify({ ...head, object: 'chat.completion.chunk', ...chunk }));
  return [...events, '[DONE]'].map((data) => `data: ${data}\n\n`).join('');
}

/** The built-in provider: it speaks Chat Completions, and quotes the question back, a word for a token. */
export const demo: Provider = {
  ...openAiStyle((_target, route) => ({ url: `http://demo.invalid/v1/${route}`, headers: {} }), { responses: false }),

  answerLocally({ body }) {
    const request: DemoRequest = JSON.parse(body.toString());
    if (Array.isArray(request.messages)) return { status: 200, body: Buffer.from(demoAnswer(request)) };
    return { status: 400, body: Buffer.from(JSON.stringify({ error: { message: 'The demo model only chats.' } })) };
  },
};
