/** Tells the text of a request from its structure and its media, by the names of its fields. */
import { GEMINI_LAYOUT } from './gemini/layout.ts';
import { PICTURE_FIELDS } from './images/picture-fields.ts';
import { REALTIME_LAYOUT } from './realtime/layout.ts';
import { FIELD_NAME, type Layout, NOT_OPAQUE, type Position, type StringKind } from './shared/layout.ts';
import type { DialectName } from './wire.ts';

const MIN_MEDIA_LENGTH = 64;

const NOT_BASE64 = /[^A-Za-z\d+/=]/;
const MEDIA_URL = /^data:(?:audio|image|video)\//;
const DATA_URL = /^data:[\w.+/-]{0,100}(?:;charset=[\w-]{1,20})?;base64,/;

const CONVERSATIONS = new Set(['messages', 'input', 'previous_response_id']);
const DATA_FIELDS = new Set(['input', 'arguments', 'metadata', 'variables']);
const MEDIA_FIELDS = new Set(['data', 'url', 'image_url', 'file_data', 'result']);
const KEYWORD_FIELDS = new Set(['role', 'type']);
/** What a provider made, and must get back as it was. */
const OPAQUE_FIELDS = new Set([
  'id',
  'call_id',
  'tool_call_id',
  'tool_use_id',
  'file_id',
  'previous_response_id',
  'signature',
  'thought_signature',
  'encrypted_content',
  'encrypted_index',
]);

function isBase64Media(value: string): boolean {
  const prefix = DATA_URL.exec(value)?.[0] ?? '';
  return (prefix !== '' || value.length >= MIN_MEDIA_LENGTH) && !NOT_BASE64.test(value.slice(prefix.length));
}

/** Servers take pictures and clips in many fields, and a picture also as bare base64 in a list or an object. */
function mayBeMedia({ top, field }: Position, value: string): boolean {
  if (PICTURE_FIELDS.has(top) || PICTURE_FIELDS.has(field) || MEDIA_URL.test(value)) return true;
  return CONVERSATIONS.has(top) && MEDIA_FIELDS.has(field);
}

function usualKindOf(position: Position, value: string): StringKind {
  const { top, field } = position;
  if (KEYWORD_FIELDS.has(field)) return FIELD_NAME.test(value) ? 'structure' : 'text';
  if (mayBeMedia(position, value) && isBase64Media(value)) return 'media';
  if (!CONVERSATIONS.has(top) && !PICTURE_FIELDS.has(top)) return 'text';
  return OPAQUE_FIELDS.has(field) && !NOT_OPAQUE.test(value) ? 'structure' : 'text';
}

/** The layout of OpenAI's and Anthropic's requests. */
const USUAL: Layout = {
  isFieldName: (key) => FIELD_NAME.test(key),
  holdsData: (field, isTop) => DATA_FIELDS.has(field) && !(isTop && field === 'input'),
  kindOf: usualKindOf,
};

export function layoutOf(dialect: DialectName | undefined): Layout {
  if (dialect === 'realtime') return REALTIME_LAYOUT;
  return dialect === 'gemini' || dialect === 'gemini-embeddings' ? GEMINI_LAYOUT : USUAL;
}
