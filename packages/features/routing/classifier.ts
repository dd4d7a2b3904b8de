import type { AdviserConfig } from '../../config/schema/cascades.ts';
import type { Handler, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { type Outcome, withNotes } from '../../pipeline/outcome.ts';
import { mayReach } from '../../pipeline/resolve/eligible.ts';
import { shownId } from '../../pipeline/resolve/shown-id.ts';
import { askAdviser } from '../adviser.ts';

const HEADER = 'x-tollgate-classifier';

async function classify(services: Services, call: ModelCall, next: Handler, adviser: AdviserConfig): Promise<Outcome> {
  const { targets } = call;
  const advice = await askAdviser(services, call, adviser, { targets: targets.map(({ id }) => id) });
  const choice = advice?.get('target').value;
  const chosen = targets.find(({ id }) => id === choice);
  if (chosen === undefined) {
    const note = choice === null ? 'no-choice' : mayReach(call, adviser) ? 'failed' : 'not-allowed';
    return withNotes(await next(call), { [HEADER]: note });
  }
  const reordered = [chosen, ...targets.filter((target) => target !== chosen)];
  return withNotes(await next({ ...call, targets: reordered }), { [HEADER]: shownId(chosen.id) });
}

/** Lets a webhook pick which of the call's targets goes first. It can reorder them, and never add one. */
export function classifier(services: Services): Stage {
  return (call, next) => {
    const adviser = call.alias.config.classifier;
    if (adviser === undefined || call.targets.length < 2 || call.incoming.isPlanned) return next(call);
    return classify(services, call, next, adviser);
  };
}
