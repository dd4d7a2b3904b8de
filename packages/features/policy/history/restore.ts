// Puts the stored responses and items that a request names into its input.
import { type CallError, gatewayError } from '../../../base/errors.ts';
import { JsonNode } from '../../../base/json/node.ts';
import type { RawJson } from '../../../base/json/write.ts';
import { cleanLabel } from '../../../base/text.ts';
import { edited } from '../../../dialects/conversation.ts';
import { inputItems, type Reference, referencedId } from '../../../dialects/responses/references.ts';
import type { CallerRequest } from '../../../dialects/wire.ts';
import { MAX_STORED_LENGTH } from '../retention/content.ts';
import {
  isStorableId,
  MAX_CHAIN_LENGTH,
  MAX_HISTORY_BYTES,
  type Reader,
  type ResponseStore,
  type StoredOutput,
  type StoredResponse,
} from './store.ts';

const MAX_REFERENCES = 10_000;

export interface Restored {
  request: CallerRequest;
  /** The stored copy differs from what was said. */
  isMasked: boolean;
}

/** Another tenant's response and one that never existed get the same words. */
function notStored({ id, param }: Reference): CallError {
  const message =
    `This tenant has no stored ${param === 'input' ? 'item' : 'response'} "${cleanLabel(id)}". It may be older than ` +
    '`retention.ttl`, erased, or made with `store: false`. Send the whole conversation as `input` instead.';
  return gatewayError('not_found', message, { param });
}

function tooLong(what: string): CallError {
  const message = `The stored conversation has ${what}. Send what the model needs of it as \`input\` instead.`;
  return gatewayError('invalid_request', message);
}

function checkSize(texts: (RawJson | null)[]): void {
  let bytes = 0;
  for (const text of texts) {
    bytes += Buffer.byteLength(text ?? '');
    if (bytes > MAX_HISTORY_BYTES) throw tooLong(`more than ${MAX_HISTORY_BYTES} bytes`);
  }
}

async function wholeChain(store: ResponseStore, reader: Reader, responseId: string): Promise<StoredResponse[]> {
  const chain = await store.chainTo(reader, responseId);
  if (chain.length > MAX_CHAIN_LENGTH) throw tooLong(`more than ${MAX_CHAIN_LENGTH} responses`);
  checkSize(chain.flatMap(({ input, output }) => [input, output]));
  const missingId = chain[0] === undefined ? responseId : chain[0].previous_id;
  if (missingId !== null) throw notStored({ id: missingId, param: 'previous_response_id' });
  if (chain.some(({ input }) => input === null)) throw tooLong(`an input of more than ${MAX_STORED_LENGTH} characters`);
  return chain;
}

function itemsIn(list: RawJson | null): JsonNode[] {
  return JsonNode.parse(list ?? '[]').asArray();
}

/** The stored text of each item that the references name, in their order. */
function referencedItems(ids: string[], outputs: StoredOutput[]): RawJson[] {
  checkSize(outputs.map(({ output }) => output));
  const stored = new Map<string, RawJson>();
  for (const item of outputs.flatMap(({ output }) => itemsIn(output))) {
    const id = item.get('id').asString();
    if (isStorableId(id)) stored.set(id, item.raw());
  }
  return ids.map((id) => {
    const item = stored.get(id);
    if (item === undefined) throw notStored({ id, param: 'input' });
    return item;
  });
}

/** Throws `CallError` if a part of the conversation is not stored, or if it is too long. */
export async function restore(store: ResponseStore, reader: Reader, request: CallerRequest): Promise<Restored> {
  const previousId = request.body.decoded.get('previous_response_id').asString();
  const chain = previousId === undefined ? [] : await wholeChain(store, reader, previousId);
  const earlier = chain.flatMap(({ input, output }) => [input, output]);
  const items = [...earlier.flatMap(itemsIn), ...inputItems(request.body.decoded)];
  const ids = items.map(referencedId).filter((id) => id !== undefined);
  if (ids.length > MAX_REFERENCES) throw tooLong(`more than ${MAX_REFERENCES} references to items`);
  const outputs = ids.length === 0 ? [] : await store.outputsWith(reader, ids);
  const referenced = referencedItems(ids, outputs);
  // One item can be named many times.
  checkSize([...earlier, ...referenced]);
  let used = 0;
  const input = items.map((item) => (referencedId(item) === undefined ? item.raw() : referenced[used++]));
  return {
    request: edited(request, (splice, fields) => {
      splice.set(fields, 'input', `[${input}]`);
      splice.removeMembers(fields, (name) => name === 'previous_response_id');
    }),
    isMasked: [...chain, ...outputs].some((row) => row.is_masked),
  };
}

/** For a provider that would look the items up and not find them. Reasoning that is only an id goes too. */
export function withoutItemIds(request: CallerRequest): CallerRequest {
  return edited(request, (splice, fields) => {
    splice.removeItems(fields.get('input'), (item) => {
      if (item.get('type').value === 'reasoning' && !item.get('encrypted_content').present) return true;
      splice.removeMembers(item, (name) => name === 'id');
      return false;
    });
  });
}
