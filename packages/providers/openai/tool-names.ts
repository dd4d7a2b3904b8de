/** Anthropic takes longer tool names than OpenAI, and Claude Code's names for MCP tools often are. */
import { hash } from 'node:crypto';
import type { AssistantPart, Message, NeutralRequest, UserPart } from '../../dialects/neutral/request.ts';
import type { ProviderCall } from '../../dialects/provider.ts';

const MAX_NAME_LENGTH = 64;
const DIGEST_LENGTH = 12;

function isLong(name: string): boolean {
  return name.length > MAX_NAME_LENGTH;
}

/** The end is kept, since it says what the tool does. */
function shortName(name: string): string {
  if (!isLong(name)) return name;
  return `t${hash('sha256', name).slice(0, DIGEST_LENGTH)}_${name.slice(DIGEST_LENGTH + 2 - MAX_NAME_LENGTH)}`;
}

function renamedPart<Part extends UserPart | AssistantPart>(part: Part): Part {
  if (part.type === 'toolCall') return { ...part, name: shortName(part.name) };
  if (part.type === 'toolResult') return { ...part, content: part.content.map(renamedPart) };
  return part.type === 'text' && part.loadsTools ? { ...part, loadsTools: part.loadsTools.map(shortName) } : part;
}

function renamedRequest(request: NeutralRequest): NeutralRequest {
  const { tools, toolChoice, messages } = request;
  return {
    ...request,
    tools: tools.map((tool) => ({ ...tool, name: shortName(tool.name) })),
    toolChoice: typeof toolChoice === 'object' ? { name: shortName(toolChoice.name) } : toolChoice,
    messages: messages.map(({ role, parts }) => ({ role, parts: parts.map(renamedPart) }) as Message),
  };
}

/** Prepares a call in which the model sees short names, and the caller its own. */
export function withShortToolNames(
  request: NeutralRequest,
  prepare: (request: NeutralRequest) => ProviderCall,
): ProviderCall {
  const longNames = request.tools.map(({ name }) => name).filter(isLong);
  const calledOne = ({ parts }: Message): boolean =>
    parts.some((part) => part.type === 'toolCall' && isLong(part.name));
  if (longNames.length === 0 && !request.messages.some(calledOne)) return prepare(request);
  const call = prepare(renamedRequest(request));
  const originals = new Map(longNames.map((name) => [shortName(name), name]));
  const restored = <Item extends { type: string; name?: string }>(item: Item): Item =>
    item.type === 'toolCall' ? { ...item, name: originals.get(item.name ?? '') ?? item.name } : item;
  return {
    ...call,
    readAnswer(body) {
      const answer = call.readAnswer(body);
      return { ...answer, parts: answer.parts.map(restored) };
    },
    decoder: (emit) => call.decoder((event) => emit(restored(event))),
  };
}
