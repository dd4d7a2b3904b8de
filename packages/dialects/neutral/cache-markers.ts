/** Marks the prefixes that a conversation's next turn will repeat, for models that cache only what is marked. */
import type { ModelProfile } from '../../profiles/schema.ts';
import type { WireTarget } from '../wire.ts';
import type { AssistantPart, Message, NeutralRequest, Tool, UserPart } from './request.ts';

type Part = UserPart | AssistantPart;

/** This overestimates most text. A marker on a prefix that is too short costs nothing. */
const CHARACTERS_PER_TOKEN = 3;
const MEDIA_CHARACTERS = 3_000;
/**
 * The last marker writes the cache. The one before it stands where the last turn wrote, and so finds that entry
 * even if this turn added more than the 20 blocks over which a vendor looks back.
 */
const MARKED_TURNS = 2;

function isMarked(part: Part | Tool): boolean {
  return ('cache' in part && part.cache !== undefined) || ('content' in part && part.content.some(isMarked));
}

export function hasCacheMarker({ system, tools, messages }: NeutralRequest): boolean {
  return system.some(isMarked) || tools.some(isMarked) || messages.some(({ parts }) => parts.some(isMarked));
}

function sum<Item>(items: Item[], sizeOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + sizeOf(item), 0);
}

function charactersOf(part: Part): number {
  if (part.type === 'toolResult') return sum(part.content, charactersOf);
  if (part.type === 'toolCall') return part.name.length + part.arguments.length;
  return 'text' in part ? part.text.length : MEDIA_CHARACTERS;
}

function charactersOfTool({ name, description = '', parameters }: Tool): number {
  return name.length + description.length + parameters.length;
}

/** Blank text is never sent, and would take its marker with it. */
function takesMarker(part: Part, { cachesBeyondText = true }: ModelProfile): boolean {
  return part.type === 'text' ? /\S/.test(part.text) : cachesBeyondText;
}

/** Undefined if no item takes a marker. */
function markLast<Item extends object>(items: Item[], takes: (item: Item) => boolean): Item[] | undefined {
  const index = items.findLastIndex(takes);
  return index === -1 ? undefined : items.with(index, { ...(items[index] as Item), cache: '5m' });
}

/** Tools come before the system text, so one marker covers both. Other conversations share this prefix too. */
function markHead({ system, tools }: NeutralRequest, profile: ModelProfile): Partial<NeutralRequest> {
  const marked = markLast(system, (part) => takesMarker(part, profile));
  if (marked) return { system: marked };
  return { tools: markLast(tools, (tool) => !tool.isDeferred && profile.cachesBeyondText !== false) ?? tools };
}

function markTurns(messages: Message[], profile: ModelProfile): Message[] {
  const marked = [...messages];
  for (let index = messages.length - 1, left = MARKED_TURNS; index >= 0 && left > 0; index--) {
    const message = messages[index];
    const parts = message?.role === 'user' && markLast(message.parts, (part) => takesMarker(part, profile));
    if (!parts) continue;
    marked[index] = { role: 'user', parts };
    left--;
  }
  return marked;
}

/** A copy of the request with up to three 5-minute markers, or undefined if it should get none. */
export function addCacheMarkers(request: NeutralRequest, { target, profile }: WireTarget): NeutralRequest | undefined {
  const { minCacheTokens, cacheLifetimes } = profile;
  if (target.promptCache === 'off' || minCacheTokens === undefined || !cacheLifetimes?.includes('5m')) return undefined;
  if (hasCacheMarker(request)) return undefined;
  const { system, tools, messages } = request;
  const minCharacters = minCacheTokens * CHARACTERS_PER_TOKEN;
  const head = sum(tools, charactersOfTool) + sum(system, charactersOf);
  // A write costs more than plain input, and a lone question without tools is seldom followed up.
  const goesOn = tools.length > 0 || messages.length > 2;
  const marksTurns = goesOn && head + sum(messages, ({ parts }) => sum(parts, charactersOf)) >= minCharacters;
  const marked = {
    ...request,
    ...(head >= minCharacters && markHead(request, profile)),
    messages: marksTurns ? markTurns(messages, profile) : messages,
  };
  return hasCacheMarker(marked) ? marked : undefined;
}
