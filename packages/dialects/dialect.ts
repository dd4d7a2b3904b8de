import type { JsonNode } from '../base/json/node.ts';
import type { Emit, Finish, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import type { AssistantPart, NeutralRequest } from './neutral/request.ts';
import type { Adjust } from './provider.ts';
import type { RequestBody } from './request/body.ts';
import type { AnswerFacts, CallerRequest } from './wire.ts';

/** What a dialect finds in a request. It also fills in the body's survey. Throws `ShapeError`. */
export type Inspect = (
  body: RequestBody,
) => Partial<Pick<CallerRequest, 'outputLimit' | 'choices' | 'user' | 'providerState' | 'providerStateId'>>;

/** What an answer is written for. */
export interface AnswerContext {
  /** The request's fields, with true strings. */
  fields: JsonNode;
  /** Named when the provider names none. */
  model: string;
}

/** Writes a stream whose parts come one after another. Each method gives the text to send. */
export interface PartWriter {
  open(facts: AnswerFacts): string;
  /** The part has no text or arguments yet. */
  begin(part: AssistantPart): string;
  append(part: AssistantPart, text: string): string;
  /** The part is whole, except that plain text is there only for a writer that `keepsText`. */
  end(part: AssistantPart): string;
  close(finish: Finish, facts: AnswerFacts): string;
  readonly keepsText?: boolean;
}

/** A chat dialect that callers speak. */
export interface ChatDialect {
  /** Throws `ShapeError` and `UnsupportedError`. */
  readRequest(fields: JsonNode, adjust: Adjust): NeutralRequest;
  readAnswer(body: JsonNode): NeutralAnswer;
  decoder(emit: Emit): StreamDecoder;
  writeAnswer(answer: NeutralAnswer, context: AnswerContext): string;
  partWriter(context: AnswerContext): PartWriter;
}
