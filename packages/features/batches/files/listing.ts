/** Gathers a tenant's files from the gateway's store and from its providers' accounts, which hold everyone's. */
import { JsonNode } from '../../../base/json/node.ts';
import type { Services } from '../../../pipeline/call.ts';
import { askAccount } from '../../../pipeline/upstream/account.ts';
import { type AccountApi, accountApiOf } from '../../../providers/accounts.ts';
import type { RouteCall } from '../../caller-api.ts';
import { apiOf, onBehalfOf } from './accounts.ts';
import type { StoredFiles } from './store.ts';
import { viewOf } from './views.ts';

/** So the newest 50,000 files of each account are looked at. */
const PAGE_FILES = 1_000;
const MAX_PAGES = 50;

export interface ListedFile {
  id: string;
  createdAtMs: number;
  purpose?: string;
  /** Absent for a stored file that has gone, whose place a cursor may still name. */
  view?: unknown;
}

function listedOf(file: JsonNode): ListedFile {
  const created = file.get('created_at');
  return {
    id: file.get('id').asString() ?? '',
    createdAtMs: (created.asNumber() ?? Number.NaN) * 1_000 || Date.parse(created.asString() ?? '') || 0,
    purpose: file.get('purpose').asString(),
    view: file.value,
  };
}

/** Anthropic's first Files API paged by id, and the current one by a token. */
function nextQuery(api: AccountApi, page: JsonNode, lastId: string | undefined): Record<string, string> | undefined {
  const token = page.get('next_page').asString();
  if (token) return { page: token };
  if (page.get('has_more').value !== true || lastId === undefined) return undefined;
  return { [api === 'openai' ? 'after' : 'after_id']: lastId };
}

async function filesAt(services: Services, call: RouteCall, provider: string): Promise<ListedFile[]> {
  const own: ListedFile[] = [];
  const passed = onBehalfOf(call);
  let query: Record<string, string> | undefined = {};
  for (let pages = 0; query !== undefined && pages < MAX_PAGES; pages++) {
    const path = `files?${new URLSearchParams({ ...query, limit: String(PAGE_FILES) })}`;
    const answer = await askAccount(services, { provider, method: 'GET', path, ...passed });
    const page = JsonNode.tryParse(answer.toString()) ?? JsonNode.parse('{}');
    const files = page.get('data').asArray().map(listedOf);
    const ids = files.map(({ id }) => id);
    const owned = await services.objects.ownedAmong(call.caller.tenant, 'file', ids);
    for (const file of files) if (owned.has(file.id)) own.push(file);
    query = nextQuery(apiOf(call), page, ids.at(-1));
  }
  return own;
}

async function storedFiles(store: StoredFiles, tenant: string): Promise<ListedFile[]> {
  const files = await store.list(tenant);
  return files.map((file) => ({
    id: file.id,
    createdAtMs: +file.createdAt,
    purpose: file.purpose,
    view: file.isLive ? viewOf(file) : undefined,
  }));
}

/** Newest first. Two providers may be one account, so a file may be found twice. */
export async function gatherFiles(services: Services, store: StoredFiles, call: RouteCall): Promise<ListedFile[]> {
  const { tenant } = call.caller;
  const api = apiOf(call);
  const { providers } = services.current.config;
  const accounts = (await services.objects.providersWith(tenant, 'file')).filter(
    (name) => providers[name] !== undefined && accountApiOf(providers[name]) === api,
  );
  const lists = await Promise.all([
    api === 'openai' ? storedFiles(store, tenant) : [],
    ...accounts.map((provider) => filesAt(services, call, provider)),
  ]);
  const files = new Map(lists.flat().map((file) => [file.id, file]));
  return [...files.values()].sort((one, other) => other.createdAtMs - one.createdAtMs);
}
