import type { Checked } from '../../config/checks.ts';
import { hintAmong, isRecord, type Problem, valueAt } from '../../config/problems.ts';

export function* tenantsNameGuardrails({ config, written }: Checked): Iterable<Problem> {
  const defined = valueAt(written, ['guardrails']);
  for (const [tenant, { guardrail }] of Object.entries(config.tenants)) {
    if (guardrail === undefined || valueAt(defined, [guardrail.name]) !== undefined) continue;
    const hint = hintAmong(guardrail.name, isRecord(defined) ? Object.keys(defined) : []);
    yield { path: ['tenants', tenant, 'guardrail', 'name'], cause: `unknown guardrail "${guardrail.name}"; ${hint}` };
  }
}
