/**
 * A caller writes for an alias, and cannot know which Claude will answer. So what that model would refuse is changed and
 * named, as in a translation. Everything else keeps its bytes.
 */
import type { JsonNode } from '../../base/json/node.ts';
import { embed, type RawJson, writeJson } from '../../base/json/write.ts';
import {
  asReminder,
  CONTINUE_INSTRUCTION,
  formatInstruction,
  refuses,
  SAMPLING_SETTINGS,
  toolInstruction,
} from '../neutral/fit-request.ts';
import { decodedRaw } from '../request/body.ts';
import { type FitContext, fitThinking, forcesTool } from './fit-thinking.ts';
import { SchemaFitter } from './schema.ts';

const PREFILL_BLOCKS = new Set(['text', 'thinking', 'redacted_thinking']);

function textBlock(text: string): RawJson {
  return JSON.stringify({ type: 'text', text });
}

function addToSystem({ fields, splice }: FitContext, instructions: string[]): void {
  if (instructions.length === 0) return;
  const system = fields.get('system');
  const blocks = instructions.map(textBlock).join(',');
  if (Array.isArray(system.value)) splice.append(system, blocks);
  else if (system.asString()?.trim())
    splice.replace(system, `[{"type":"text","text":${decodedRaw(system)}},${blocks}]`);
  else splice.set(fields, 'system', `[${blocks}]`);
}

/** The older `output_format` means the same as `output_config.format`. */
function formatOf(fields: JsonNode): JsonNode {
  return fields.get('output_config').get('format').optional() ?? fields.get('output_format');
}

/** Writes `output_config` anew, with its other members as they are. */
function setOutputConfig(
  { fields, splice }: FitContext,
  effort: string | undefined,
  schema: RawJson | undefined,
): void {
  const config = fields.get('output_config');
  const others = config.keys().filter((name) => name !== 'effort' && name !== 'format');
  const written = writeJson({
    ...Object.fromEntries(others.map((name) => [name, embed(decodedRaw(config.get(name)))])),
    effort,
    format: schema && { type: 'json_schema', schema: embed(schema) },
  });
  // Where it is absent, a cloud's edit would make it from `output_format`.
  const isLeftOut = written === '{}' && !fields.get('output_format').present;
  if (!isLeftOut) splice.set(fields, 'output_config', written);
  splice.removeMembers(fields, (name) => name === 'output_format' || (isLeftOut && name === 'output_config'));
}

/** Gives the instruction that replaces a schema which cannot be enforced. */
function fitOutput(context: FitContext, effort: string | undefined, fitter: SchemaFitter): string | undefined {
  const { fields, adjust } = context;
  const schema = formatOf(fields).get('schema');
  const asked = schema.present ? decodedRaw(schema) : undefined;
  const fitted = asked && fitter.fit(asked, 'format');
  if (fitted !== asked) adjust(fitted === undefined ? 'response_format' : 'response_format.schema');
  if (fitted !== asked || effort !== fields.get('output_config').get('effort').asString()) {
    setOutputConfig(context, effort, fitted);
  }
  return asked !== undefined && fitted === undefined ? formatInstruction(asked) : undefined;
}

function fitStrictTools({ fields, splice, adjust }: FitContext, fitter: SchemaFitter): void {
  for (const tool of fields.get('tools').asArray()) {
    const schema = tool.get('input_schema');
    if (tool.get('strict').value !== true || !schema.present) continue;
    const asked = decodedRaw(schema);
    const fitted = fitter.fit(asked, 'tool');
    if (fitted === asked) continue;
    adjust(fitted === undefined ? 'strict' : 'tools.schema');
    if (fitted === undefined) splice.removeMembers(tool, (name) => name === 'strict');
    else splice.replace(schema, fitted);
  }
}

/** Gives the instruction that replaces a forced tool. */
function fitToolChoice({ fields, splice, profile, adjust }: FitContext): string | undefined {
  const choice = fields.get('tool_choice');
  if (!forcesTool(fields) || !refuses(profile, 'forcedTool')) return undefined;
  adjust('tool_choice');
  splice.replace(choice.get('type'), '"auto"');
  splice.removeMembers(choice, (name) => name === 'name');
  return toolInstruction(choice.get('name').asString());
}

/** An answer that a server tool has paused is sent back last too. One with only thinking may have been removed. */
function isPrefill(message: JsonNode): boolean {
  if (message.get('role').value !== 'assistant') return false;
  const content = message.get('content');
  const types = content.asArray().map((block) => block.get('type').asString() ?? '');
  const isPlain = types.every((type) => PREFILL_BLOCKS.has(type));
  return content.asString() !== undefined || (isPlain && types.includes('text'));
}

function fitPrefill({ fields, splice, profile, adjust }: FitContext, sendsFormat: boolean): void {
  const messages = fields.get('messages');
  // No model takes a prefill together with an output schema.
  if (!(sendsFormat || refuses(profile, 'prefill')) || !Array.isArray(messages.value)) return;
  if (!isPrefill(messages.get(messages.value.length - 1))) return;
  adjust('prefill');
  splice.append(messages, JSON.stringify({ role: 'user', content: CONTINUE_INSTRUCTION }));
}

function fitSystemTurns({ fields, splice, profile, adjust }: FitContext): void {
  if (profile.takesSystemTurns !== false) return;
  for (const message of fields.get('messages').asArray()) {
    if (message.get('role').value !== 'system') continue;
    adjust('messages.role');
    const content = message.get('content');
    const texts = [content, ...content.asArray().map((block) => block.get('text'))];
    for (const text of texts.filter((each) => each.asString() !== undefined)) {
      splice.replace(text, JSON.stringify(asReminder(JSON.parse(decodedRaw(text)))));
    }
    splice.replace(message.get('role'), '"user"');
    splice.removeMembers(message, (name) => name !== 'role' && name !== 'content');
    // A turn that only set the effort has nothing left to say.
    if (!content.present || (content.value as unknown[]).length === 0) splice.set(message, 'content', '"(empty)"');
  }
}

/** Claude takes the default temperature even where it takes no other. */
function fitSampling({ fields, splice, profile, adjust }: FitContext): void {
  const isSet = (name: string): boolean =>
    fields.get(name).present && (name !== 'temperature' || fields.get(name).value !== 1);
  const refused: string[] = SAMPLING_SETTINGS.filter((name) => refuses(profile, name) && isSet(name));
  for (const name of refused) adjust(name);
  if (refused.length > 0) splice.removeMembers(fields, (name) => refused.includes(name));
}

export function fitPassthrough(context: FitContext): void {
  if (context.profile.family !== 'claude') {
    fitThinking({ ...context, profile: {} });
    return;
  }
  const fitter = new SchemaFitter(context.profile);
  const formatInWords = fitOutput(context, fitThinking(context), fitter);
  fitStrictTools(context, fitter);
  addToSystem(
    context,
    [formatInWords, fitToolChoice(context)].filter((text) => text !== undefined),
  );
  fitSystemTurns(context);
  fitPrefill(context, formatOf(context.fields).present && formatInWords === undefined);
  fitSampling(context);
}
