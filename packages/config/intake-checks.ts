import { TOPICS } from '../log/installation.ts';
import type { Checked } from './checks.ts';
import { hintAmong, isRecord, type Problem, valueAt } from './problems.ts';

/** The file must name both, so that a typing mistake cannot leave an intake waiting for a key. */
function* unknownKey(written: unknown, tenant: string, key: string, index: number): Iterable<Problem> {
  const levels = [
    ['tenant', tenant, valueAt(written, ['tenants'])],
    ['key', key, valueAt(written, ['tenants', tenant, 'keys'])],
  ] as const;
  const missing = levels.find(([, name, entries]) => valueAt(entries, [name]) === undefined);
  if (missing === undefined) return;
  const [field, name, entries] = missing;
  const hint = hintAmong(name, isRecord(entries) ? Object.keys(entries) : []);
  yield { path: ['intakes', index, field], cause: `unknown ${field} "${name}"; ${hint}` };
}

export function* intakesAreBound({ config, written, env }: Checked): Iterable<Problem> {
  const own = ['installation', ...TOPICS].map((topic) => `${env.TOLLGATE_TOPIC_PREFIX || 'tollgate'}.${topic}`);
  for (const [index, intake] of config.intakes.entries()) {
    yield* unknownKey(written, intake.tenant, intake.key, index);
    for (const field of ['topic', 'results'] as const) {
      if (own.includes(intake[field]))
        yield { path: ['intakes', index, field], cause: "is one of the gateway's own topics" };
    }
  }
}
