import { OperatorError } from '../../packages/base/errors.ts';

export const ROLES = ['ingress', 'decider', 'projector', 'worker'] as const;
export type Role = (typeof ROLES)[number];

export function parseRoles(list: string, env: NodeJS.ProcessEnv): Set<Role> {
  const names = list.split(',').map((name) => name.trim());
  const unknown = names.find((name) => !ROLES.includes(name as Role));
  if (unknown !== undefined)
    throw new OperatorError(`There is no role "${unknown}". The roles are ${ROLES.join(', ')}.`);
  if (!env.TOLLGATE_KAFKA_BROKERS && !names.includes('decider')) {
    throw new OperatorError(
      'The embedded log has one process, so it needs the decider role. Set TOLLGATE_KAFKA_BROKERS to run roles apart.',
    );
  }
  if (!env.TOLLGATE_DATABASE_URL && names.includes('ingress') && !names.includes('projector')) {
    throw new OperatorError('An ingress without the projector role needs TOLLGATE_DATABASE_URL, to read the ledger.');
  }
  return new Set(names as Role[]);
}

/** A job's plan is in the database, so a worker that has only a ledger of its own leaves jobs to others. */
export function runsJobs(roles: ReadonlySet<Role>, env: NodeJS.ProcessEnv): boolean {
  return roles.has('ingress') || (roles.has('worker') && Boolean(env.TOLLGATE_DATABASE_URL));
}
