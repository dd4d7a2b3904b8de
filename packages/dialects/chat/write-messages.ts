import { inUserTurn } from '../neutral/fit-request.ts';
import type { ContentPart, NeutralRequest, TextPart, ToolResultPart, UserPart } from '../neutral/request.ts';
import type { WireTarget } from '../wire.ts';
import { checkDetailCount } from './reasoning-details.ts';
import { instructionRole } from './targets.ts';
import { toolIdFor } from './tool-ids.ts';
import { writeAssistant } from './write-assistant.ts';
import { takesMarkers, textContent, textOf, writeContent } from './write-content.ts';

const TURN_AFTER_RESULTS = { role: 'assistant', content: 'I have the results.' };

interface Run {
  role: 'system' | 'user';
  parts: ContentPart[];
}

/** Splits a user message where its instructions begin and end, if the target has a role for them. */
export function runsOf(parts: ContentPart[], target: WireTarget): Run[] {
  const runs: Run[] = [];
  for (const part of parts) {
    const role = part.type === 'text' && part.isInstruction ? instructionRole(target) : 'user';
    const last = runs.at(-1);
    const written = role === 'user' ? inUserTurn(part) : part;
    if (last?.role === role) last.parts.push(written);
    else runs.push({ role, parts: [written] });
  }
  return runs;
}

export function resultText({ isError, content }: ToolResultPart): string {
  return (isError ? 'Error: ' : '') + textOf(content, '\n');
}

function writeResult(result: ToolResultPart, target: WireTarget): object {
  const cache = result.cache ?? result.content.findLast((part) => part.type === 'text' && part.cache)?.cache;
  const content = textContent(resultText(result), cache, target);
  return { role: 'tool', tool_call_id: toolIdFor(target, result.callId), content };
}

/** A tool message holds only text, so a result's media follows in a user message. */
function writeUser(parts: UserPart[], target: WireTarget): object[] {
  const results = parts.filter((part) => part.type === 'toolResult');
  const content = parts.flatMap((part) =>
    part.type === 'toolResult' ? part.content.filter(({ type }) => type !== 'text') : part,
  );
  const needsTurn = target.profile.needsTurnAfterResults && results.length > 0 && content.length > 0;
  return [
    ...results.map((result) => writeResult(result, target)),
    ...(needsTurn ? [TURN_AFTER_RESULTS] : []),
    ...runsOf(content, target).map((run) => ({ role: run.role, content: writeContent(run.parts, target) })),
  ];
}

/** Many chat templates take only one system message. */
function writeSystem(system: TextPart[], target: WireTarget): object[] {
  const text = textOf(system, '\n\n');
  return text === '' ? [] : [{ role: 'system', content: takesMarkers(target) ? writeContent(system, target) : text }];
}

export function writeMessages({ system, messages }: NeutralRequest, target: WireTarget): object[] {
  checkDetailCount(messages);
  const turns = messages.flatMap((message, index) => {
    if (message.role === 'user') return writeUser(message.parts, target);
    const isMarked = target.profile.marksPrefill && index === messages.length - 1;
    return writeAssistant(message.parts, target).map((written) => (isMarked ? { ...written, prefix: true } : written));
  });
  return [...writeSystem(system, target), ...turns];
}
