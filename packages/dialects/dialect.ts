import type { JsonNode } from '../base/json/node.ts';
import type { Splice } from '../base/json/splice.ts';
import type { RawJson } from '../base/json/write.ts';
import type { Emit, Finish, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import type { AssistantPart, NeutralRequest, ToolCallPart } from './neutral/request.ts';
import type { Adjust } from './provider.ts';
import type { RequestBody } from './request/body.ts';
import type { EventContent, Output } from './shared/outputs.ts';
import type { AnswerFacts, Bytes, CallerRequest, WireTarget } from './wire.ts';

/** What a dialect finds in a request. It also fills in the body's content summary. Throws `ShapeError`. */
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
  /** Plain text is in the part only for a writer that `keepsText`. `isUnfinished` says that the stream was cut in it. */
  end(part: AssistantPart, isUnfinished: boolean): string;
  close(finish: Finish, facts: AnswerFacts): string;
  readonly keepsText?: boolean;
}

/** One model call's whole answer. */
export interface Turn {
  answer: NeutralAnswer;
  /** The answer in the caller's dialect, as if it had not been streamed. */
  body: Bytes;
  target?: WireTarget;
}

export interface ToolDefinition {
  name: string;
  description?: string;
  /** A JSON Schema. */
  parameters: RawJson;
}

export interface ToolResult {
  call: ToolCallPart;
  text: string;
  isError: boolean;
}

/** What a dialect of messages and replies can do. */
export interface ChatDialect {
  /** The field of a request that holds the conversation so far. */
  historyField: string;
  /** Whether a request can ask for the answer's log-probabilities. */
  hasLogprobs: boolean;
  /** Whether the provider keeps an answer under its id, for a later request to continue from. */
  storesAnswers: boolean;
  /** Throws `ShapeError` and `UnsupportedError`. */
  readRequest(fields: JsonNode, adjust: Adjust): NeutralRequest;
  readAnswer(body: JsonNode): NeutralAnswer;
  decoder(emit: Emit): StreamDecoder;
  writeAnswer(answer: NeutralAnswer, context: AnswerContext): string;
  partWriter(context: AnswerContext): PartWriter;
  outputsOf(answer: JsonNode): Output[];
  contentOf(event: JsonNode): EventContent;
  writeTool(tool: ToolDefinition): object;
  /** What a turn and the results of its calls add to the history. `context` has the request that the turn answered. */
  writeTurn(turn: Turn, results: ToolResult[], context: AnswerContext): RawJson[];
  /** Changes a request's `tool_choice` so that the model may also answer without a call. */
  allowPlainAnswer(splice: Splice, toolChoice: JsonNode): void;
  /** Makes a stream report its usage, where it does not do so unasked. */
  askForUsage?(splice: Splice, fields: JsonNode): void;
  /** Removes the signed parts that differ from `before`, which the provider would refuse. Says whether there were any. */
  removeEditedSignedParts?(splice: Splice, fields: JsonNode, before: JsonNode): boolean;
}

/** A wire format that callers speak. Code outside the dialects and providers asks it, and never looks at its name. */
export interface Dialect {
  inspect: Inspect;
  /** `error` is the object that every dialect reports. */
  errorBody(error: object): string;
  /** A stream event that makes the dialect's SDKs throw. */
  errorEvent(error: object): string;
  /** Absent for a dialect that holds no conversation, such as embeddings. */
  chat?: ChatDialect;
}
