// The gateway cannot foresee every refusal. State may be older than its records, and Claude binds thinking to the exact
// conversation before it, which redaction, gateway tools or a failover to another format can change.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { edited } from '../../dialects/conversation.ts';
import { type OpaqueState, opaqueStatesOf } from '../../dialects/opaque-state.ts';
import type { Handler, ModelCall, Stage } from '../../pipeline/call.ts';
import type { Outcome } from '../../pipeline/outcome.ts';
import { following, withAdjustment } from '../outcomes.ts';

const ADJUSTMENT = 'reasoning.history';
const MAX_REMEMBERED_STATES = 100_000;
const MAX_REMEMBERED_OF_A_REQUEST = 1_000;
const MAX_REMEMBERED_SCOPES = 10_000;
const REMEMBER_MS = 24 * 3_600_000;

/** In the words of OpenAI, of Anthropic and of Google. */
const REFUSALS = [
  /invalid_encrypted_content|encrypted content/i,
  /invalid `?(?:signature|data)`? in `?(?:redacted_)?thinking|bound to a different conversation|thinking`? blocks in the latest assistant message cannot be modified/i,
  /(?:corrupted|invalid) thought.signature|thought.signature is not valid/i,
];

function hasRefusedState({ answer, servedBy }: Outcome): boolean {
  if (!('error' in answer) || answer.error.status !== 400 || servedBy === undefined) return false;
  const words = `${answer.error.code} ${answer.error.message}`;
  return REFUSALS.some((refusal) => refusal.test(words));
}

/** A caller that sets this is checking that it keeps its history unchanged. */
function wantsRefusal({ request }: ModelCall): boolean {
  const binding = request.body.latin1View.get('thinking').get('block_binding');
  return binding.get('prefix_mismatch_behavior').value === 'error';
}

function scopeOf({ labels, alias }: ModelCall): string {
  return `${labels.tenant}\n${alias.name}`;
}

function keyOf(scope: string, { node }: OpaqueState): string {
  return hash('sha256', `${scope}\n${node.asString() ?? node.raw()}`, 'base64');
}

/** What providers have refused, so that the conversation's later turns neither fail first nor lose their new reasoning. */
class RefusedStates {
  readonly #keys = new LRUCache<string, true>({ max: MAX_REMEMBERED_STATES });
  /** The requests of any other tenant and alias need no search. */
  readonly #scopes = new LRUCache<string, true>({ max: MAX_REMEMBERED_SCOPES, ttl: REMEMBER_MS });

  add(call: ModelCall, states: OpaqueState[]): void {
    const scope = scopeOf(call);
    this.#scopes.set(scope, true);
    for (const state of states.slice(0, MAX_REMEMBERED_OF_A_REQUEST)) this.#keys.set(keyOf(scope, state), true);
  }

  foundIn(call: ModelCall): OpaqueState[] {
    if (this.#scopes.size === 0) return [];
    const scope = scopeOf(call);
    if (!this.#scopes.has(scope) || wantsRefusal(call)) return [];
    return opaqueStatesOf(call.request).filter((state) => this.#keys.get(keyOf(scope, state)));
  }
}

async function sendWithout(states: OpaqueState[], call: ModelCall, next: Handler): Promise<Outcome> {
  const request = edited(call.request, (splice) => {
    for (const { node, blank } of states) splice.replace(node, blank);
  });
  return withAdjustment(await next({ ...call, request }), ADJUSTMENT);
}

/** Tries a call once more without its opaque state, from the target that refused it on. */
export function retryingUnsigned(): Stage {
  const refused = new RefusedStates();

  async function retry(call: ModelCall, next: Handler, first: Outcome, leftOut: number): Promise<Outcome> {
    const states = opaqueStatesOf(call.request);
    if (states.length === leftOut || wantsRefusal(call)) return first;
    const refuser = call.targets.findIndex(({ id }) => id === first.servedBy?.target.id);
    const second = await sendWithout(states, { ...call, targets: call.targets.slice(Math.max(refuser, 0)) }, next);
    if (!('error' in second.answer)) refused.add(call, states);
    return following(first, second);
  }

  return (call, next) => {
    const known = refused.foundIn(call);
    const sending = known.length === 0 ? next(call) : sendWithout(known, call, next);
    return sending.then((first) => (hasRefusedState(first) ? retry(call, next, first, known.length) : first));
  };
}
