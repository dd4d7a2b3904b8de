/** Writes a conversation as the input items of a Responses request. */
import { urlOf } from '../chat/write-content.ts';
import { resultText, runsOf } from '../chat/write-messages.ts';
import { joinTexts } from '../neutral/citations.ts';
import type { AssistantPart, ContentPart, Message, ToolResultPart, UserPart } from '../neutral/request.ts';
import { portableToolId } from '../shared/tools.ts';
import { UnsupportedError, type WireTarget } from '../wire.ts';
import { OPENAI } from './items.ts';

/** Gives the deferred tools of these names that have not been written yet. */
type LoadTools = (names: string[]) => object[];

function writePart(part: ContentPart): object {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  const url = urlOf(part.source);
  if (part.type === 'image') return { type: 'input_image', image_url: url, detail: part.detail ?? 'auto' };
  if (part.type === 'audio') throw new UnsupportedError('the Responses API takes no audio');
  if (part.source.kind === 'url') return { type: 'input_file', file_url: url };
  return { type: 'input_file', filename: part.name ?? 'document.pdf', file_data: url };
}

function writeResult(result: ToolResultPart): object {
  const isPlain = result.content.every(({ type }) => type === 'text');
  const output = isPlain ? resultText(result) : result.content.map(writePart);
  return { type: 'function_call_output', call_id: portableToolId(result.callId), output };
}

export function developerMessage(parts: ContentPart[]): object {
  return { role: 'developer', content: parts.map(writePart) };
}

function writeContent(parts: ContentPart[], target: WireTarget): object[] {
  return runsOf(parts, target).map((run) =>
    run.role === 'user' ? { role: 'user', content: run.parts.map(writePart) } : developerMessage(run.parts),
  );
}

function loadedNames(part: UserPart): string[] {
  if (part.type === 'toolResult') return part.content.flatMap(loadedNames);
  return (part.type === 'text' && part.loadsTools) || [];
}

function toolsLoadedBy(parts: UserPart[], loadTools: LoadTools): object[] {
  const tools = loadTools(parts.flatMap(loadedNames));
  return tools.length === 0 ? [] : [{ type: 'additional_tools', role: 'developer', tools }];
}

/** Tools come straight after what loads them, so that a later message does not move them. */
function writeUser(parts: UserPart[], target: WireTarget, loadTools: LoadTools): object[] {
  const results = parts.filter((part) => part.type === 'toolResult');
  const content = parts.filter((part) => part.type !== 'toolResult');
  const groups = [results.map(writeResult), toolsLoadedBy(results, loadTools)];
  let start = 0;
  for (const [index, part] of content.entries()) {
    const tools = toolsLoadedBy([part], loadTools);
    if (tools.length === 0 && index < content.length - 1) continue;
    groups.push(writeContent(content.slice(start, index + 1), target), tools);
    start = index + 1;
  }
  return groups.flat();
}

/**
 * The other dialects have no place for a message's `phase`, but its position tells it:
 * only what ends a turn is the final answer.
 */
function writeAssistant(given: AssistantPart[], { profile: { messagePhases } }: WireTarget): object[] {
  const parts = messagePhases ? given : joinTexts(given);
  // A reasoning item is refused unless what it led to follows it.
  const lastOutput = parts.findLastIndex(
    (part) => part.type === 'toolCall' || (part.type === 'text' && part.text !== ''),
  );
  const finalAnswer = parts.some(({ type }) => type === 'toolCall') ? -1 : lastOutput;
  return parts.slice(0, lastOutput + 1).flatMap((part, index): object[] => {
    if (part.type === 'toolCall') {
      const call = { call_id: portableToolId(part.id), name: part.name, arguments: part.arguments.trim() || '{}' };
      return [{ type: 'function_call', ...call }];
    }
    if (part.type === 'text') {
      const phase = index === finalAnswer ? 'final_answer' : 'commentary';
      return part.text === ''
        ? []
        : [{ role: 'assistant', content: part.text, phase: messagePhases ? phase : undefined }];
    }
    return part.signature?.issuer === OPENAI
      ? [{ type: 'reasoning', summary: [], encrypted_content: part.signature.value }]
      : [];
  });
}

export function writeInput(messages: Message[], target: WireTarget, loadTools: LoadTools): object[] {
  return messages.flatMap(({ role, parts }) =>
    role === 'assistant' ? writeAssistant(parts, target) : writeUser(parts, target, loadTools),
  );
}
