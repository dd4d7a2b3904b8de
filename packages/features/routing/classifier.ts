import type { AdviserConfig } from '../../config/schema/cascades.ts';
import type { ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { mayReach } from '../../pipeline/resolve/eligible.ts';
import { askAdviser } from '../adviser.ts';

const HEADER = 'x-tollgate-classifier';

async function classified(services: Services, call: ModelCall, adviser: AdviserConfig): Promise<ModelCall> {
  const { targets, tally } = call;
  const advice = await askAdviser(services, call, adviser, { targets: targets.map(({ id }) => id) });
  const choice = advice?.get('target').value;
  const chosen = targets.find(({ id }) => id === choice);
  if (chosen === undefined) {
    tally.headers[HEADER] = choice === null ? 'no-choice' : mayReach(call, adviser) ? 'failed' : 'not-allowed';
    return call;
  }
  tally.headers[HEADER] = chosen.id;
  return { ...call, targets: [chosen, ...targets.filter((target) => target !== chosen)] };
}

/** Lets a webhook pick which of the call's targets goes first. It can reorder them, and never add one. */
export const classifier: Stage = (services, next) => (call) => {
  const adviser = call.alias.config.classifier;
  if (adviser === undefined || call.targets.length < 2) return next(call);
  return classified(services, call, adviser).then(next);
};
