// The fields of a response that do not depend on its output. OpenAI's schema and Open Responses' require all of them.
import { isRecord, JsonNode } from '../../base/json/node.ts';
import { embed, type RawJson, writeJson } from '../../base/json/write.ts';
import type { Usage } from '../../contracts/usage.ts';
import type { AnswerContext } from '../dialect.ts';
import { RESPONSES_NAMES, writeOpenAiUsage } from '../shared/openai-usage.ts';
import { onOneLine } from '../shared/sse.ts';
import { freshId } from '../shared/tools.ts';
import type { AnswerFacts } from '../wire.ts';

/** The settings that a response repeats as they were given, with OpenAI's defaults. */
const ECHOED_FIELDS = {
  frequency_penalty: 0,
  instructions: null,
  max_output_tokens: null,
  max_tool_calls: null,
  metadata: {},
  parallel_tool_calls: true,
  presence_penalty: 0,
  previous_response_id: null,
  prompt_cache_key: null,
  safety_identifier: null,
  temperature: 1,
  tool_choice: 'auto',
  top_logprobs: 0,
  top_p: 1,
};

/* A request may leave these members out, but a response has them. */
const FUNCTION_DEFAULTS = { description: null, parameters: null, strict: false };
const SCHEMA_FORMAT_DEFAULTS = { name: 'response', description: '', strict: false };
const REASONING_DEFAULTS = { effort: null, summary: null };

/** Other vendors have other names for the standard tier. */
const NAMED_TIERS = new Set<unknown>(['flex', 'priority', 'scale']);

export function nowInSeconds(): number {
  return Math.floor(Date.now() / 1_000);
}

function echo(node: JsonNode): unknown {
  return embed(onOneLine(node));
}

/** An object's members as they were written, over `defaults`. */
function withDefaults(node: JsonNode, defaults: object): object {
  const given = node.keys().flatMap((name) => (node.get(name).present ? [[name, echo(node.get(name))]] : []));
  return { ...defaults, ...Object.fromEntries(given) };
}

/** A translated tool is strict only if its caller says so. */
function echoTool(tool: JsonNode): RawJson {
  return writeJson(tool.get('type').value === 'function' ? withDefaults(tool, FUNCTION_DEFAULTS) : echo(tool));
}

function echoText(text: JsonNode): object {
  const format = text.get('format');
  const defaults = format.get('type').value === 'json_schema' ? SCHEMA_FORMAT_DEFAULTS : { type: 'text' };
  return { ...withDefaults(text, {}), format: withDefaults(format, defaults) };
}

export function writeHeading(facts: AnswerFacts, { fields, model }: AnswerContext): object {
  const echoed = Object.entries(ECHOED_FIELDS).map(([name, fallback]) => [name, echo(fields.get(name)) ?? fallback]);
  const reasoning = fields.get('reasoning');
  return {
    id: freshId('resp_tg'),
    object: 'response',
    created_at: nowInSeconds(),
    model: facts.model ?? model,
    ...Object.fromEntries(echoed),
    reasoning: isRecord(reasoning.value) ? withDefaults(reasoning, REASONING_DEFAULTS) : null,
    text: echoText(fields.get('text')),
    // A stream repeats them three times, so they are written once and kept as text.
    tools: embed(`[${fields.get('tools').asArray().map(echoTool)}]`),
    truncation: 'disabled',
    service_tier: serviceTierOf(facts),
    background: false,
    store: false,
    error: null,
  };
}

export function serviceTierOf({ serviceTier }: AnswerFacts): string {
  return NAMED_TIERS.has(serviceTier) ? String(serviceTier) : 'default';
}

/** Only an object is valid by both schemas, so usage that is not known is written as zeros. */
export function writeUsage(usage: Usage = { inputTokens: 0, outputTokens: 0 }): object {
  return writeOpenAiUsage({ ...usage, cacheWriteTokens: usage.cacheWriteTokens ?? 0 }, RESPONSES_NAMES);
}

/** What a response that has not ended has in place of its outcome. */
export const NO_OUTCOME = { completed_at: null, incomplete_details: null, output: [], usage: writeUsage() };

/** For a stream whose opening event is not known. */
export function blankResponse(): object {
  return { ...writeHeading({}, { fields: JsonNode.parse('{}'), model: '' }), ...NO_OUTCOME };
}
