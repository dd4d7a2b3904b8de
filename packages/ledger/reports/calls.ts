import { CALL_STATUSES, type Call } from '../../contracts/calls.ts';
import { columnOf, Parameters, type Queryable } from '../../database/sql.ts';
import { NAMED_DIMENSIONS } from './dimensions.ts';
import { PAGE_OPTIONS, type Page, type Paging, queryPage, readPaging } from './pages.ts';
import { invalidParameter, type QueryParameters, QueryReader, type Selection, selectionSql } from './query.ts';

/** Each call's present row. */
export const IS_CALL = "kind IN ('call', 'correction') AND NOT superseded";

const TEXT_FIELDS = [
  ...NAMED_DIMENSIONS.filter((name) => name !== 'charge'),
  ...['id', 'requestId', 'providerRequestId', 'status', 'errorCode', 'limitId', 'step'],
];

export const CALL_FILTERS = [...TEXT_FIELDS, 'tag:'];

/** The SQL of each field, where it is not simply its column. */
const FIELDS: Record<keyof Call, string | null> = {
  id: null,
  requestId: null,
  at: null,
  tenant: null,
  key: null,
  user: null,
  session: null,
  run: null,
  tags: "coalesce(tags, '{}')",
  model: null,
  provider: null,
  providerModel: null,
  providerRequestId: null,
  status: null,
  errorCode: null,
  inputTokens: null,
  outputTokens: null,
  cacheReadTokens: null,
  cacheWriteTokens: null,
  reasoningTokens: null,
  rates: 'rates::json',
  costMicros: null,
  estimated: null,
  wouldRefuse: null,
  requestDigest: null,
  overrun: null,
  limitId: null,
  step: null,
  reportedModel: null,
  serviceTierAsked: null,
  serviceTier: null,
  latencyMs: null,
  savedMicros: 'coalesce(saved_micros, 0)',
  replayedTokens: 'coalesce(replayed_tokens, 0)',
};

const COLUMNS = Object.entries(FIELDS)
  .map(([name, sql]) => `${sql ?? columnOf(name)} AS "${name}"`)
  .join();

export interface CallsQuery extends Selection {
  paging: Paging;
  /** Found in any name, id or tag, in any case. */
  search: string | undefined;
}

export function readCallsQuery(parameters: QueryParameters): CallsQuery {
  const reader = new QueryReader(parameters, [...PAGE_OPTIONS, 'q'], CALL_FILTERS);
  const selection = reader.selection();
  const statuses = selection.filters.find((filter) => filter.name === 'status')?.values ?? [];
  if (!statuses.every((status) => CALL_STATUSES.some((known) => known === status))) {
    throw invalidParameter('status', `must be one of ${CALL_STATUSES.join(', ')}`);
  }
  return { ...selection, paging: readPaging(reader), search: reader.text('q') };
}

export function queryCalls(sql: Queryable, query: CallsQuery): Promise<Page<Call>> {
  const parameters = new Parameters();
  const conditions = [IS_CALL, ...selectionSql(query, parameters)];
  if (query.search !== undefined) {
    const text = `concat_ws(' ', ${TEXT_FIELDS.map(columnOf)}, tags::text) COLLATE "default"`;
    conditions.push(`strpos(lower(${text}), lower(${parameters.add(query.search)}::text)) > 0`);
  }
  return queryPage(sql, { columns: COLUMNS, table: 'ledger_entries', conditions, parameters }, query.paging);
}
