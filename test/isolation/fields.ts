// Says which kind of object each id in the SDKs' request types names. A field that is not here fails the test.
import { type Place, SdkTypes } from './sdk-fields.ts';

const OPENAI_TYPES =
  'shared responses/responses responses/input-tokens conversations/conversations conversations/items chat/completions/completions batches realtime/realtime beta/responses/responses ' +
  'responses/input-items files images embeddings completions moderations audio/speech audio/transcriptions audio/translations ../core/pagination';
const ANTHROPIC_TYPES = 'beta/messages/messages beta/messages/batches beta/files ../core/pagination';
export const TYPES = {
  openai: new SdkTypes(OPENAI_TYPES.split(' ').map((file) => `openai/resources/${file}`)),
  anthropic: new SdkTypes(ANTHROPIC_TYPES.split(' ').map((file) => `@anthropic-ai/sdk/resources/${file}`)),
};

export type Kind = 'file' | 'batch' | 'response' | 'conversation' | 'container' | 'item' | 'audio' | 'message';

/** By `HOLDER.FIELD`, or else by the field alone. */
const KINDS: Record<string, Kind> = {
  file_id: 'file',
  file_ids: 'file',
  input_file_id: 'file',
  container: 'container',
  container_id: 'container',
  'container.id': 'container',
  conversation: 'conversation',
  'conversation.id': 'conversation',
  previous_response_id: 'response',
  previous_message_id: 'message',
  approval_request_id: 'item',
  'audio.id': 'audio',
};

const WORDS = {
  'joins two parts of one request or one socket': `call_id caller_id tool_call_id tool_use_id tool_id tab_id download_id
    event_id stream_id item_id previous_item_id response_id function.id custom.id tool_use.id server_tool_use.id
    mcp_tool_use.id pending_safety_checks.id acknowledged_safety_checks.id`,
  "is the caller's own label": 'user_id group_id',
  'is a header, which the gateway does not pass on': 'workspace_id user_profile_id',
  'names what only an operator can make': 'vector_store_ids tunnel_id skill_id prompt.id voice.id',
};
const NO_OBJECT = new Set(Object.values(WORDS).flatMap((words) => words.split(/\s+/)));

/** The `id` of an item of Responses. Those of Realtime live only as long as their socket. */
const ITEM_ID = /^(?:\[response\.create\]\.)?(?:input|items)(?:\[\w+\])?\.id$/;
const REALTIME_ITEM =
  /^\[(?:conversation\.item\.create\]\.item|response\.create\]\.response\.input)\[\w+\]\.(?:id|approval_request_id)$/;

/** Undefined for a field that names nothing which a tenant can own. */
export function kindAt({ path, holder, field }: Place): Kind | undefined {
  const names = [`${holder}.${field}`, field];
  if (ITEM_ID.test(path)) return 'item';
  if (REALTIME_ITEM.test(path) || names.some((name) => NO_OBJECT.has(name))) return undefined;
  const kind = names.map((name) => KINDS[name]).find(Boolean);
  if (kind === undefined) throw new Error(`The SDK has an id at ${path}. Say here what it names.`);
  return kind;
}

/** A caller may make up such an id, since the request has the content too. So an unknown one is passed on. */
export function mayBeMadeUp({ path }: Place): boolean {
  return (ITEM_ID.test(path) && !path.includes('item_reference')) || path.includes('diagnostics');
}
