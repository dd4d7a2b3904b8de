import { succeedsWithin } from '../../base/waiting.ts';
import type { Feature } from '../feature.ts';
import { tenantsNameGuardrails } from './checks.ts';
import { recording } from './history/record.ts';
import { restoring } from './history/stage.ts';
import { ResponseStore } from './history/store.ts';
import { SwappedValues } from './history/swapped.ts';
import { readingBack } from './read-back.ts';
import { ContentStore } from './retention/content.ts';
import { Eraser } from './retention/erase.ts';
import { startContentSweeps } from './retention/sweeper.ts';
import { POLICY_TABLES } from './retention/tables.ts';
import { UserMapping } from './retention/users.ts';
import { dataPolicyRoutes } from './routes.ts';
import { screening } from './screen.ts';
import { policyStages } from './stage.ts';

/** At a stop, writes that are still waiting get this long. */
const STOP_WAIT_MS = 5_000;

/** A tenant's data policy: redaction, guardrails, stored content and responses, and the erasure of users. */
export const policy: Feature = {
  checks: { errors: [tenantsNameGuardrails] },

  start({ services, roles, eraseUser }) {
    const sql = services.ledger.withMigrations(POLICY_TABLES);
    const contents = new ContentStore(services, sql);
    const responses = new ResponseStore(services, sql);
    const swapped = new SwappedValues(services, sql);
    const users = new UserMapping(services, sql);
    const eraser = new Eraser(services, sql, users, eraseUser);
    const sweeps = roles.has('projector') ? startContentSweeps(services, sql) : undefined;
    services.events.on('userDigested', (tenant, id, digest) => users.remember(tenant, id, digest));
    const { content, modelCall } = policyStages(services, contents);
    return {
      // Responses are stored and restored beneath redaction, as the provider saw them.
      stages: {
        content: [...content, swapped.stage, recording(services, responses), restoring(services, responses)],
        modelCall,
      },
      screen: screening(services),
      readBack: readingBack(services, responses, swapped),
      adminRoutes: dataPolicyRoutes(services, { contents, users, eraser }),
      async stop() {
        sweeps?.stop();
        await succeedsWithin(Promise.all([contents.written(), responses.written(), users.written()]), STOP_WAIT_MS);
      },
    };
  },
};
