/** Chooses the account for something that names no model, such as a file or a conversation. */
import { gatewayError } from '../base/errors.ts';
import { cleanLabel } from '../base/text.ts';
import { type AccountApi, accountApiOf } from '../providers/accounts.ts';
import type { Incoming, Services } from './call.ts';
import { headerText, labelsOf } from './callers/labels.ts';
import { allowedTargets, type Origin, outOfBounds } from './resolve/eligible.ts';
import { type Alias, aliasesFor, type Target } from './resolve/routes.ts';

const PROVIDER_HEADER = 'x-tollgate-provider';

const VENDOR_NAMES: Record<AccountApi, string> = { openai: "OpenAI's", anthropic: "Anthropic's" };

/** An account, with an alias and a target that give the caller the right to use it. */
export interface ChosenAccount {
  provider: string;
  alias: Alias;
  target: Target;
}

/**
 * The first provider with these routes among the aliases that the key may use, or the one that `x-tollgate-provider`
 * names. Regions and routing rules apply. Throws `CallError`.
 */
export function chooseAccount(
  services: Services,
  { requestId, caller, headers }: Pick<Incoming, 'requestId' | 'caller' | 'headers'>,
  api: AccountApi,
): ChosenAccount {
  const { routes } = services.current;
  const labels = labelsOf(services, requestId, caller, headers);
  const origin: Origin = { incoming: { caller }, routes, labels, arrivedAt: services.clock() };
  const named = headerText(headers, PROVIDER_HEADER);
  const fits = ({ provider, providerName }: Target): boolean =>
    accountApiOf(provider) === api && providerName === (named ?? providerName);
  const aliases = aliasesFor(routes, caller);
  // The order is the file's and not a weighted one, so that a caller's files and conversations end up together.
  const choices = aliases.flatMap((alias) => {
    const allowed = allowedTargets(origin, alias);
    return alias.targets
      .filter((target) => fits(target) && allowed.includes(target))
      .map((target) => ({ provider: target.providerName, alias, target }));
  });
  // Few compatible servers keep anything.
  const chosen = choices.find(({ target }) => target.provider.api !== 'openai-compatible') ?? choices[0];
  if (chosen !== undefined) return chosen;
  const which = named === undefined ? 'a provider' : `a provider "${cleanLabel(named)}"`;
  const wanted = `${which} with ${VENDOR_NAMES[api]} routes`;
  if (aliases.some(({ targets }) => targets.some(fits))) throw outOfBounds(origin, `No target at ${wanted} is`);
  throw gatewayError('invalid_request', `No model that this key may use has ${wanted}.`);
}
