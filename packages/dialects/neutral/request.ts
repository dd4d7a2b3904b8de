import type { RawJson } from '../../base/json/write.ts';

/** Asks for the prompt up to and including this part to be cached for that long. */
export type CacheMarker = '5m' | '1h';

/**
 * An opaque proof that goes back only to its issuer. Claude's issuer is `anthropic`, wherever it runs. A writer never sees
 * the plain name of an issuer on what another account made: see accounts.ts.
 */
export interface Signature {
  issuer: string;
  value: string;
}

/** A source that a model cites. */
export interface Citation {
  url?: string;
  title?: string;
  /** The words of the source that are cited. */
  quote?: string;
  /** Where it applies in the part's text, in characters (code points, as OpenAI counts). Default: the whole part. */
  start?: number;
  end?: number;
  /** The citation as its vendor wrote it, for a caller of the same dialect. */
  original?: { dialect: 'messages' | 'responses'; json: RawJson };
}

/** Marks a document that the caller wants the answer to cite. */
export interface Citable {
  title?: string;
  /** The part is one of several that make up the document. */
  isChunk?: boolean;
}

export interface TextPart {
  type: 'text';
  /** The text may be blank. */
  text: string;
  cache?: CacheMarker;
  /** A system or developer message in mid-conversation. It stays in its place, in a user message, to keep the prefix. */
  isInstruction?: boolean;
  /** The names of the deferred tools that the model sees from here on. The text says so, for a provider that defers none. */
  loadsTools?: string[];
  /** The sources of an answer's text. */
  citations?: Citation[];
  /** The model declined, and this is its explanation. */
  isRefusal?: boolean;
  citable?: Citable;
}

export type MediaSource =
  { kind: 'base64'; mediaType: string; data: string } | { kind: 'url'; url: string; mediaType?: string };

export interface MediaPart {
  type: 'image' | 'document' | 'audio';
  source: MediaSource;
  /** A document's title or file name. */
  name?: string;
  /** OpenAI's image `detail`: a hint. */
  detail?: string;
  citable?: Citable;
  cache?: CacheMarker;
}

export interface ReasoningPart {
  type: 'reasoning';
  text: string;
  signature?: Signature;
  /** The text is withheld, and `signature.value` is the encrypted block. */
  redacted?: boolean;
}

export interface ToolCallPart {
  type: 'toolCall';
  /** The id is kept as the caller or the provider gave it: see `portableToolId`. */
  id: string;
  name: string;
  /** What the model wrote, which may be empty or broken: see `argumentsObject`. */
  arguments: string;
  signature?: Signature;
  cache?: CacheMarker;
}

export interface ToolResultPart {
  type: 'toolResult';
  callId: string;
  content: ContentPart[];
  isError?: boolean;
  cache?: CacheMarker;
}

export type ContentPart = TextPart | MediaPart;
export type UserPart = ContentPart | ToolResultPart;
export type AssistantPart = TextPart | ReasoningPart | ToolCallPart;

export type Message = { role: 'user'; parts: UserPart[] } | { role: 'assistant'; parts: AssistantPart[] };

export interface Tool {
  name: string;
  description?: string;
  /** A JSON Schema object. */
  parameters: RawJson;
  strict?: boolean;
  cache?: CacheMarker;
  /** The model need not see it until a part loads it. A provider that cannot defer tools is offered it like any other. */
  isDeferred?: boolean;
  /** A Responses tool that takes free text. It is offered as a function with the one argument `input`. */
  freeform?: boolean;
  /** The Responses tool with which a caller looks up more of its own tools. It is offered as a function. */
  findsTools?: boolean;
  /** A Responses tool in a namespace. `name` joins the two. */
  scoped?: { namespace: string; name: string };
}

export type ToolChoice = 'auto' | 'none' | 'required' | { name: string };

export type OutputFormat =
  { type: 'json' } | { type: 'schema'; schema: RawJson; name?: string; description?: string; strict?: boolean };

/** The caller's wish for reasoning. reasoning.ts fits it to a model. */
export interface Reasoning {
  enabled: boolean;
  /** `minimal`, `low`, `medium`, `high`, `xhigh` or `max`. */
  effort?: string;
  budgetTokens?: number;
}

/** A chat request in no particular dialect. The model and the output limit are the gateway's to choose. */
export interface NeutralRequest {
  system: TextPart[];
  /** Neighbours never share a role, none is without parts, and tool results lead their message. */
  messages: Message[];
  tools: Tool[];
  toolChoice?: ToolChoice;
  parallelToolCalls?: boolean;
  format?: OutputFormat;
  reasoning?: Reasoning;
  /** Whether the caller wants to read the reasoning, or a summary of it. Absent if it has not said. */
  showsReasoning?: boolean;
  stream: boolean;
  temperature?: number;
  topP?: number;
  topK?: number;
  /** Absent when zero. */
  frequencyPenalty?: number;
  presencePenalty?: number;
  seed?: RawJson;
  stop: string[];
  user?: string;
  /** `flex` or `priority`; absent for the standard tier. */
  serviceTier?: string;
  /** OpenAI's `prompt_cache_key`, which sends one conversation's turns to the same cache. */
  promptCacheKey?: string;
  /** The flags of the `anthropic-beta` header. */
  betas: string[];
}
