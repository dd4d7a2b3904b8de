import Fastify from 'fastify';
import { CallError } from '../../packages/base/errors.ts';
import { useZodSchemas } from '../../packages/base/route-schemas.ts';
import { openLedger } from '../../packages/ledger/index.ts';
import { openEmbeddedLog } from '../../packages/log/embedded/index.ts';
import { ledgerRoutes } from '../../services/admin/routes/ledger.ts';
import { startProjector } from '../../services/projector/index.ts';
import { tempFolder } from '../support/processes.ts';
import { freshDatabase } from '../support/services.ts';
import { History } from './history.ts';
import { copyPreparedLedger } from './prepared.ts';

export function recordingLogger() {
  const errors: string[] = [];
  const ignore = () => {};
  const error = (fields: object, message: string) => void errors.push(`${message} ${JSON.stringify(fields)}`);
  return { errors, debug: ignore, info: ignore, warn: ignore, error };
}

/** A real log, projector, ledger and report routes, fed with written histories instead of calls. */
export async function openBooks(database: string, url?: string) {
  const dataDir = tempFolder();
  const logger = recordingLogger();
  const log = await openEmbeddedLog({ dataDir, logger });
  if (database === 'PGlite') await copyPreparedLedger(dataDir);
  const databaseUrl = database === 'PGlite' ? undefined : (url ?? (await freshDatabase()));
  const ledger = await openLedger({ databaseUrl, dataDir, logId: log.installation.logId, logger });
  const histories = Array.from({ length: log.installation.partitions }, (_, partition) => new History(partition));
  const appended = histories.map(() => 0);
  const app = Fastify();

  const books = {
    dataDir,
    log,
    logger,
    ledger,
    histories,
    projector: await startProjector({ log, ledger, logger }),
    now: Date.parse('2031-01-01'),
    heads: async () =>
      histories.map(({ head }) => ({ ...head, now: books.now, openSince: null as number | null, holds: 0 })),
    append: (partition: number, lines: string[]) =>
      log.append(
        'events',
        partition,
        lines.map((value) => ({ key: 'cell', value })),
      ),
    /** Appends what the histories gained since the last time. */
    async publish() {
      for (const { partition, lines } of histories) {
        if (lines.length > appended[partition]) await books.append(partition, lines.slice(appended[partition]));
        appended[partition] = lines.length;
      }
    },
    get: (path: string, query: Record<string, string | string[]> = {}) => app.inject({ url: path, query }),
    async json(path: string, query: Record<string, string | string[]> = {}) {
      const response = await books.get(path, query);
      if (response.statusCode !== 200) throw new Error(`${response.statusCode}: ${response.body}`);
      return response.json();
    },
    rebuild: () => app.inject({ method: 'POST', url: '/admin/ledger/rebuild' }),
    async close() {
      await books.projector.stop();
      await ledger.close();
      await log.close();
    },
  };

  app.setErrorHandler((error: Error, _, reply) => {
    const { status, code } = error instanceof CallError ? error : { status: 500, code: 'internal_error' };
    reply.code(status).send({ error: { code, message: error.message } });
  });
  useZodSchemas(app);
  app.register(ledgerRoutes({ ledger, client: { closedHeads: () => books.heads() } }));
  return books;
}

export type Books = Awaited<ReturnType<typeof openBooks>>;
