/** Fits what lies inside a Messages request to Bedrock or Vertex, which have no files, URLs or containers. */
import type { JsonNode } from '../../base/json/node.ts';
import type { Splice } from '../../base/json/splice.ts';
import type { MessagesEndpoint } from '../../dialects/messages/passthrough.ts';
import type { NeutralRequest } from '../../dialects/neutral/request.ts';
import type { Adjust } from '../../dialects/provider.ts';
import { decodedRaw } from '../../dialects/request/body.ts';
import { UnsupportedError } from '../../dialects/wire.ts';
import type { CloudTerms } from './cloud-terms.ts';
import type { ClaudeCall } from './host.ts';

/** Leaving one of these out would change the answer. */
const MISSING_FIELDS = ['mcp_servers', 'container', 'thread'];
const REMOTE_SOURCES = new Set<unknown>(['url', 'file']);

/** The blocks of the system text and of the messages, and those inside tool results. */
function* blocksOf(fields: JsonNode): Generator<JsonNode> {
  yield* fields.get('system').asArray();
  for (const message of fields.get('messages').asArray()) {
    for (const block of message.get('content').asArray()) {
      yield block;
      yield* block.get('content').asArray();
    }
  }
}

function remoteMediaError({ name }: CloudTerms): UnsupportedError {
  return new UnsupportedError(`${name} takes images and documents as bytes, not by URL or file id`);
}

function checkPassed(fields: JsonNode, terms: CloudTerms): void {
  const field = MISSING_FIELDS.find((name) => fields.get(name).present && fields.get(name).raw() !== '[]');
  if (field) throw new UnsupportedError(`${terms.name} has no \`${field}\``);
  for (const tool of fields.get('tools').asArray()) {
    const missing = terms.missingTools.exec(tool.get('type').asString() ?? '')?.[0];
    if (missing) throw new UnsupportedError(`${terms.name} does not run the \`${missing}\` tool`);
  }
  for (const block of blocksOf(fields)) {
    if (REMOTE_SOURCES.has(block.get('source').get('type').value)) throw remoteMediaError(terms);
  }
}

function checkTranslated({ messages }: NeutralRequest, terms: CloudTerms): void {
  for (const { parts } of messages) {
    for (const part of parts) {
      const inner = part.type === 'toolResult' ? part.content : [part];
      if (inner.some((each) => 'source' in each && each.source.kind !== 'base64')) throw remoteMediaError(terms);
    }
  }
}

/** The clouds refuse the older `output_format`, which means the same as `output_config.format`. */
function moveOutputFormat(fields: JsonNode, splice: Splice): void {
  const config = fields.get('output_config');
  if (!fields.get('output_format').present || config.get('format').present) return;
  const format = decodedRaw(fields.get('output_format'));
  if (config.keys().length > 0) splice.set(config, 'format', format);
  else splice.set(fields, 'output_config', `{"format":${format}}`);
}

/** A marker on the whole request stands for one on its last block. */
function moveCacheMarker(fields: JsonNode, splice: Splice): void {
  const content = fields.get('messages').asArray().at(-1)?.get('content');
  if (!fields.get('cache_control').present || content === undefined) return;
  const isLong = fields.get('cache_control').get('ttl').value === '1h';
  const marker = JSON.stringify({ type: 'ephemeral', ttl: isLong ? '1h' : undefined });
  const last = content.asArray().at(-1);
  if (content.asString()) {
    splice.replace(content, `[{"type":"text","text":${decodedRaw(content)},"cache_control":${marker}}]`);
  } else if (last && !last.get('cache_control').present) splice.set(last, 'cache_control', marker);
}

function removeFields(splice: Splice, holder: JsonNode, names: string[], adjust: Adjust): void {
  const found = names.filter((name) => holder.get(name).value !== undefined);
  for (const name of found) adjust(name);
  if (found.length > 0) splice.removeMembers(holder, (name) => found.includes(name));
}

/** Only Anthropic shares a cache beyond one account. */
export function removeCacheScopes(fields: JsonNode, splice: Splice, adjust: Adjust): void {
  for (const holder of [...fields.get('tools').asArray(), ...blocksOf(fields)]) {
    removeFields(splice, holder.get('cache_control'), ['scope'], () => adjust('cache_control.scope'));
  }
}

function editPassed(fields: JsonNode, terms: CloudTerms, splice: Splice, adjust: Adjust): void {
  for (const tool of fields.get('tools').asArray()) removeFields(splice, tool, terms.refusedToolFields, adjust);
  removeCacheScopes(fields, splice, adjust);
  moveOutputFormat(fields, splice);
  if (!terms.fields.has('cache_control')) moveCacheMarker(fields, splice);
}

/** Throws `UnsupportedError` for what the cloud lacks, and gives the edit of a body that passes through. */
export function cloudEdit({ passed, translated }: ClaudeCall, terms: CloudTerms): MessagesEndpoint['edit'] {
  if (translated) checkTranslated(translated, terms);
  if (passed === undefined) return undefined;
  checkPassed(passed.body.latin1View, terms);
  return (splice, adjust) => editPassed(passed.body.latin1View, terms, splice, adjust);
}
