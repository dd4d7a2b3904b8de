import { policyOf } from '../../config/schema/policy.ts';
import type { Services } from '../../pipeline/call.ts';
import { labelsOf } from '../../pipeline/callers/labels.ts';
import { Vault } from '../placeholders.ts';
import type { Screen } from '../screening.ts';
import { Guardrail } from './guardrail.ts';
import { redactFilenames } from './redaction/filenames.ts';
import { redactBody } from './redaction/json.ts';
import { Redactor } from './redaction/redactor.ts';
import { rulesOf } from './redaction/rules.ts';
import { inSlices } from './redaction/work.ts';

/** Redacts what is sent outside a model call, and has it judged. A swapped value gets the placeholder that calls give it. */
export function screening(services: Services): Screen {
  return async (sender, { json, form }) => {
    const { requestId, caller, headers, cancellation, dialect, model } = sender;
    const { redaction, guardrail } = policyOf(caller.tenantSettings);
    const rules = redaction ? rulesOf(redaction) : [];
    if (rules.length > 0) {
      const vault = new Vault((value) => services.digests.of('placeholder', `${caller.tenant}\n${value}`));
      json = await inSlices(redactBody(json, new Redactor(rules, vault), { dialect }), cancellation);
      form &&= await inSlices(redactFilenames(form, new Redactor(rules)));
    }
    if (guardrail) {
      const judged = {
        incoming: sender,
        routes: services.current.routes,
        labels: { ...labelsOf(services, requestId, caller, headers), model },
        request: { dialect, form, body: { bytes: Buffer.from(json) } },
      };
      await new Guardrail(services, judged, guardrail, rules, () => {}).checkInput();
    }
    return { json, form };
  };
}
