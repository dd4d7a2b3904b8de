// Reads the journal, which is the ledger's table of everything other than calls.
import type { z } from 'zod';
import { Parameters, type Queryable } from '../../database/sql.ts';
import type { JournalKind } from '../projection/journal.ts';
import { PAGE_OPTIONS, type Page, type Paging, queryPage } from './pages.ts';
import { filtersOn, reportQuerySchema } from './query.ts';
import { filterSql, type Selection, selectionSql } from './selection.ts';

/** The fields of each kind's body that can be filtered on. */
const BODY_FILTERS: Record<JournalKind, string[]> = {
  change: ['actor', 'kind', 'name'],
  note: ['kind', 'requestId'],
  adjustment: ['actor'],
  crossing: [],
};

/** `at` is when it was recorded. The other fields depend on the kind. */
export type JournalItem = { id: string; at: string; tenant: string | null } & Record<string, unknown>;

export function journalQuerySchema(kind: JournalKind): z.ZodType<Selection & Paging> {
  return reportQuerySchema({ options: PAGE_OPTIONS, filters: filtersOn(['tenant', ...BODY_FILTERS[kind]]) });
}

function journalFieldSql(name: string): string {
  if (name === 'tenant') return name;
  return name === 'requestId' ? "body -> 'details' ->> 'requestId'" : `body ->> '${name}'`;
}

export async function queryJournal(
  sql: Queryable,
  kind: JournalKind,
  query: Selection & Paging,
): Promise<Page<JournalItem>> {
  const parameters = new Parameters();
  const conditions = [
    `kind = ${parameters.add(kind)}`,
    ...selectionSql({ ...query, filters: [] }, parameters),
    ...query.filters.map((filter) => filterSql(journalFieldSql(filter.name), filter, parameters)),
  ];
  const source = { columns: 'id, at, tenant, body', table: 'ledger_journal', conditions, parameters };
  const { data, next } = await queryPage<JournalItem & { body: object }>(sql, source, query);
  return { data: data.map(({ body, ...columns }) => ({ ...columns, ...body })), next };
}
