// Reads a model call's answer into the neutral form, for features that act on what the model said.
import { gatewayError } from '../base/errors.ts';
import { JsonNode, ShapeError } from '../base/json/node.ts';
import type { Turn } from '../dialects/dialect.ts';
import { neutralAnswer, partCollector, streamDecoder, writeAnswer } from '../dialects/index.ts';
import { readThinkingBlock } from '../dialects/messages/thinking.ts';
import type { StreamEvent } from '../dialects/neutral/answer.ts';
import type { AssistantPart } from '../dialects/neutral/request.ts';
import { SseReader } from '../dialects/shared/sse.ts';
import { AnswerError, type AnswerFacts, type Bytes, type CallerRequest } from '../dialects/wire.ts';
import { rereadError } from '../pipeline/attempt/failure.ts';
import type { AnswerStream, Outcome } from '../pipeline/outcome.ts';
import type { Target } from '../pipeline/resolve/routes.ts';

export interface ServedTurn extends Turn {
  target?: Target;
  /** The gateway ended its stream at a budget, before the model had finished. */
  wasCut?: boolean;
}

/** Text and reasoning as they arrive. Tool calls wait for the end of the turn, when it is clear whose they are. */
export interface TurnUpdate {
  events: StreamEvent[];
  facts: AnswerFacts;
}

/** What only the end of a stream has whole. */
interface Closing {
  /** Responses repeats the answer, with the ids that its provider wants back. */
  body?: string;
  /** Chat's signatures come after its tool calls, too late to join the text that they sign. */
  signedReasoning?: AssistantPart[];
}

function closingOf(data: string): Closing {
  if (!/"(?:response\.completed|thinking_blocks)"/.test(data)) return {};
  const event = JsonNode.tryParse(data);
  const response = event?.get('response');
  if (response?.get('output').get(0).present) return { body: response.raw() };
  const blocks = event?.get('choices').get(0).get('delta').get('thinking_blocks').asArray() ?? [];
  return blocks.length > 0 ? { signedReasoning: blocks.map(readThinkingBlock) } : {};
}

/** Chat's signatures come last. Once text has parted one from its reasoning, it would sign an empty block, and be refused. */
function eventFilter(showsSignatures: boolean): (event: StreamEvent) => boolean {
  let unsigned: 'none' | 'open' | 'parted' = 'none';
  return (event) => {
    if (event.type === 'reasoning' && event.text !== '') unsigned = 'open';
    if (event.type === 'text' && event.text !== '' && unsigned === 'open') unsigned = 'parted';
    if (event.type !== 'signature') return !('index' in event);
    if (unsigned === 'parted') return false;
    unsigned = 'none';
    return showsSignatures;
  };
}

async function* readStream(
  request: CallerRequest,
  stream: AnswerStream,
  showsSignatures: boolean,
): AsyncGenerator<TurnUpdate, ServedTurn> {
  const parts: AssistantPart[] = [];
  const events: StreamEvent[] = [];
  const collector = partCollector(parts);
  const isShown = eventFilter(showsSignatures);
  const decoder = streamDecoder(request.dialect, (event) => {
    collector.write(event);
    if (isShown(event)) events.push(event);
  });
  const closing: Closing = {};
  const closingReader = new SseReader(({ data }) => void Object.assign(closing, closingOf(data)));
  for await (const piece of stream) {
    const chunk = Buffer.from(piece);
    decoder.push(chunk);
    closingReader.push(chunk);
    if (events.length > 0) yield { events: events.splice(0), facts: decoder.facts };
  }
  decoder.end();
  const { finish, facts } = decoder;
  const wasCut = stream.wasCut === true && finish?.reason === 'length';
  collector.flush({ isCut: wasCut });
  if (stream.failed || finish === undefined) throw gatewayError('provider_stream_failed', 'The stream ended early.');
  const { body, signedReasoning } = closing;
  const signed = signedReasoning?.concat(parts.filter(({ type }) => type !== 'reasoning'));
  const answer = { parts: signed ?? parts, finish, facts };
  return { answer, body: body ?? writeAnswer(request, answer), wasCut };
}

/** A provider's answer that the stages cannot read is not the gateway's own failure. */
function blamingProvider(error: unknown): unknown {
  if (error instanceof AnswerError && error.reported) return rereadError(error.failure);
  if (!(error instanceof AnswerError || error instanceof ShapeError)) return error;
  return gatewayError('provider_stream_failed', error.message);
}

export function wholeTurn({ dialect }: CallerRequest, body: Bytes, target: Target | undefined): ServedTurn {
  try {
    return { answer: neutralAnswer(dialect, body), body, target };
  } catch (error) {
    throw blamingProvider(error);
  }
}

/** Throws the outcome's error, if it has one. Without `showsSignatures`, only the whole turn has its signatures. */
export async function* readTurn(
  request: CallerRequest,
  { answer, servedBy }: Outcome,
  { showsSignatures = true } = {},
): AsyncGenerator<TurnUpdate, ServedTurn> {
  if ('error' in answer) throw answer.error;
  if ('body' in answer) return wholeTurn(request, answer.body, servedBy?.target);
  try {
    return { ...(yield* readStream(request, answer.stream, showsSignatures)), target: servedBy?.target };
  } catch (error) {
    throw blamingProvider(error);
  }
}
