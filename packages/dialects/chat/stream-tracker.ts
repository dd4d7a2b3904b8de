import type { JsonNode } from '../../base/json/node.ts';
import { type Finish, type FinishReason, StreamProgress } from '../neutral/answer.ts';
import { asksForSomething } from '../neutral/reading.ts';
import { reportedError, throwIfReported, unreadable } from '../shared/failures.ts';
import { noteOpenAiFacts } from '../shared/openai-usage.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { countDelta } from './count-output.ts';

const ENDS_OR_FAILS = /"(?:usage|error|finish_reason)"(?!: ?null)|\[DONE\]|event: ?error/;
/** These fields repeat output, or hold text that is none, so that `OUTPUT` would miscount them. */
const HAS_OTHER_TEXT = /"(?:message|reasoning_details|annotations|executed_tools|thinking|text)": ?(?![ n]|\[\])/;
const HAS_REASONING_TWICE = /"reasoning(?:_content)?": ?"[^"].*"reasoning(?:_content)?": ?"/;
const NOTABLE = new RegExp(
  [ENDS_OR_FAILS, HAS_OTHER_TEXT, HAS_REASONING_TWICE].map(({ source }) => source).join('|'),
  'g',
);
const OUTPUT = /"(?:content|arguments|input|refusal|reasoning|reasoning_content)": ?"/g;

const FINISH_REASONS = new Map<string, FinishReason>([
  ['length', 'length'],
  ['model_length', 'length'],
  ['tool_calls', 'toolCalls'],
  ['function_call', 'toolCalls'],
  ['content_filter', 'filtered'],
]);

/** Throws where the choice ended in an error, as OpenRouter and DeepSeek report it. */
export function finishOf(choice: JsonNode): Finish | undefined {
  const reason = choice.get('finish_reason').asString();
  if (!reason) return undefined;
  if (reason === 'error' || reason === 'insufficient_system_resource')
    throw reportedError(choice.get('error').present ? choice : choice.get('finish_reason'));
  return { reason: FINISH_REASONS.get(reason) ?? 'stop' };
}

export function readChatFacts(answer: JsonNode): AnswerFacts {
  throwIfReported(answer);
  if (!Array.isArray(answer.get('choices').value)) throw unreadable('it has no `choices`');
  finishOf(answer.get('choices').get(0));
  return noteOpenAiFacts({}, answer);
}

function holdsContent(choice: JsonNode): boolean {
  const delta = choice.get('delta');
  return delta.keys().some((name) => name !== 'role' && asksForSomething(delta.get(name)));
}

export class ChatStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  readonly progress = new StreamProgress();
  readonly facts: AnswerFacts = {};
  finish: Finish | undefined;
  complete = false;
  readonly #choices: number;
  readonly #wantsUsage: boolean;
  readonly #finished = new Set<number>();
  #lastFinish: Finish | undefined;

  constructor(choices: number, wantsUsage: boolean) {
    this.#choices = choices;
    this.#wantsUsage = wantsUsage;
    // A search leaves no trace in this format.
    this.progress.mayHaveUsedTools = true;
  }

  observe(chunk: JsonNode): EventRole {
    noteOpenAiFacts(this.facts, chunk);
    throwIfReported(chunk);
    const choices = chunk.get('choices').asArray();
    if (choices.length === 0) return chunk.get('usage').present && !this.#wantsUsage ? 'unwanted' : 'framing';
    const wasWhole = this.finish !== undefined;
    for (const choice of choices) this.#observeChoice(choice);
    const hasContent = choices.some(holdsContent);
    this.progress.isAlive ||= hasContent;
    if (this.finish !== undefined && !wasWhole) return 'closing';
    return hasContent ? 'content' : 'framing';
  }

  observeDone(): void {
    this.complete = true;
    // Snowflake sends no finish reason. Its closing usage tells a whole answer from a cut one.
    this.finish ??= this.#lastFinish ?? (this.facts.usage ? { reason: 'stop' } : undefined);
  }

  #observeChoice(choice: JsonNode): void {
    countDelta(this.progress, choice.get('delta'));
    const finish = finishOf(choice);
    if (finish === undefined || this.finish !== undefined) return;
    this.#lastFinish = finish;
    this.#finished.add(choice.get('index').asNumber() ?? 0);
    if (this.#finished.size < this.#choices) return;
    this.finish = finish;
    this.progress.announcedFinish = finish;
  }
}
