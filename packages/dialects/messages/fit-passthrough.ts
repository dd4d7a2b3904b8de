/**
 * A caller writes for an alias, and cannot know which Claude will answer. So what that model would refuse is changed and
 * named, as in a translation. Everything else keeps its bytes.
 */
import { isRecord, type JsonNode } from '../../base/json/node.ts';
import type { RawJson } from '../../base/json/write.ts';
import {
  asReminder,
  CONTINUE_INSTRUCTION,
  formatInstruction,
  refuses,
  SAMPLING_SETTINGS,
  toolInstruction,
} from '../neutral/fit-request.ts';
import { fitThinking, type ThinkingContext } from './fit-thinking.ts';
import { SchemaFitter } from './schema.ts';

type Context = ThinkingContext;

/** The fields are a Latin-1 reading of UTF-8. */
function decodedRaw(node: JsonNode): RawJson {
  return Buffer.from(node.raw(), 'latin1').toString();
}

function textBlock(text: string): RawJson {
  return JSON.stringify({ type: 'text', text });
}

function addToSystem({ fields, splice }: Context, instructions: string[]): void {
  if (instructions.length === 0) return;
  const system = fields.get('system');
  const blocks = instructions.map(textBlock).join(',');
  if (Array.isArray(system.value)) splice.append(system, blocks);
  else if (system.asString()?.trim())
    splice.replace(system, `[{"type":"text","text":${decodedRaw(system)}},${blocks}]`);
  else splice.set(fields, 'system', `[${blocks}]`);
}

/** Gives the instruction that replaces a schema which cannot be enforced. */
function fitSchema({ splice, adjust }: Context, schema: JsonNode, fitter: SchemaFitter): string | undefined {
  if (!isRecord(schema.value)) return undefined;
  const asked = decodedRaw(schema);
  const fitted = fitter.fit(asked, 'format');
  if (fitted === asked) return undefined;
  adjust(fitted === undefined ? 'response_format' : 'response_format.schema');
  if (fitted === undefined) return formatInstruction(asked);
  splice.replace(schema, fitted);
  return undefined;
}

function fitStrictTools({ fields, splice, adjust }: Context, fitter: SchemaFitter): void {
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
function fitToolChoice({ fields, splice, profile, adjust }: Context): string | undefined {
  const choice = fields.get('tool_choice');
  const type = choice.get('type');
  if ((type.value !== 'any' && type.value !== 'tool') || !refuses(profile, 'forcedTool')) return undefined;
  adjust('tool_choice');
  splice.replace(type, '"auto"');
  splice.removeMembers(choice, (name) => name === 'name');
  return toolInstruction(choice.get('name').asString());
}

/** An answer that a server tool has paused is sent back last too, and is no prefill. */
function fitPrefill({ fields, splice, profile, adjust }: Context): void {
  const messages = fields.get('messages');
  if (!refuses(profile, 'prefill') || !Array.isArray(messages.value)) return;
  const last = messages.get(messages.value.length - 1);
  const isPlain = (block: JsonNode): boolean =>
    /^(?:text|(?:redacted_)?thinking)$/.test(block.get('type').asString() ?? '');
  if (last.get('role').value !== 'assistant' || !last.get('content').asArray().every(isPlain)) return;
  adjust('prefill');
  splice.append(messages, JSON.stringify({ role: 'user', content: CONTINUE_INSTRUCTION }));
}

function fitSystemTurns({ fields, splice, profile, adjust }: Context): void {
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

/** Gives whether nothing is left of `output_config`. */
function fitOutputConfig({ fields, splice }: Context, effort: string | undefined, dropsFormat: boolean): boolean {
  const config = fields.get('output_config');
  const isEffortChanged = effort !== config.get('effort').asString();
  if (!isEffortChanged && !dropsFormat) return false;
  const isDropped = (name: string): boolean => (name === 'format' ? dropsFormat : name === 'effort');
  const members = config.keys().filter((name) => !isDropped(name));
  if (members.length === 0 && effort === undefined) return true;
  if (members.length === 0) splice.set(fields, 'output_config', JSON.stringify({ effort }));
  else {
    splice.removeMembers(config, (name) => isDropped(name) && (name !== 'effort' || effort === undefined));
    if (effort !== undefined && isEffortChanged) splice.set(config, 'effort', JSON.stringify(effort));
  }
  return false;
}

/** Claude takes the default temperature even where it takes no other. */
function refusedSampling({ fields, profile }: Context): string[] {
  const isSet = (name: string): boolean =>
    fields.get(name).present && (name !== 'temperature' || fields.get(name).value !== 1);
  return SAMPLING_SETTINGS.filter((name) => refuses(profile, name) && isSet(name));
}

/** Gives the top-level members to take out, since a splice removes from an object only once. */
export function fitPassthrough(context: Context): string[] {
  const { fields, profile, adjust } = context;
  if (profile.family !== 'claude') {
    fitThinking({ ...context, profile: {} });
    return [];
  }
  const effort = fitThinking(context);
  const fitter = new SchemaFitter(profile);
  const format = fields.get('output_config').get('format').optional() ?? fields.get('output_format');
  const formatInWords = fitSchema(context, format.get('schema'), fitter);
  fitStrictTools(context, fitter);
  addToSystem(
    context,
    [formatInWords, fitToolChoice(context)].filter((text) => text !== undefined),
  );
  fitSystemTurns(context);
  fitPrefill(context);
  const removed = refusedSampling(context);
  for (const name of removed) adjust(name);
  if (formatInWords !== undefined) removed.push('output_format');
  if (fitOutputConfig(context, effort, formatInWords !== undefined)) removed.push('output_config');
  return removed;
}
