import type { JsonNode } from '../../base/json/node.ts';
import { type Finish, StreamProgress } from '../neutral/answer.ts';
import { reportedError, throwIfReported } from '../shared/failures.ts';
import type { EventRole, StreamTracker } from '../shared/stream-tracker.ts';
import type { AnswerFacts } from '../wire.ts';
import { MessagesStreamFacts } from './facts.ts';
import { finishOf } from './stop-reasons.ts';

const NOTABLE = /"(?:content_block_start|message_delta|message_stop|error)"|event: ?error/g;
const OUTPUT = /"(?:text|partial_json|thinking|content)": ?"/g;
const SUMMARY = /"type": ?"thinking_delta"/;
/** The blocks of tools that Anthropic runs, such as `server_tool_use` and `mcp_tool_result`. */
const HOSTED_TOOL_BLOCK = /_tool_(?:use|result)$/;

export function isEmptyText(block: JsonNode): boolean {
  return block.get('type').value === 'text' && !block.get('text').value;
}

export class MessagesStreamTracker implements StreamTracker {
  readonly notable = NOTABLE;
  readonly output = OUTPUT;
  readonly summary = SUMMARY;
  readonly progress = new StreamProgress();
  finish: Finish | undefined;
  complete = false;
  readonly #reported = new MessagesStreamFacts();

  get facts(): AnswerFacts {
    return this.#reported.facts;
  }

  observe(event: JsonNode): EventRole {
    switch (event.get('type').value) {
      case 'content_block_delta': {
        const delta = event.get('delta');
        this.#count(delta, delta.get('partial_json').asString() ?? delta.get('content').asString());
        return 'content';
      }
      case 'content_block_start':
        return this.#observeBlock(event.get('content_block'));
      case 'message_start':
        this.#reported.noteStart(event);
        return 'framing';
      case 'message_delta':
        return this.#observeDelta(event);
      case 'message_stop':
        this.complete = true;
        this.finish = this.progress.announcedFinish;
        return 'closing';
      case 'error':
        throw reportedError(event);
      default:
        throwIfReported(event);
        return 'framing';
    }
  }

  #observeBlock(block: JsonNode): EventRole {
    this.progress.mayHaveUsedTools ||= HOSTED_TOOL_BLOCK.test(block.get('type').asString() ?? '');
    this.#count(block, block.get('input').keys().length > 0 ? block.get('input').raw() : undefined);
    return isEmptyText(block) ? 'framing' : 'content';
  }

  /** `piece` is a block's opening or one of its deltas. `other` is its output, if that is not text or thinking. */
  #count(piece: JsonNode, other: string | undefined): void {
    this.progress.isAlive = true;
    this.progress.countOutput(piece.get('text').asString() ?? other);
    this.progress.countSummary(piece.get('thinking').asString());
  }

  #observeDelta(event: JsonNode): EventRole {
    this.#reported.noteDelta(event);
    if (event.get('delta').get('stop_reason').present) this.progress.announcedFinish = finishOf(event.get('delta'));
    return 'closing';
  }
}
