import type { JsonNode } from '../../base/json/node.ts';
import { type Finish, StreamProgress } from '../neutral/answer.ts';
import { reportedError, throwIfReported } from '../shared/failures.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { noteResponsesEvent } from './facts.ts';

const NOTABLE =
  /"(?:response\.(?:completed|incomplete|cancelled|failed|output_item\.added|(?:output_)?audio[\w.]*)|error)"|event: ?error/g;
const OUTPUT = /"delta": ?"/g;
const SUMMARY = /"type": ?"response\.reasoning_summary_text\.delta"/;
/** Any other item is taken for the work of a tool that the provider runs, so that a new tool is not missed. */
const UNHOSTED_ITEMS = new Set<unknown>([
  'message',
  'reasoning',
  'compaction',
  'function_call',
  'custom_tool_call',
  'computer_call',
  'local_shell_call',
  'apply_patch_call',
]);
const FRAMING_EVENTS = new Set<unknown>([
  'response.created',
  'response.queued',
  'response.in_progress',
  'response.content_part.added',
  'keepalive',
]);

const UNFINISHED_STATUSES = new Set<unknown>(['incomplete', 'cancelled', 'failed', 'in_progress', 'queued']);

export function finishOf(response: JsonNode): Finish {
  if (!UNFINISHED_STATUSES.has(response.get('status').value)) return { reason: 'stop' };
  return {
    reason: response.get('incomplete_details').get('reason').value === 'content_filter' ? 'filtered' : 'length',
  };
}

export class ResponsesStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  readonly summary = SUMMARY;
  readonly progress = new StreamProgress();
  readonly facts: AnswerFacts = {};
  finish: Finish | undefined;
  complete = false;
  readonly #isBackground: boolean;

  constructor(isBackground = false) {
    this.#isBackground = isBackground;
  }

  observe(event: JsonNode): EventRole {
    throwIfReported(event);
    const type = event.get('type').asString() ?? '';
    const response = event.get('response');
    noteResponsesEvent(this.facts, event);
    if (type === 'response.failed') throw reportedError(response.get('error'));
    if (type === 'response.completed' || type === 'response.incomplete' || type === 'response.cancelled') {
      this.complete = true;
      this.finish = finishOf(response);
      return 'closing';
    }
    if (type === 'response.output_item.added') return this.#observeItem(event.get('item'));
    // The provider has accepted a background call, so its caller needs the id at once and no other target may be tried.
    if (FRAMING_EVENTS.has(type)) return this.#isBackground && this.facts.isPending ? 'content' : 'framing';
    const delta = event.get('delta').asString();
    this.progress.isAlive ||= delta !== undefined || event.get('output_index').present;
    if (type === 'response.reasoning_summary_text.delta') this.progress.countSummary(delta);
    else if (!type.includes('audio')) this.progress.countOutput(delta);
    return 'content';
  }

  #observeItem(item: JsonNode): EventRole {
    const type = item.get('type').value;
    this.progress.isAlive = true;
    this.progress.mayHaveUsedTools ||= !UNHOSTED_ITEMS.has(type) && item.get('execution').value !== 'client';
    return type === 'message' ? 'framing' : 'content';
  }
}
