import type { FastifyInstance, FastifyReply } from 'fastify';
import type { PartitionHead } from '../../../packages/contracts/replies.ts';
import type { Queryable } from '../../../packages/database/sql.ts';
import { formatSpend } from '../../../packages/ledger/formats/spend.ts';
import type { Ledger } from '../../../packages/ledger/index.ts';
import { emptyProjection } from '../../../packages/ledger/projection/positions.ts';
import { queryCalls, readCallsQuery } from '../../../packages/ledger/reports/calls.ts';
import { type Freshness, readFresh } from '../../../packages/ledger/reports/freshness.ts';
import { queryJournal, readJournalQuery } from '../../../packages/ledger/reports/journal.ts';
import type { QueryParameters } from '../../../packages/ledger/reports/query.ts';
import { readSpendQuery } from '../../../packages/ledger/reports/spend.ts';
import { querySpend } from '../../../packages/ledger/reports/spend-sql.ts';
import { queryTargets, readTargetsQuery } from '../../../packages/ledger/reports/targets.ts';

export interface LedgerContext {
  ledger: Ledger;
  /** Every partition's head, by partition number. */
  heads(): Promise<PartitionHead[]>;
}

type Report = { Querystring: QueryParameters };

/** The reports under `/admin`. Whoever mounts them checks the admin's key and role. */
export function ledgerRoutes(app: FastifyInstance, context: LedgerContext): void {
  const { sql } = context.ledger;

  function fresh<Result>(
    reply: FastifyReply,
    read: (snapshot: Queryable, freshness: Freshness) => Promise<Result>,
  ): Promise<Result> {
    const heads = (): Promise<PartitionHead[]> => context.heads();
    return readFresh(sql, heads, (snapshot, freshness) => {
      reply.header('x-tollgate-complete-through', new Date(freshness.completeThroughMs).toISOString());
      reply.header('x-tollgate-ledger-lag', freshness.lag ?? 'unknown');
      return read(snapshot, freshness);
    });
  }

  app.get<Report>('/admin/calls', async (request, reply) => {
    const query = readCallsQuery(request.query);
    return fresh(reply, (snapshot) => queryCalls(snapshot, query));
  });

  app.get<Report>('/admin/spend', async (request, reply) => {
    const query = readSpendQuery(request.query);
    const report = await fresh(reply, (snapshot, { completeThroughMs }) =>
      querySpend(snapshot, query, completeThroughMs),
    );
    if (query.format === 'json') return report;
    const file = query.format === 'focus' ? 'tollgate-focus.csv' : 'tollgate-spend.csv';
    reply.type('text/csv; charset=utf-8').header('content-disposition', `attachment; filename="${file}"`);
    return formatSpend(report, query);
  });

  app.get<Report>('/admin/targets', async (request, reply) => {
    const selection = readTargetsQuery(request.query);
    return { data: await fresh(reply, (snapshot) => queryTargets(snapshot, selection)) };
  });

  for (const kind of ['change', 'note', 'adjustment', 'crossing'] as const) {
    app.get<Report>(`/admin/${kind}s`, async (request, reply) => {
      const query = readJournalQuery(kind, request.query);
      return fresh(reply, (snapshot) => queryJournal(snapshot, query));
    });
  }

  app.get('/admin/ledger', (_, reply) =>
    fresh(reply, async (_snapshot, { completeThroughMs, lag }) => ({
      completeThrough: new Date(completeThroughMs).toISOString(),
      lag: lag ?? null,
    })),
  );

  app.post('/admin/ledger/rebuild', async (_, reply) => {
    await emptyProjection(sql);
    reply.code(202);
    return { rebuilding: true };
  });
}
