/** Takes an upload: a batch's input is stored here, and any other file goes on to a provider's account. */
import { z } from 'zod';
import { gatewayError } from '../../../base/errors.ts';
import { JsonNode } from '../../../base/json/node.ts';
import { retentionMs } from '../../../config/schema/policy.ts';
import { badField } from '../../../dialects/form/fields.ts';
import type { Form, FormFile, FormRules } from '../../../dialects/form/form.ts';
import { asMultipart } from '../../../dialects/form/write-form.ts';
import { chooseAccount } from '../../../pipeline/accounts.ts';
import type { Services } from '../../../pipeline/call.ts';
import { labelsOf } from '../../../pipeline/callers/labels.ts';
import { type Outgoing, outgoingJson } from '../../../pipeline/outgoing.ts';
import { type AccountRequest, askAccount } from '../../../pipeline/upstream/account.ts';
import type { RouteCall } from '../../caller-api.ts';
import type { FeatureContext } from '../../feature.ts';
import { apiOf, onBehalfOf } from './accounts.ts';
import { MAX_FILE_LIFE_MS, type StoredFiles } from './store.ts';
import { viewOf } from './views.ts';

const MEGABYTE = 1024 * 1024;
const MAX_BATCH_FILE_BYTES = 200 * MEGABYTE;
const MIN_FILE_LIFE_SECONDS = 3_600;

/** What one tenant may have stored at once. The results of its batches count, but are never refused. */
const MAX_STORED = { files: 10_000, bytes: 10_240 * MEGABYTE };

const UPLOAD: FormRules = {
  fileFields: ['file'],
  maxFileBytes: 512 * MEGABYTE,
  maxFiles: 1,
  takesJson: false,
  numbers: ['expires_after[seconds]', 'expires_in_seconds'],
  booleans: [],
};

const expirySchema = z
  .object({
    anchor: z.literal('created_at'),
    seconds: z
      .int()
      .min(MIN_FILE_LIFE_SECONDS)
      .max(MAX_FILE_LIFE_MS / 1_000),
  })
  .optional();

function lifeOf(fields: JsonNode): number | undefined {
  const expiry = expirySchema.safeParse(fields.get('expires_after').value);
  if (expiry.success) return expiry.data && expiry.data.seconds * 1_000;
  const range = `${MIN_FILE_LIFE_SECONDS} to ${MAX_FILE_LIFE_MS / 1_000}`;
  throw badField('expires_after', `needs the \`anchor\` "created_at", and \`seconds\` from ${range}`);
}

async function checkRoom(store: StoredFiles, { caller }: RouteCall, { size }: FormFile): Promise<void> {
  if (size === 0) throw badField('file', 'is empty');
  if (size > MAX_BATCH_FILE_BYTES)
    throw gatewayError('request_too_large', `A batch's file may hold ${MAX_BATCH_FILE_BYTES / MEGABYTE} MB.`);
  if (retentionMs(caller.tenantSettings) === 0)
    throw gatewayError('blocked_by_policy', "This tenant's `retention.ttl` lets the gateway keep no batch's file.");
  const { files, bytes } = await store.usage(caller.tenant);
  if (files < MAX_STORED.files && bytes + size <= MAX_STORED.bytes) return;
  const most = `${MAX_STORED.files} files and ${MAX_STORED.bytes / MEGABYTE} MB`;
  throw gatewayError('request_too_large', `A tenant may keep ${most} for batches. Delete some files first.`);
}

/** Its lines meet the data policy when a batch is made from it, which is before any of them leaves. */
async function keep(
  services: Services,
  store: StoredFiles,
  call: RouteCall,
  fields: JsonNode,
  file: FormFile,
): Promise<Outgoing> {
  const lifeMs = lifeOf(fields);
  const { tenant, user } = labelsOf(services, call.requestId, call.caller, call.headers);
  await checkRoom(store, call, file);
  const about = { filename: file.filename, purpose: 'batch', lifeMs, user, bytes: file.size };
  return outgoingJson(viewOf(await store.save(tenant, about, file.open())));
}

/** A provider that has the whole file keeps it, so its id is then awaited even if the caller has left. */
function sending(
  { cancellation }: RouteCall,
  chunks: AsyncIterable<Buffer> | undefined,
): Pick<AccountRequest, 'body' | 'signal'> {
  const stopping = new AbortController();
  let isSent = false;
  cancellation.onCancel(() => isSent || stopping.abort());
  cancellation.onCutOff(() => stopping.abort());
  async function* body(): AsyncIterable<Buffer> {
    yield* chunks ?? [];
    isSent = true;
  }
  return { body: body(), signal: stopping.signal };
}

/** No tenant could list or delete a file that has no owner, so one whose owner cannot be recorded is deleted. */
async function recordOwner(services: Services, call: RouteCall, provider: string, id: string): Promise<void> {
  try {
    await services.objects.record(call.caller.tenant, provider, [{ kind: 'file', id }]);
  } catch (error) {
    const { headers } = onBehalfOf(call);
    const path = `files/${encodeURIComponent(id)}`;
    await askAccount(services, { provider, method: 'DELETE', path, headers }).catch(() =>
      services.logger.warn({ provider, fileId: id }, "a file without an owner is left in a provider's account"),
    );
    throw error;
  }
}

async function passOn(
  { services, screen }: FeatureContext,
  call: RouteCall,
  json: string,
  form: Form,
): Promise<Outgoing> {
  const { provider } = chooseAccount(services, call, apiOf(call));
  const sent = await screen(call, { json, form });
  const { headers, upload } = asMultipart({ url: '', headers: {}, body: sent.json }, sent.form ?? form);
  const answer = await askAccount(services, {
    provider,
    method: 'POST',
    path: 'files',
    headers: { ...onBehalfOf(call).headers, ...headers },
    ...sending(call, upload?.chunks()),
  });
  const id = JsonNode.tryParse(answer.toString())?.get('id').asString();
  if (!id) throw gatewayError('no_provider_available', `The provider "${provider}" gave the file no id.`);
  await recordOwner(services, call, provider, id);
  return outgoingJson(answer, { 'x-tollgate-provider': provider });
}

export async function upload(context: FeatureContext, store: StoredFiles, call: RouteCall): Promise<Outgoing> {
  const { body, form } = await call.form(UPLOAD);
  const file = form?.files[0];
  if (form === undefined || file === undefined) throw badField('file', 'is missing');
  const json = body.toString();
  const fields = JsonNode.parse(json);
  const purpose = fields.get('purpose').asString()?.trim().toLowerCase();
  const isBatch = apiOf(call) === 'openai' && purpose === 'batch';
  return isBatch ? keep(context.services, store, call, fields, file) : passOn(context, call, json, form);
}
