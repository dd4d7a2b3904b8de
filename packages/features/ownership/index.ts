import { OBJECTS_NOTE } from '../../contracts/objects.ts';
import type { Incoming, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { claimsOn } from '../../pipeline/objects/check.ts';
import { ANSWER_READERS, type AnswerReader, combined, conversationReader } from '../../pipeline/objects/made.ts';
import { type NamedObject, namedObjectsOf } from '../../pipeline/objects/named.ts';
import { notesOf } from '../../pipeline/objects/notes.ts';
import { ownersOf } from '../../pipeline/objects/owners.ts';
import { placesFor } from '../../pipeline/objects/targets.ts';
import type { Stages } from '../../pipeline/pipeline.ts';
import { logUnavailable } from '../../pipeline/refusals.ts';
import type { Feature } from '../feature.ts';
import { continuity, conversationOf, sizingConversations } from './continuity.ts';
import { canChangeAccount, ENCRYPTED_READER, notingReaders } from './encrypted.ts';
import { Recorder } from './recorder.ts';

/** A request's tools can have only a few containers. */
const MAX_NOTED_CONTAINERS = 100;

const NO_NAMES: ReadonlySet<string> = new Set();

function readerFor(call: ModelCall): AnswerReader | undefined {
  const { request } = call;
  const conversation = conversationOf(request);
  const readers = [
    conversation === undefined ? undefined : conversationReader(conversation),
    ANSWER_READERS[request.dialect]?.(request.body.latin1View),
    canChangeAccount(call) ? ENCRYPTED_READER : undefined,
  ];
  return combined(readers.filter((reader) => reader !== undefined));
}

/**
 * The answer to a background request or a batch's line is read later, perhaps by another process. So the use of a foreign
 * container goes on record now, and no echo of it can make it the tenant's.
 */
async function noteForeignContainers({ objects }: Services, call: ModelCall, foreign: NamedObject[]): Promise<void> {
  const { tenant } = call.labels;
  const provider = call.targets[0]?.providerName ?? '';
  const used = foreign
    .filter(({ kind, use }) => kind === 'container' && use === 'required')
    .map(({ kind, id, name }) => ({ kind, id, name, tenant, provider, isMade: false }))
    .filter((claim) => !objects.owners.has(claim))
    .slice(0, MAX_NOTED_CONTAINERS);
  for (const details of notesOf(provider, used))
    if (!(await call.meter.note(OBJECTS_NOTE, details))) throw logUnavailable();
  for (const claim of used) objects.owners.remember(claim.name, [claim]);
}

function ownershipStages(services: Services): Stages {
  const { owners } = services.objects;
  const foreignNamesOf = new WeakMap<Incoming, Set<string>>();

  const check: Stage = (call, next) => {
    const named = namedObjectsOf(call.request);
    if (named.length === 0) return next(call);
    const { tenant } = call.labels;
    return claimsOn(services, tenant, named).then(async (claims) => {
      const checked = {
        ...call,
        targets: placesFor({ config: call.routes.config, tenant, claims }, call.targets, named),
      };
      const foreign = named.filter((object) => object.kind !== 'conversation' && ownersOf(claims, object).length === 0);
      foreignNamesOf.set(call.incoming, new Set(foreign.map(({ name }) => name)));
      await noteForeignContainers(services, checked, foreign);
      return next(checked);
    });
  };

  const record: Stage = (call, next) => {
    const reader = readerFor(call);
    if (reader === undefined) return next(call);
    return next(call).then(async (outcome) => {
      const { answer, servedBy } = outcome;
      if ('error' in answer || servedBy === undefined) return outcome;
      const recording = { call, servedBy, reader, foreignNames: foreignNamesOf.get(call.incoming) ?? NO_NAMES };
      return { ...outcome, answer: await new Recorder(owners, services.logger, recording).pass(answer) };
    });
  };

  // The checks come after a pin has chosen its target and after a stored copy has taken a response's place. They come
  // before any cache, and apply to token counts too.
  return {
    content: [continuity(services), check],
    modelCall: [notingReaders(owners), sizingConversations(services), record],
  };
}

/** What a vendor made for one tenant, such as a container or a stored item, no other tenant can name. */
export const ownership: Feature = {
  start: ({ services }) => ({ stages: ownershipStages(services) }),
};
