/** Shows a model the caller's tools in a form that its vendor takes, and gives the caller calls that it can pair. */
import { hash } from 'node:crypto';
import { type MapKey, mapKey } from '../base/map-key.ts';
import { completeSchema } from '../dialects/neutral/complete-schema.ts';
import type { AssistantPart, Message, NeutralRequest, ToolCallPart, UserPart } from '../dialects/neutral/request.ts';
import type { ProviderCall } from '../dialects/provider.ts';
import { freshId } from '../dialects/shared/tools.ts';
import type { WireTarget } from '../dialects/wire.ts';

/** Anthropic takes longer names than the others, and Claude Code's names for MCP tools often are. */
const COMMON_NAME = /^[\w-]{1,64}$/;
const GEMINI_NAME = /^[A-Za-z_][\w.:-]{0,63}$/;
/** Some servers number the calls of each answer afresh, as `call_0` or `read_file:0`. */
const NUMBERED_ID = /(?:^|[_:])\d{1,3}$/;
const DIGEST_LENGTH = 12;
const KEPT_LENGTH = 50;

type Rename = (name: string) => string;

/** The end of a name is kept, since it says what the tool does. */
function renamerFor({ provider, profile }: WireTarget): Rename {
  const accepted = provider.api === 'gemini' || profile.family === 'gemini' ? GEMINI_NAME : COMMON_NAME;
  return (name) => {
    if (name === '' || accepted.test(name)) return name;
    return `t${hash('sha256', name).slice(0, DIGEST_LENGTH)}_${name.slice(-KEPT_LENGTH).replace(/[^\w-]/g, '_')}`;
  };
}

function renamedPart<Part extends UserPart | AssistantPart>(part: Part, rename: Rename): Part {
  if (part.type === 'toolCall') return { ...part, name: rename(part.name) };
  if (part.type === 'toolResult') return { ...part, content: part.content.map((inner) => renamedPart(inner, rename)) };
  return part.type === 'text' && part.loadsTools ? { ...part, loadsTools: part.loadsTools.map(rename) } : part;
}

function portableRequest(request: NeutralRequest, { profile }: WireTarget, rename: Rename): NeutralRequest {
  const { tools, toolChoice, messages } = request;
  return {
    ...request,
    tools: tools.map((tool) => ({
      ...tool,
      name: rename(tool.name),
      parameters: profile.family === 'gpt' ? completeSchema(tool.parameters) : tool.parameters,
    })),
    toolChoice: typeof toolChoice === 'object' ? { name: rename(toolChoice.name) } : toolChoice,
    messages: messages.map(
      ({ role, parts }) => ({ role, parts: parts.map((part) => renamedPart(part, rename)) }) as Message,
    ),
  };
}

/** For one answer. Claude Code pairs results with calls by id alone, so a server's repeated id would have it loop. */
function callRestorer(names: Map<MapKey, string>, pastCalls: ToolCallPart[]) {
  const usedIds = new Set(pastCalls.map(({ id }) => mapKey(id)));
  return <Item extends { type: string; id?: string; name?: string }>(item: Item): Item => {
    if (item.type !== 'toolCall') return item;
    const { id = '', name = '' } = item;
    const isRepeated = NUMBERED_ID.test(id) && usedIds.has(mapKey(id));
    usedIds.add(mapKey(id));
    return { ...item, id: isRepeated ? freshId('call_') : id, name: names.get(mapKey(name)) ?? name };
  };
}

export function withPortableTools(
  request: NeutralRequest,
  target: WireTarget,
  prepare: (request: NeutralRequest) => ProviderCall,
): ProviderCall {
  const pastCalls = request.messages.flatMap(({ parts }) => parts.filter((part) => part.type === 'toolCall'));
  if (request.tools.length === 0 && pastCalls.length === 0) return prepare(request);
  const rename = renamerFor(target);
  const call = prepare(portableRequest(request, target, rename));
  const names = new Map(request.tools.map(({ name }) => [mapKey(rename(name)), name]));
  return {
    ...call,
    readAnswer(body) {
      const answer = call.readAnswer(body);
      return { ...answer, parts: answer.parts.map(callRestorer(names, pastCalls)) };
    },
    decoder(emit) {
      const restore = callRestorer(names, pastCalls);
      return call.decoder((event) => emit(restore(event)));
    },
  };
}
