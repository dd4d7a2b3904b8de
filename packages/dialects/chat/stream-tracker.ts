import type { JsonNode } from '../../base/json/node.ts';
import type { Finish, FinishReason } from '../neutral/answer.ts';
import { asksForSomething } from '../neutral/reading.ts';
import { reportedError, throwIfReported, unreadable } from '../shared/failures.ts';
import { noteOpenAiFacts } from '../shared/openai-usage.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';

const NOTABLE = /"(?:usage|error|finish_reason)"(?!: ?null)|\[DONE\]|event: ?error/g;
const OUTPUT = /"(?:content|arguments|reasoning|reasoning_content)": ?"/g;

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
  }

  observe(chunk: JsonNode): EventRole {
    noteOpenAiFacts(this.facts, chunk);
    throwIfReported(chunk);
    const choices = chunk.get('choices').asArray();
    if (choices.length === 0) return chunk.get('usage').present && !this.#wantsUsage ? 'unwanted' : 'framing';
    const wasWhole = this.finish !== undefined;
    for (const choice of choices) this.#observeChoice(choice);
    if (this.finish !== undefined && !wasWhole) return 'closing';
    return choices.some(holdsContent) ? 'content' : 'framing';
  }

  observeDone(): void {
    this.complete = true;
    // Snowflake sends no finish reason. Its closing usage tells a whole answer from a cut one.
    this.finish ??= this.#lastFinish ?? (this.facts.usage ? { reason: 'stop' } : undefined);
  }

  #observeChoice(choice: JsonNode): void {
    const finish = finishOf(choice);
    if (finish === undefined || this.finish !== undefined) return;
    this.#lastFinish = finish;
    this.#finished.add(choice.get('index').asNumber() ?? 0);
    if (this.#finished.size >= this.#choices) this.finish = finish;
  }
}
