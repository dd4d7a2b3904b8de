import { gatewayError } from '../base/errors.ts';
import type { Demand } from '../contracts/commands.ts';
import { DIALECTS } from '../dialects/registry.ts';
import { readRequest } from '../dialects/request/read.ts';
import type { CallerRequest, DialectName, HeaderMap } from '../dialects/wire.ts';
import { type DemandInput, tokenDemand } from './meter/demand.ts';

/** Where a feature's stage can sit, outermost first. */
export const PHASES = [
  /** Sees every request that may use its alias. */
  'entry',
  /** Checks the request, and narrows its targets. */
  'admission',
  /** Sees the caller's own text, and has the last word on the answer. */
  'content',
  /** May answer without a model, or call models several times. */
  'request',
  /** Runs before each model call of the request. */
  'modelCall',
] as const;

export type Phase = (typeof PHASES)[number];

/** What one route does. The pipeline and the features learn everything that differs between routes from here. */
export interface Operation {
  dialect: DialectName;
  /** What it does, in the words of OpenTelemetry's conventions where they have one. */
  activity: string;
  /** The model replies to a conversation, so its answer can call tools, be judged, and outgrow a context. */
  isConversation: boolean;
  /** An operation that is not metered is free: it takes no hold, and leaves no row in the ledger. */
  isMetered: boolean;
  /** The content type of a whole answer. */
  contentType: string;
  /** The phases whose stages apply to it. */
  phases: readonly Phase[];
  /** Throws `CallError`. */
  read(bytes: Buffer, headers: HeaderMap): CallerRequest;
  /** The most that a call can use at one target. */
  demand(input: DemandInput): Demand;
  /** The JSON whose strings a data policy must search. Throws `CallError` if the request holds text in another form. */
  textsToRedact(request: CallerRequest): string;
  /** The request with `redacted` in place of what `textsToRedact` gave. */
  withRedactedTexts(request: CallerRequest, redacted: string): CallerRequest;
}

/** By default, an operation is a metered conversation in JSON. */
function jsonOperation(dialect: DialectName, options = { counting: false }): Operation {
  const read: Operation['read'] = (bytes, headers) => readRequest(dialect, bytes, headers, options);
  return {
    dialect,
    activity: 'chat',
    isConversation: true,
    isMetered: true,
    contentType: 'application/json',
    phases: PHASES,
    read,
    demand: tokenDemand,
    textsToRedact: ({ body }) => body.bytes.toString(),
    withRedactedTexts({ body: before, headers }, redacted) {
      const request = read(Buffer.from(redacted), headers);
      const splice = request.body.splice();
      const hasRemoved = DIALECTS[dialect].chat?.removeEditedSignedParts?.(
        splice,
        request.body.latin1View,
        before.latin1View,
      );
      return hasRemoved ? read(splice.apply(), headers) : request;
    },
  };
}

function embeddingsTexts({ body }: CallerRequest): string {
  const input = body.latin1View.get('input').value;
  if (!Array.isArray(input) || input.every((item) => typeof item === 'string')) return body.bytes.toString();
  const message = "This tenant's data policy redacts text, and cannot read arrays of tokens. Send `input` as text.";
  throw gatewayError('blocked_by_policy', message, { param: 'input' });
}

/** Every operation, by its route's path. */
export const OPERATIONS = {
  '/v1/chat/completions': jsonOperation('chat'),
  '/v1/responses': jsonOperation('responses'),
  '/v1/embeddings': {
    ...jsonOperation('embeddings'),
    activity: 'embeddings',
    isConversation: false,
    textsToRedact: embeddingsTexts,
  },
  '/v1/messages': jsonOperation('messages'),
  '/v1/messages/count_tokens': {
    ...jsonOperation('messages', { counting: true }),
    activity: 'count_tokens',
    isConversation: false,
    isMetered: false,
    phases: ['entry', 'content'],
  },
} satisfies Record<string, Operation>;
