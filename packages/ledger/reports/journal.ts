import { Parameters, type Queryable } from '../../database/sql.ts';
import type { JournalKind } from '../projection/journal.ts';
import { filterSql } from './dimensions.ts';
import { PAGE_OPTIONS, type Page, type Paging, queryPage, readPaging } from './pages.ts';
import { type QueryParameters, QueryReader, type Selection, selectionSql } from './query.ts';

/** The fields of each kind's body that can be filtered on. */
const BODY_FILTERS: Record<JournalKind, string[]> = {
  change: ['actor', 'kind', 'name'],
  note: ['kind', 'requestId'],
  adjustment: ['actor'],
  crossing: [],
};

export interface JournalQuery extends Selection {
  kind: JournalKind;
  paging: Paging;
}

/** `at` is when it was recorded. The other fields depend on the kind. */
export type JournalItem = { id: string; at: string; tenant: string | null } & Record<string, unknown>;

export function readJournalQuery(kind: JournalKind, parameters: QueryParameters): JournalQuery {
  const reader = new QueryReader(parameters, PAGE_OPTIONS, ['tenant', ...BODY_FILTERS[kind]]);
  return { ...reader.selection(), kind, paging: readPaging(reader) };
}

function fieldOf(name: string): string {
  if (name === 'tenant') return name;
  return name === 'requestId' ? "body -> 'details' ->> 'requestId'" : `body ->> '${name}'`;
}

export async function queryJournal(sql: Queryable, query: JournalQuery): Promise<Page<JournalItem>> {
  const parameters = new Parameters();
  const conditions = [
    `kind = ${parameters.add(query.kind)}`,
    ...selectionSql({ ...query, filters: [] }, parameters),
    ...query.filters.map((filter) => filterSql(fieldOf(filter.name), filter, parameters)),
  ];
  const source = { columns: 'id, at, tenant, body', table: 'ledger_journal', conditions, parameters };
  const { data, next } = await queryPage<JournalItem & { body: object }>(sql, source, query.paging);
  return { data: data.map(({ body, ...place }) => ({ ...place, ...body })), next };
}
