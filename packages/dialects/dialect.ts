import type { CallError } from '../base/errors.ts';
import type { JsonNode } from '../base/json/node.ts';
import type { Splice } from '../base/json/splice.ts';
import type { RawJson } from '../base/json/write.ts';
import type { Form } from './form/form.ts';
import type { Emit, Finish, NeutralAnswer, StreamDecoder } from './neutral/answer.ts';
import type { AssistantPart, Citation, NeutralRequest, ToolCallPart } from './neutral/request.ts';
import type { Adjust } from './provider.ts';
import type { RequestBody } from './request/body.ts';
import type { EventContent, Output } from './shared/outputs.ts';
import type { SentEvents } from './shared/sent-events.ts';
import type { AnswerFacts, Bytes, CallerRequest, WireTarget } from './wire.ts';

/** What a dialect finds in a request. It also fills in the body's content summary. Throws `ShapeError`. */
export type Inspect = (
  body: RequestBody,
  form?: Form,
) => Partial<
  Pick<
    CallerRequest,
    | 'stream'
    | 'outputLimit'
    | 'choices'
    | 'user'
    | 'providerState'
    | 'providerStateId'
    | 'isBackground'
    | 'rawStream'
    | 'mayIgnoreStream'
  >
>;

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
  /** Its clients take the last block for the answer, so a signature after the last text is left out. */
  readonly endsWithText?: boolean;
  /** Cites for the open text at once. A writer without this finds the citations in its parts. */
  cite?(citation: Citation): string;
  /** Starts a new block within the open text, so that a citation covers only its own words. */
  divide?(): string;
  /** Says how the answer ends, before its last parts do. */
  expect?(finish: Finish): void;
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

/** Where a request keeps its functions. */
export interface ToolFields {
  /** The functions in a request's `tools`, each with its JSON Schema. */
  declared(tools: JsonNode): { name: JsonNode; schema: JsonNode }[];
  /** The items of `tools`, with further functions from `writeTool`. */
  joined(tools: JsonNode, added: RawJson[]): RawJson[];
  choiceOf(fields: JsonNode): JsonNode;
}

/** Finds the text that a model wrote, for a data policy to judge, keep or restore. */
export interface OutputReader {
  outputsOf(answer: JsonNode): Output[];
  contentOf(event: JsonNode): EventContent;
  /** The whole answer, if this event repeats it. */
  wholeAnswerIn?(event: JsonNode): JsonNode | undefined;
}

/** What a dialect of messages and replies can do. */
export interface ChatDialect extends OutputReader {
  /** The field of a request that holds the conversation so far. */
  historyField: string;
  /** Whether a request can ask for the answer's log-probabilities. */
  hasLogprobs: boolean;
  /** Whether the provider keeps an answer under its id, for a later request to continue from. */
  storesAnswers: boolean;
  /** Whether an error continues its stream: it needs the opening events before it, and what they said. */
  opensBeforeError: boolean;
  /** Throws `ShapeError` and `UnsupportedError`. */
  readRequest(fields: JsonNode, adjust: Adjust): NeutralRequest;
  readAnswer(body: JsonNode): NeutralAnswer;
  decoder(emit: Emit): StreamDecoder;
  writeAnswer(answer: NeutralAnswer, context: AnswerContext): string;
  partWriter(context: AnswerContext): PartWriter;
  /** Default: each item of `tools` is one function, and the choice is `tool_choice`. */
  toolFields?: ToolFields;
  writeTool(tool: ToolDefinition): object;
  /** What a turn and the results of its calls add to the history. `context` has the request that the turn answered. */
  writeTurn(turn: Turn, results: ToolResult[], context: AnswerContext): RawJson[];
  /** Changes a request's choice of a tool so that the model may also answer without a call. */
  allowPlainAnswer(splice: Splice, toolChoice: JsonNode): void;
  /** Makes a stream report its usage, where it does not do so unasked. */
  askForUsage?(splice: Splice, fields: JsonNode): void;
  /** Removes the signed parts that differ from `before`, which the provider would refuse. Says whether there were any. */
  removeEditedSignedParts?(splice: Splice, fields: JsonNode, before: JsonNode): boolean;
}

/** What every dialect reports of an error, beside further fields. */
export interface ErrorObject {
  message: string;
  type: string;
  param: string | null;
  code: string;
}

/** A wire format that callers speak. Code outside the dialects and providers asks it, and never looks at its name. */
export interface Dialect {
  inspect: Inspect;
  /** The bytes to read in place of a request that holds text which the gateway encoded, so that policies see that text. */
  withPlainTexts?(body: RequestBody): Buffer | undefined;
  /** Further fields that `errorBody` and `errorEvent` need. */
  errorFields?(error: CallError): object;
  errorBody(error: ErrorObject): string;
  /** Ends a stream so that the dialect's SDKs throw. `sent` has the stream so far. */
  errorEvent(error: ErrorObject, sent?: SentEvents): string;
  /** The fields with which an error says that a request does not fit the context. Default: OpenAI's. */
  overflowFields?(error: CallError): object;
  /** An event without meaning, and whether every client of the dialect skips it. */
  heartbeat?: { event: string; suitsEveryClient: boolean };
  /** Absent for a dialect that holds no conversation, such as embeddings. */
  chat?: ChatDialect;
  /** For a dialect that holds no conversation, and whose model still writes text. */
  outputs?: OutputReader;
}
