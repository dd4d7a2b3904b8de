import type { Demand } from '../../contracts/commands.ts';
import type { Form, FormRules } from '../../dialects/form/form.ts';
import { DIALECTS } from '../../dialects/registry.ts';
import { type ReadOptions, readRequest } from '../../dialects/request/read.ts';
import type { Bytes, CallerRequest, DialectName, HeaderMap } from '../../dialects/wire.ts';
import type { Task } from '../../profiles/fields/tasks.ts';
import { callDemand, type DemandInput } from '../meter/demand.ts';

/** Where a feature's stage can sit, outermost first. */
const PHASES = [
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

type AnswerKind = 'text' | 'media' | 'numbers';

const ANSWER_KINDS: Record<Task, AnswerKind> = {
  chat: 'text',
  completions: 'text',
  transcription: 'text',
  // A ranking may quote its documents.
  rerank: 'text',
  images: 'media',
  speech: 'media',
  realtime: 'media',
  embeddings: 'numbers',
  moderation: 'numbers',
};

/** What one route does. The pipeline and the features learn everything that differs between routes from here. */
export interface Operation {
  dialect: DialectName;
  /** What a model must be able to do to serve it. */
  task: Task;
  /** One line for `/openapi.json`. */
  summary: string;
  canStream: boolean;
  /** Present if it takes multipart/form-data. */
  form?: FormRules;
  /** What it does, in the words of OpenTelemetry's conventions where they have one. */
  activity: string;
  /** The model replies to a conversation, so its answer can call tools and outgrow a context. */
  isConversation: boolean;
  /** An operation that is not metered is free: it takes no hold, and leaves no row in the ledger. */
  isMetered: boolean;
  /** What its answer is made of, which decides what a data policy can do with it. */
  answerKind: AnswerKind;
  /** The content types that a whole answer may have, for `/openapi.json`. */
  contentTypes: readonly string[];
  /** The phases whose stages apply to it. */
  phases: readonly Phase[];
  /** Throws `CallError`. */
  read(bytes: Buffer, headers: HeaderMap, form?: Form): CallerRequest;
  /** The most that a call can use at one target. */
  demand(input: DemandInput): Demand;
  /** The JSON whose strings a data policy must search. Throws `CallError` if the request holds text in another form. */
  textsToRedact(request: CallerRequest): string;
  /** The request with `redacted` in place of what `textsToRedact` gave. */
  withRedactedTexts(request: CallerRequest, redacted: string): CallerRequest;
  /** Its count comes from the provider wherever that has a route for it, even if the gateway has the tokenizer. */
  countsAtProvider?: boolean;
  /** Writes the answer of a count. `answered` is the provider's own, if it was asked. Default: Anthropic's form. */
  writeCount?(tokens: number, answered: Buffer | undefined): Bytes;
}

/** By default, an operation is a metered conversation in JSON. */
export function jsonOperation(dialect: DialectName, summary: string, options: ReadOptions = {}): Operation {
  const read: Operation['read'] = (bytes, headers, form) =>
    readRequest(dialect, bytes, headers, form ? { ...options, form } : options);
  return {
    dialect,
    task: 'chat',
    summary,
    canStream: true,
    activity: 'chat',
    isConversation: true,
    isMetered: true,
    answerKind: 'text',
    contentTypes: ['application/json'],
    phases: PHASES,
    read,
    demand: callDemand,
    textsToRedact: ({ body }) => body.bytes.toString(),
    withRedactedTexts({ body: before, headers, form }, redacted) {
      const request = read(Buffer.from(redacted), headers, form);
      const splice = request.body.splice();
      const hasRemoved = DIALECTS[dialect].chat?.removeEditedSignedParts?.(
        splice,
        request.body.latin1View,
        before.latin1View,
      );
      return hasRemoved ? read(splice.apply(), headers, form) : request;
    },
  };
}

/** A metered call that holds no conversation. Its activity is its task's name. */
export function taskOperation(dialect: DialectName, task: Task, summary: string): Operation {
  return {
    ...jsonOperation(dialect, summary),
    task,
    activity: task,
    answerKind: ANSWER_KINDS[task],
    isConversation: false,
    canStream: false,
  };
}

/** A free count of the tokens of a conversation. */
export function countOperation(dialect: DialectName, summary: string): Operation {
  return {
    ...jsonOperation(dialect, summary, { counting: true }),
    activity: 'count_tokens',
    answerKind: 'numbers',
    canStream: false,
    isConversation: false,
    isMetered: false,
    phases: ['entry', 'content'],
  };
}
