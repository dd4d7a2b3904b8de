import { tenantCell } from '../../contracts/cell-ids.ts';
import type { Draft } from '../../contracts/commands.ts';
import { LogUnavailableError } from '../../log/log.ts';
import type { Answer, AnswerStream, ModelCall, Services } from '../../pipeline/call.ts';
import { errorOfRefusal } from '../../pipeline/refusals.ts';
import type { Entry } from './entries.ts';

/** The cell checks the key and the tenant, so a stale directory gets nobody an answer. */
async function record({ client, digests }: Services, call: ModelCall, { facts }: Entry): Promise<void> {
  const { labels, tally, incoming } = call;
  const { proof, tenantSettings } = incoming.caller;
  const cell = tenantCell(labels.tenant);
  const requestDigest = await digests.ofRequest(incoming.body);
  const draft: Draft<'Record'> = {
    type: 'Record',
    id: client.newId(),
    labels,
    ending: { status: 'cached', savedMicros: facts.costMicros, replayedTokens: facts.tokens, requestDigest },
  };
  try {
    const reply = await client.ask<'Record'>(cell, { ...draft, proof });
    tally.isRecorded = true;
    if (reply.outcome === 'refused') throw errorOfRefusal(reply.refusal);
  } catch (error) {
    const mayGoOn = tenantSettings.onLogDown === 'allow' && !client.isBacklogFull;
    if (!(error instanceof LogUnavailableError && mayGoOn)) throw error;
    if (tenantSettings.suspended) throw errorOfRefusal({ code: 'tenant_suspended' });
    tally.isRecorded = true;
    client.post<'Record'>(cell, draft);
  }
}

function replayed(body: Buffer): AnswerStream {
  return {
    failed: false,
    async *[Symbol.asyncIterator]() {
      yield body;
    },
  };
}

/** Answers from an entry, once the hit is on record. */
export async function serveHit(
  services: Services,
  call: ModelCall,
  entry: Entry,
  kind: 'hit' | 'semantic-hit',
): Promise<Answer> {
  await record(services, call, entry);
  const { id, facts, body, storedAt } = entry;
  Object.assign(call.tally.headers, facts.headers, {
    'x-tollgate-cache': kind,
    'x-tollgate-cache-entry': id,
    age: String(Math.max(0, Math.floor((Date.now() - storedAt) / 1_000))),
  });
  return facts.isStream ? { stream: replayed(body) } : { body };
}
