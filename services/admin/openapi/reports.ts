import { z } from 'zod';
import { CALL_FILTERS } from '../../../packages/ledger/reports/calls.ts';
import { NAMED_DIMENSIONS } from '../../../packages/ledger/reports/dimensions.ts';
import { PAGE_OPTIONS } from '../../../packages/ledger/reports/pages.ts';
import { SPEND_FIELDS } from '../../../packages/ledger/reports/spend.ts';
import type { TargetRow } from '../../../packages/ledger/reports/targets.ts';
import { adjustment } from './management.ts';
import type { Operation, Operations } from './operation.ts';
import { budgetRow, callRow, each, label, list, page, time } from './rows.ts';

/** OpenAPI has no way to name the `tag:NAME` filters. */
function selection(...names: string[]): z.ZodObject {
  const all = ['from', 'to', 'tz', 'day', 'month', ...names.filter((name) => name !== 'tag:')];
  return z.object(each(all, z.string().optional()));
}

function journal(summary: string, filters: string[], fields: z.ZodRawShape): Operation {
  const answer = page(z.object({ id: z.string(), at: time, tenant: label, ...fields }));
  return { summary, query: selection(...PAGE_OPTIONS, 'tenant', ...filters), answer };
}

const targetRow = z.object({
  ...each(['model', 'provider', 'providerModel'], z.string()),
  ...each(['calls', 'errors', 'inputTokens', 'outputTokens', 'costMicros'], z.number()),
  ...each(['latencyP50Ms', 'latencyP95Ms', 'latencyP99Ms'], z.number().nullable()),
}) satisfies z.ZodType<TargetRow>;

export const REPORT_OPERATIONS: Operations = {
  'GET /admin/calls': {
    summary: 'List attempts, refusals and cache hits',
    query: selection(...PAGE_OPTIONS, 'q', ...CALL_FILTERS),
    answer: page(callRow),
  },
  'GET /admin/spend': {
    summary: 'Add up spend by any dimensions',
    query: selection('by', 'asOf', 'format', ...NAMED_DIMENSIONS),
    answer: list(z.looseObject(each(SPEND_FIELDS, z.number()))).extend({
      completeThrough: time,
      savings: z.record(z.string(), z.number()),
    }),
    otherType: 'text/csv',
  },
  'GET /admin/targets': {
    summary: 'Compare targets by errors, cost and latency',
    query: selection(...CALL_FILTERS),
    answer: list(targetRow),
  },
  'GET /admin/changes': journal('List changes, with who, before and after', ['actor', 'kind', 'name'], {
    ...each(['actor', 'kind', 'name'], z.string()),
    owner: label,
    ...each(['before', 'after'], z.looseObject({}).nullable()),
  }),
  'GET /admin/notes': journal('List events that moved no money', ['kind', 'requestId'], {
    kind: z.string(),
    details: z.looseObject({}),
  }),
  'GET /admin/adjustments': journal('List corrections of spend', ['actor'], adjustment.shape),
  'GET /admin/crossings': journal('List budgets that reached a warning or ran out', [], {
    counter: z.string(),
    budget: budgetRow,
  }),
  'GET /admin/audit/checkpoint': {
    summary: "Give every partition's head, for an auditor to keep",
    answer: z.looseObject({
      ...each(['logId', 'hash'], z.string()),
      heads: z.array(z.object({ partition: z.number(), seq: z.number(), hash: z.string() })),
    }),
  },
  'GET /admin/audit/events': { summary: 'Export the event log, one record a line', otherType: 'application/x-ndjson' },
  'GET /admin/ledger': {
    summary: 'Say how far the ledger has read the log',
    answer: z.object({ completeThrough: time, lag: z.number().nullable() }),
  },
  'POST /admin/ledger/rebuild': {
    summary: 'Empty the ledger, and fill it again from the log',
    answer: z.object({ rebuilding: z.literal(true) }),
    statuses: [202],
  },
};
