import type { Incoming, ModelCall, Services, Stage } from '../../pipeline/call.ts';
import { ownersAmong } from '../../pipeline/objects/owners.ts';
import type { Stages } from '../../pipeline/pipeline.ts';
import type { Feature } from '../feature.ts';
import { ConversationSizes, conversationOf } from './conversations.ts';
import { canChangeAccount, notingReaders } from './encrypted.ts';
import { ANSWER_READERS, type AnswerReader, combined, conversationReader, ENCRYPTED_READER } from './made.ts';
import { namedObjectsOf } from './named.ts';
import { Recorder } from './recorder.ts';
import { targetsFor } from './targets.ts';

/** No answer makes an object of any other kind, so those are foreign without a look at the ledger. */
const MADE_KINDS = new Set(['item', 'container', 'file', 'audio', 'message', 'conversation']);

const NO_NAMES: ReadonlySet<string> = new Set();

function readerFor(call: ModelCall): AnswerReader | undefined {
  const { request } = call;
  const conversation = conversationOf(request);
  const readers = [
    ANSWER_READERS[request.dialect]?.(request.body.latin1View),
    canChangeAccount(call) ? ENCRYPTED_READER : undefined,
    conversation === undefined ? undefined : conversationReader(conversation),
  ];
  return combined(readers.filter((reader) => reader !== undefined));
}

function ownershipStages(services: Services): Stages {
  const owners = services.objects.owners;
  const foreignNamesOf = new WeakMap<Incoming, Set<string>>();

  const check: Stage = (call, next) => {
    const objects = namedObjectsOf(call.request);
    if (objects.length === 0) return next(call);
    const ownable = objects.filter(({ kind }) => MADE_KINDS.has(kind));
    return owners.find(call.labels.tenant, ownable).then((claims) => {
      const targets = targetsFor(call, objects, claims);
      const foreign = objects.filter(
        ({ kind, name }) => kind !== 'conversation' && ownersAmong(claims.get(name)).length === 0,
      );
      foreignNamesOf.set(call.incoming, new Set(foreign.map(({ name }) => name)));
      return next({ ...call, targets });
    });
  };

  const record: Stage = (call, next) => {
    const reader = readerFor(call);
    if (reader === undefined) return next(call);
    return next(call).then(async (outcome) => {
      const { answer, servedBy } = outcome;
      if ('error' in answer || servedBy === undefined) return outcome;
      const foreignNames = foreignNamesOf.get(call.incoming) ?? NO_NAMES;
      const recording = { call, provider: servedBy.target.providerName, reader, foreignNames };
      return { ...outcome, answer: await new Recorder(owners, services.logger, recording).pass(answer) };
    });
  };

  // The check comes after a pin has chosen its target and before any cache, and applies to token counts too.
  return { content: [check], modelCall: [notingReaders(owners), new ConversationSizes(services).stage, record] };
}

/** What a vendor made for one tenant, such as a container or a stored item, no other tenant can name. */
export const ownership: Feature = {
  start: ({ services }) => ({ stages: ownershipStages(services) }),
};
