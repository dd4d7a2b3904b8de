import type { Json } from '../json.ts';
import type { PromptBlock } from './claude-rules.ts';

/* Reads both wire formats into the blocks that signatures are bound to and that caches hold. */

const listOf = (content: Json = []): Json[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const blockOf = (...content: unknown[]): PromptBlock => ({ content: JSON.stringify(content) });

function messagesContent({ type, cache_control: _, ...block }: Json): unknown {
  if (type === 'tool_use') return [block.id, block.name, block.input];
  if (type === 'tool_result') return [block.tool_use_id, listOf(block.content).map(messagesContent)];
  return block.text ?? block.source?.data ?? block;
}

function messagesReasoning({ type, thinking, signature, data }: Json): PromptBlock['reasoning'] {
  if (type === 'redacted_thinking') return { redacted: data };
  return type === 'thinking' ? { text: thinking, signature } : undefined;
}

/** A deferred tool is no part of the prefix. */
export function messagesPrompt({ tools = [], system, messages = [] }: Json): PromptBlock[] {
  const markerOf = ({ cache_control }: Json) => (cache_control ? (cache_control.ttl ?? '5m') : undefined);
  const shown = tools.filter((tool: Json) => !tool.defer_loading);
  return [
    ...shown.map((tool: Json) => ({
      ...blockOf(tool.name, tool.description, tool.input_schema),
      marker: markerOf(tool),
    })),
    ...[{ role: 'system', content: system }, ...messages].flatMap(({ role, content }) =>
      listOf(content).map((block) => ({
        ...blockOf(role, messagesContent(block)),
        marker: markerOf(block),
        reasoning: messagesReasoning(block),
      })),
    ),
  ];
}

function converseContent({ text, toolUse, toolResult, image, document, ...rest }: Json): unknown {
  if (toolUse) return [toolUse.toolUseId, toolUse.name, toolUse.input];
  if (toolResult) return [toolResult.toolUseId, toolResult.content.map(converseContent)];
  return text ?? (image ?? document)?.source.bytes ?? rest;
}

function converseBlock(role: string, block: Json): PromptBlock {
  const { toolSpec, reasoningContent: found } = block;
  if (toolSpec) return blockOf(toolSpec.name, toolSpec.description, toolSpec.inputSchema.json);
  const reasoning = found && (found.reasoningText ?? { redacted: found.redactedContent });
  return { ...blockOf(role, converseContent(block)), reasoning };
}

/** A cache point marks the block before it. */
export function conversePrompt({ toolConfig, system, messages = [] }: Json): PromptBlock[] {
  const lists = [{ role: 'tools', content: toolConfig?.tools }, { role: 'system', content: system }, ...messages];
  return lists.flatMap(({ role, content = [] }) =>
    content.flatMap((block: Json, index: number) => {
      const point = content[index + 1]?.cachePoint;
      return block.cachePoint ? [] : { ...converseBlock(role, block), marker: point && (point.ttl ?? '5m') };
    }),
  );
}
