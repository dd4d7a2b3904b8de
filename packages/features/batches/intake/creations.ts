/** Reads the two vendors' create calls. */
import { z } from 'zod';
import { REQUEST_LIMITS } from '../../../base/json/limits.ts';
import { JsonNode } from '../../../base/json/node.ts';
import { parseBody } from '../../../base/validation.ts';
import type { Services } from '../../../pipeline/call.ts';
import { KEPT_BY_GATEWAY, objectNotFound } from '../../../pipeline/objects/objects.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { Endpoint } from '../batch.ts';
import type { StoredFile, StoredFiles } from '../files/store.ts';
import { inlineSource, MAX_INLINE_BYTES } from './inline.ts';
import type { Creation } from './intake.ts';
import { jsonlSource } from './jsonl.ts';
import { invalid } from './source.ts';

const ENDPOINTS = [
  '/v1/responses',
  '/v1/chat/completions',
  '/v1/embeddings',
  '/v1/completions',
  '/v1/moderations',
  '/v1/images/generations',
  '/v1/images/edits',
] as const satisfies Endpoint[];

const FILE_PARAM = 'input_file_id';
const MAX_METADATA_PAIRS = 16;

/** The bounds are OpenAI's. */
const creationSchema = z.strictObject({
  input_file_id: z.string().min(1).max(512),
  endpoint: z.enum(ENDPOINTS),
  completion_window: z.literal('24h'),
  metadata: z
    .record(z.string().max(64), z.string().max(512))
    .refine((pairs) => Object.keys(pairs).length <= MAX_METADATA_PAIRS, `may have ${MAX_METADATA_PAIRS} keys at most`)
    .nullish(),
  output_expires_after: z
    .strictObject({ anchor: z.literal('created_at'), seconds: z.int().min(3_600).max(2_592_000) })
    .nullish(),
});

function jsonOf(body: Buffer): unknown {
  try {
    return JsonNode.parseWithin(body.toString().replace(/^\ufeff/, ''), REQUEST_LIMITS).root.value;
  } catch {
    throw invalid('The body is not valid JSON.');
  }
}

async function inputFileOf({ objects }: Services, files: StoredFiles, tenant: string, id: string): Promise<StoredFile> {
  const provider = await objects.providerOf(tenant, 'file', id, FILE_PARAM);
  const file = await files.find(tenant, id);
  if (file?.purpose === 'batch') return file;
  if (file === undefined && provider === KEPT_BY_GATEWAY) throw objectNotFound('file', id, FILE_PARAM);
  throw invalid('The input file must be uploaded with the purpose "batch".', FILE_PARAM);
}

export async function openAiCreation(services: Services, files: StoredFiles, call: RouteCall): Promise<Creation> {
  const fields = parseBody(creationSchema, jsonOf(await call.body()));
  const { input_file_id: inputFileId, endpoint, metadata, output_expires_after: expiry } = fields;
  const file = await inputFileOf(services, files, call.caller.tenant, inputFileId);
  return {
    api: 'openai',
    endpoint,
    source: jsonlSource(() => files.read(file), endpoint),
    options: { inputFileId, metadata: metadata ?? undefined, outputExpiresAfterSeconds: expiry?.seconds },
    inputId: inputFileId,
  };
}

export async function anthropicCreation(call: RouteCall): Promise<Creation> {
  const { open, sha256 } = await call.storedBody(MAX_INLINE_BYTES);
  return { api: 'anthropic', endpoint: '/v1/messages', source: inlineSource(open), options: {}, inputId: sha256 };
}
