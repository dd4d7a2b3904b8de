/** Checks the models that a session's events name. */
import { type CallError, gatewayError } from '../../base/errors.ts';
import type { JsonNode } from '../../base/json/node.ts';
import { cleanLabel } from '../../base/text.ts';
import type { ModelCall } from '../../pipeline/call.ts';
import { type Alias, aliasesFor, checkAllowed, findAlias, type Target } from '../../pipeline/resolve/routes.ts';
import { shownId } from '../../pipeline/resolve/shown-id.ts';

export interface TranscriptionModel {
  /** As the caller wrote it. */
  name: string;
  alias: Alias;
  target: Target;
}

/** A client may repeat the name that it connected with, or the one that the vendor showed it. Throws `CallError`. */
export function checkModel(model: JsonNode, call: ModelCall, target: Target, session: JsonNode): void {
  const name = model.asString();
  const own = [call.request.model, call.alias.name, target.target.model, session.get('model').value];
  if (name === undefined || own.includes(name)) return;
  const { routes, incoming } = call;
  const alias = findAlias(routes, incoming.caller, name);
  if (alias.name === call.alias.name) return;
  checkAllowed(routes, incoming.caller, alias);
  const message = `This session is with "${call.alias.name}". Open another for "${alias.name}".`;
  throw gatewayError('invalid_request', message, { param: model.path });
}

function checkChargeable({ incoming, meter }: ModelCall, { id, prices, profile }: Target, param: string): void {
  const refusal = (code: 'invalid_request' | 'unpriced_feature', why: string): CallError =>
    gatewayError(code, `${shownId(id)} cannot transcribe this session: ${why}.`, { param });
  if (profile.tasks?.includes('transcription') === false)
    throw refusal('invalid_request', `it is for ${profile.tasks[0]}`);
  const measure = prices.measureOf('transcription');
  if (measure === undefined)
    throw refusal('unpriced_feature', `its price has no rate for that: add ${prices.keysToAdd('transcription')}`);
  if (measure.unit?.rate && !meter.chargesLines) throw refusal('invalid_request', 'its price needs `tollgate upgrade`');
  const [gap] = measure.byTokens ? prices.lacks({ audioInput: true }) : [];
  if (gap !== undefined && incoming.caller.tenantSettings.refusesUnpriced)
    throw refusal('unpriced_feature', `the tenant has onUnpriced: refuse, so add price.${gap.priceKey}`);
}

/**
 * The session's own vendor transcribes, so the name must be an alias with a target at that provider, or the model of
 * such a target. Throws `CallError`.
 */
export function transcriptionModelOf(call: ModelCall, at: Target, name: string, param: string): TranscriptionModel {
  const { routes, incoming } = call;
  const isHere = ({ providerName }: Target): boolean => providerName === at.providerName;
  const isNamed = (each: Target): boolean => isHere(each) && each.target.model === name;
  const alias =
    routes.aliases.get(name) ??
    aliasesFor(routes, incoming.caller).find(({ targets }) => targets.some(isNamed)) ??
    findAlias(routes, incoming.caller, name);
  checkAllowed(routes, incoming.caller, alias);
  const isCurrent = ({ target }: Target): boolean =>
    target.weight !== 0 && call.arrivedAt < (target.retiresAt ?? Infinity);
  const here = alias.targets.filter(isHere).sort((one, other) => Number(isCurrent(other)) - Number(isCurrent(one)));
  const target = here.find(isNamed) ?? here[0];
  if (target === undefined) {
    const message = `"${cleanLabel(name)}" has no target at "${at.providerName}", which serves this session and so must transcribe it.`;
    throw gatewayError('invalid_request', message, { param });
  }
  checkChargeable(call, target, param);
  return { name, alias, target };
}
