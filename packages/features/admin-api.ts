// What routes under /admin share, whether they belong to a feature or to services/admin.
import type { FastifyReply, onRequestAsyncHookHandler } from 'fastify';
import type { FastifyPluginAsyncZod } from 'fastify-type-provider-zod';
import { gatewayError } from '../base/errors.ts';
import { validatorOf } from '../base/route-schemas.ts';
import { cleanLabel } from '../base/text.ts';
import type { CellClient } from '../cell-client/client.ts';
import type { Directory } from '../cell-client/directory.ts';
import type { KeyEntry, TenantEntry } from '../contracts/directory.ts';
import type { Queryable } from '../database/sql.ts';
import type { Ledger } from '../ledger/index.ts';
import { type Freshness, readFresh } from '../ledger/reports/freshness.ts';
import { parseQuery } from '../ledger/reports/query.ts';

export interface Admin {
  name: string;
  role: 'reader' | 'admin';
}

declare module 'fastify' {
  interface FastifyRequest {
    /** Who is signed in. It is set on every route under /admin. */
    admin: Admin;
  }

  interface FastifyInstance {
    /**
     * A `preValidation` hook for routes under /admin that read tenants or keys. It waits until the directory has the
     * configuration file's entries, and the changes that other replicas have made.
     */
    syncDirectory(): Promise<void>;
  }
}

/** A fastify plugin that is mounted behind the admins' sign-in. Its zod schemas type its handlers. */
export type AdminRoutes = FastifyPluginAsyncZod;

/** Makes an `onRequest` hook that refuses readers. `action` ends the sentence "... and may not". */
export function refuseReaders(action: string): onRequestAsyncHookHandler {
  return async ({ admin }) => {
    if (admin.role === 'admin') return;
    throw gatewayError('forbidden', `The admin "${admin.name}" is a reader, and may not ${action}.`);
  };
}

/** A directory entry that has not been removed. */
export type Live<Entry extends TenantEntry | KeyEntry> = Entry & { settings: NonNullable<Entry['settings']> };

export function isLive<Entry extends TenantEntry | KeyEntry>(entry: Entry | undefined): entry is Live<Entry> {
  return Boolean(entry?.settings);
}

/** Throws `not_found` unless the tenant exists. */
export function requireTenant(directory: Directory, tenant: string): Live<TenantEntry> {
  const entry = directory.tenant(tenant);
  if (isLive(entry)) return entry;
  throw gatewayError('not_found', `There is no tenant "${cleanLabel(tenant)}".`);
}

/** The `validatorCompiler` of routes whose `querystring` comes from `reportQuerySchema`. */
export const reportValidator = validatorOf(parseQuery);

export interface ReportSources {
  ledger: Ledger;
  client: Pick<CellClient, 'closedHeads'>;
}

/** Reads one snapshot of the ledger, and says in the reply's headers how fresh that snapshot is. */
export function readReport<Result>(
  { ledger, client }: ReportSources,
  reply: FastifyReply,
  read: (snapshot: Queryable, freshness: Freshness) => Promise<Result>,
): Promise<Result> {
  return readFresh(
    ledger.sql,
    () => client.closedHeads(),
    (snapshot, freshness) => {
      reply.header('x-tollgate-complete-through', new Date(freshness.completeThroughMs).toISOString());
      reply.header('x-tollgate-ledger-lag', freshness.lag ?? 'unknown');
      return read(snapshot, freshness);
    },
  );
}
