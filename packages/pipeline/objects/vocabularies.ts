// The keys by which each dialect's requests name the vendors' objects.
import { bothSpellings } from '../../dialects/gemini/fields.ts';
import { PICTURE_FIELDS } from '../../dialects/images/picture-fields.ts';
import type { DialectName } from '../../dialects/wire.ts';
import { CLOUD_RESOURCE, kindOfAddress, kindOfFileUri } from './addresses.ts';

type KindOf = (address: string) => string | undefined;

/** Each key counts at any depth. */
interface Keys {
  /** The kind of object that a key names. Its value is an id, a list of ids, or an object with an `id`. */
  kinds: ReadonlyMap<string, string>;
  /** These name an object only as `{ id }`. As text, they hold a recording or the name of a voice that everyone has. */
  recordKinds: ReadonlySet<string>;
  /** These make the cloud act as one of the project's own accounts, even when they are empty. */
  identityKeys: ReadonlySet<string>;
  /** These hold an address or a list of them. Only the address tells whether it is an object, and of which kind. */
  addressKeys: ReadonlyMap<string, KindOf>;
  /** What these hold is the caller's own data, in which a key such as `file_id` means nothing to the vendor. */
  dataKeys: ReadonlySet<string>;
}

export interface Vocabulary extends Keys {
  /** Matches wherever one of the keys may stand, even if it is written with escapes. */
  mention: RegExp;
}

function each<Value>(keys: Iterable<string>, value: Value): [string, Value][] {
  return [...keys].map((key) => [key, value]);
}

const USUAL: Keys = {
  kinds: new Map([
    ['file_id', 'file'],
    ['file_ids', 'file'],
    ['container', 'container'],
    ['container_id', 'container'],
    ['approval_request_id', 'item'],
    ['vector_store_ids', 'vector store'],
    ['collection_ids', 'collection'],
    ['skill_id', 'skill'],
    ['tunnel_id', 'tunnel'],
    ['cached_content', 'cached content'],
  ]),
  recordKinds: new Set(['audio', 'voice']),
  identityKeys: new Set(),
  addressKeys: new Map(each(['url', 'image_url', 'file_url', 'file_data'], kindOfAddress)),
  dataKeys: new Set(
    'input arguments parameters env input_schema output_schema input_examples schema metadata headers attributes'.split(
      ' ',
    ),
  ),
};

function naming(kind: string, names: string): [string, string][] {
  return each(bothSpellings(names), kind);
}

/** The voices that everyone has go by plain names. */
function kindOfVoice(name: string): string | undefined {
  return /^\s*voice(?:s\/|_)/i.test(name) ? 'voice' : undefined;
}

const GEMINI: Keys = {
  kinds: new Map([
    ...naming('cached content', 'cachedContent'),
    ...naming('file search store', 'fileSearchStoreNames'),
    ...naming(
      CLOUD_RESOURCE,
      'datastore dataStore engine ragCorpora ragCorpus promptTemplateName responseTemplateName',
    ),
    ...naming(CLOUD_RESOURCE, 'apiKeySecret apiKeySecretVersion credentialSecret serviceAccount'),
    // The model writes its media to these.
    ...naming(CLOUD_RESOURCE, 'outputUriPrefix gcsUri'),
  ]),
  recordKinds: new Set(),
  identityKeys: bothSpellings('googleServiceAccountConfig oidcConfig'),
  addressKeys: new Map([...each(bothSpellings('fileUri'), kindOfFileUri), ['voice', kindOfVoice]]),
  dataKeys: new Set([
    ...bothSpellings('args response labels partMetadata headers parameters parametersJsonSchema'),
    ...bothSpellings('schema responseSchema responseJsonSchema'),
  ]),
};

function withMention(keys: Keys, ...otherKeys: string[]): Vocabulary {
  const all = [
    ...keys.kinds.keys(),
    ...keys.recordKinds,
    ...keys.identityKeys,
    ...keys.addressKeys.keys(),
    ...otherKeys,
  ];
  const escapes = all.some((key) => /[A-Z]/.test(key)) ? '[4-7]' : '[5-7]';
  return { ...keys, mention: new RegExp(`"(?:${all.join('|')})"\\s*:|\\\\u00${escapes}`) };
}

const PLAIN = withMention(USUAL);
const PICTURES = withMention({
  ...USUAL,
  addressKeys: new Map([...USUAL.addressKeys, ...each(PICTURE_FIELDS, kindOfAddress)]),
});
/** A session's items are its own. Its `input` holds settings or items, and never a tool's data. */
const SESSIONS = withMention({
  ...USUAL,
  kinds: new Map([...USUAL.kinds].filter(([, kind]) => kind !== 'item')),
  recordKinds: new Set([...USUAL.recordKinds, 'prompt']),
  dataKeys: new Set([...USUAL.dataKeys].filter((key) => key !== 'input')),
});
const GOOGLES = withMention(GEMINI);

/** Every dialect is listed, so that a new one cannot be forgotten. Those with none take only text. */
const VOCABULARIES: Record<DialectName, Vocabulary | undefined> = {
  chat: PLAIN,
  messages: withMention(USUAL, 'previous_message_id'),
  responses: withMention(USUAL, 'id', 'conversation'),
  gemini: GOOGLES,
  'gemini-embeddings': GOOGLES,
  images: PICTURES,
  'image-edits': PICTURES,
  speech: PLAIN,
  transcriptions: PLAIN,
  translations: PLAIN,
  moderations: PLAIN,
  realtime: SESSIONS,
  rerank: PICTURES,
  'rerank-v2': PICTURES,
  embeddings: undefined,
  completions: undefined,
};

export function vocabularyOf(dialect: DialectName): Vocabulary | undefined {
  return VOCABULARIES[dialect];
}
