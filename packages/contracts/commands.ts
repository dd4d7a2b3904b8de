import { z } from 'zod';
import { labelSchema, nameSchema } from '../base/text.ts';
import { probeFieldsOf, reportFieldsOf } from './breakers.ts';
import { callLabelsSchemaOf, endingSchemaOf, firstEnding, type MeteredUsage, meterSchemaOf } from './calls.ts';
import { PARTITION_CELL } from './cell-ids.ts';
import { idSchema, leaseMsSchema, proofSchema } from './fields.ts';
import {
  holdForJobSchema,
  jobActionSchema,
  jobIdSchema,
  MAX_DUE_JOBS,
  MAX_JOB_LINES,
  settleLinesFields,
} from './jobs.ts';
import { objectsQuerySchema } from './objects.ts';
import { recordedPricesSchema } from './prices.ts';
import {
  breakerSettingsSchema,
  keySettingsSchemaOf,
  organisationSettingsSchemaOf,
  ownerSchema,
  tenantSettingsSchemaOf,
  timeSchema,
  zoneSchema,
} from './settings.ts';
import { microsSchema, rateSchema, tokensSchema } from './usage.ts';
import { sinceVersion2 } from './versions.ts';

/** With its events, a command must fit in one Kafka record. */
export const MAX_COMMAND_BYTES = 256 * 1024;

/** The two proofs that are not the start of a secret's hash. */
export const INTAKE_PROOF = 'intake';
export const TOKEN_PROOF = 'token';

/** Every version of every command has these fields. */
const envelope = {
  v: z.int(),
  cell: z.string().regex(/^(?:organisation|partition|(?:tenant|provider):[\w.@-]{1,64})$/),
  /** For a hold's commands, the attempt's id. A repeat has the same id. */
  id: idSchema,
  sentAt: timeSchema,
  /** The process that waits for a reply. */
  replyTo: idSchema.optional(),
};

/** How much more output a rolling hold asks for, for each choice, and the least that is worth having. */
const sliceSchema = z.strictObject({ tokens: tokensSchema, minTokens: tokensSchema });
export type Slice = z.infer<typeof sliceSchema>;

/** The most that a call can use, at the highest rates that it can reach. */
const demandSchemaOf = (version: number) =>
  z.strictObject({
    inputTokens: tokensSchema,
    /** The most output for each choice. */
    outputTokens: tokensSchema,
    /** The lowest output limit worth sending. */
    minOutputTokens: tokensSchema,
    choices: z.int().min(1).max(128),
    /** Whether the caller set the output limit. If not, the cell picks one that fits. */
    callerSetOutput: z.boolean(),
    /** Whether `inputTokens` is a cheap bound that the sender can replace with a close count. */
    canRecount: z.boolean(),
    inputRate: rateSchema,
    outputRate: rateSchema,
    feeMicros: microsSchema.optional(),
    ...sinceVersion2(version, {
      /** Marks a stream, which ends with its gateway: the most that each choice produces in a second. */
      tokensPerSecond: tokensSchema.optional(),
      /** The stream may hold its output a slice at a time. */
      slice: sliceSchema.optional(),
      /** For a call with no output limit: what its tokens and its fee stand for, and what its whole hold is charged as. */
      ceiling: meterSchemaOf(version).optional(),
      /** For a job's hold of many lines: how many. The tokens and the fee are then their sums, and are held whole. */
      calls: z.int().min(1).max(MAX_JOB_LINES).optional(),
      /** The rates are those of a vendor's batch API. No decision reads this, but a replay at other prices does. */
      processing: z.literal('batch').optional(),
    }),
  });
export type Demand = z.infer<ReturnType<typeof demandSchemaOf>>;

/** What a call asks of its limits. */
const claimFieldsOf = (version: number) => ({
  labels: callLabelsSchemaOf(version),
  proof: proofSchema,
  demand: demandSchemaOf(version),
  /** Present when the request may make several model calls: its own caps, which apply in every mode. */
  caps: z.strictObject({ calls: z.int().min(0).optional(), micros: microsSchema.optional() }).optional(),
});

const reserveSchemaOf = (version: number) => {
  // A rejection names the first field that is wrong, so their order is fixed.
  const { caps, ...claim } = claimFieldsOf(version);
  return z.strictObject({
    ...envelope,
    type: z.literal('Reserve'),
    ...claim,
    leaseMs: leaseMsSchema,
    caps,
    ...sinceVersion2(version, {
      /** The call waits for room, so `rate_limited` is not its end and gets no ledger row. */
      mayWait: z.literal(true).optional(),
      job: holdForJobSchema.optional(),
      /** The id of a job's hold of many lines, out of which this call takes its room first. */
      draw: idSchema.optional(),
    }),
  });
};

/** Without a meter, the whole hold is charged as an estimate. */
const settleSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Settle'),
    ending: endingSchemaOf(version),
    meter: meterSchemaOf(version).optional(),
    /** The organisation's observed limit that would have refused. */
    wouldRefuse: labelSchema.optional(),
  });

const releaseSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Release'),
    ending: endingSchemaOf(version),
    limitId: labelSchema.optional(),
  });

const extendSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Extend'),
    leaseMs: leaseMsSchema,
    ...sinceVersion2(version, {
      /** A stream's usage so far, from which the charge of an expired hold is worked out. */
      meter: meterSchemaOf(version).optional(),
      /** A rolling hold asks to cover this much beyond that usage. So a repeat asks for nothing more. */
      slice: sliceSchema.optional(),
    }),
  });

/** A call with no hold. With a `proof`, the key is checked first; with a meter, the call is billed. */
const recordSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Record'),
    labels: callLabelsSchemaOf(version),
    proof: proofSchema.optional(),
    ending: endingSchemaOf(version),
    meter: meterSchemaOf(version).optional(),
  });

/** Null settings remove the tenant or the key. */
const changeSchemaOf = (version: number) =>
  z.discriminatedUnion('kind', [
    z.strictObject({
      kind: z.literal('tenant'),
      settings: tenantSettingsSchemaOf(version).nullable(),
      zone: zoneSchema.optional(),
    }),
    z.strictObject({ kind: z.literal('key'), name: nameSchema, settings: keySettingsSchemaOf(version).nullable() }),
    z.strictObject({ kind: z.literal('revoke'), name: nameSchema }),
    z.strictObject({
      kind: z.literal('organisation'),
      settings: organisationSettingsSchemaOf(version),
      zone: zoneSchema,
    }),
    z.strictObject({ kind: z.literal('breaker'), settings: breakerSettingsSchema }),
    z.strictObject({ kind: z.literal('zone'), zone: zoneSchema }),
    ...(version >= 2 ? [z.strictObject({ kind: z.literal('prices'), prices: recordedPricesSchema })] : []),
  ]);
export type Change = z.infer<ReturnType<typeof changeSchemaOf>>;

const configureSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Configure'),
    actor: labelSchema,
    source: ownerSchema,
    /** The revision of the configuration file that asked for this change. */
    revision: z.int().min(0).optional(),
    /** Change only if the tenant or key is at this directory version; 0 means that it must not exist. */
    ifVersion: z.int().min(0).optional(),
    change: changeSchemaOf(version),
  });

/** Corrects spend at the time `at`, up or down, without editing history. */
const adjustSchemaOf = (version: number) =>
  z.strictObject({
    ...envelope,
    type: z.literal('Adjust'),
    actor: labelSchema,
    reason: labelSchema,
    at: timeSchema,
    labels: callLabelsSchemaOf(version).partial({ key: true, requestId: true }),
    costMicros: z.int(),
  });

/** Something for the record that moves no money, such as a tool run or an erasure. */
const noteSchema = z.strictObject({
  ...envelope,
  type: z.literal('Note'),
  kind: labelSchema,
  details: z.record(labelSchema, z.union([labelSchema, z.number(), z.boolean()])),
});

const reportSchemaOf = (version: number) =>
  z.strictObject({ ...envelope, type: z.literal('Report'), ...reportFieldsOf(version) });

const probeSchemaOf = (version: number) =>
  z.strictObject({ ...envelope, type: z.literal('Probe'), ...probeFieldsOf(version) });

const tickSchema = z.strictObject({ ...envelope, type: z.literal('Tick') });

const JOB_QUERIES = [
  /** One job of a tenant. */
  z.strictObject({ kind: z.literal('job'), id: jobIdSchema }),
  /** The partition's jobs that wait for a claim, longest first. Without `kinds`, those of every kind. */
  z.strictObject({
    kind: z.literal('jobs'),
    max: z.int().min(1).max(MAX_DUE_JOBS),
    kinds: z.array(idSchema).max(100).optional(),
    /** Lists jobs whether or not they are due, in the order of their ids. */
    all: z.strictObject({ tenant: nameSchema.optional(), after: nameSchema.optional() }).optional(),
  }),
] as const;

/** Asks what a Reserve would be refused for just now, if anything. */
const roomQuerySchemaOf = (version: number) =>
  z.strictObject({
    kind: z.literal('room'),
    ...claimFieldsOf(version),
    job: holdForJobSchema.pick({ largestLine: true }).optional(),
    draw: idSchema.optional(),
  });

const querySchemaOf = (version: number) =>
  z.discriminatedUnion('kind', [
    /** The limits of one caller. */
    z.strictObject({ kind: z.literal('limits'), labels: callLabelsSchemaOf(version), proof: proofSchema }),
    /** A cell's budgets: every limit, with its `top` fullest subjects. */
    z.strictObject({ kind: z.literal('budgets'), top: z.int().min(1).max(100) }),
    z.strictObject({ kind: z.literal('breaker') }),
    /** The head of the partition. */
    z.strictObject({ kind: z.literal('head') }),
    ...(version >= 2 ? [roomQuerySchemaOf(version)] : []),
    ...(version >= 2 ? ([...JOB_QUERIES, objectsQuerySchema] as const) : []),
  ]);
export type Query = z.infer<ReturnType<typeof querySchemaOf>>;

const readSchemaOf = (version: number) =>
  z.strictObject({ ...envelope, type: z.literal('Read'), query: querySchemaOf(version) });

/** Has the partition decide every later command by newer rules. It changes nothing if they are in force already. */
const switchRulesSchema = z.strictObject({
  ...envelope,
  cell: z.literal<string>(PARTITION_CELL),
  type: z.literal('SwitchRules'),
  rules: z.int().min(1),
});

/**
 * Sets the partition's time back to `sentAt`, if the log's clock agrees. Without an `actor` it can only undo a leap, which
 * loses nothing.
 */
const setClockSchema = z.strictObject({
  ...envelope,
  cell: z.literal<string>(PARTITION_CELL),
  type: z.literal('SetClock'),
  actor: labelSchema.optional(),
});

const jobSchema = z.strictObject({ ...envelope, type: z.literal('Job'), job: jobIdSchema, action: jobActionSchema });

/** Charges lines of a job's hold, each at most once. A hold of one call ends with its first line. */
const settleLinesSchema = z.strictObject({ ...envelope, type: z.literal('SettleLines'), ...settleLinesFields });

/** The commands of version 1. Their labels and limits have the scopes of the given version. */
const firstCommandsOf = (version: number) => ({
  Reserve: reserveSchemaOf(version),
  Settle: settleSchemaOf(version),
  Release: releaseSchemaOf(version),
  Extend: extendSchemaOf(version),
  Record: recordSchemaOf(version),
  Configure: configureSchemaOf(version),
  Adjust: adjustSchemaOf(version),
  Note: noteSchema,
  Report: reportSchemaOf(version),
  Probe: probeSchemaOf(version),
  Tick: tickSchema,
  Read: readSchemaOf(version),
});

const VERSION_1 = firstCommandsOf(1);
const VERSION_2 = {
  ...firstCommandsOf(2),
  SwitchRules: switchRulesSchema,
  SetClock: setClockSchema,
  Job: jobSchema,
  SettleLines: settleLinesSchema,
};

/** A command in the newest version's form, which is the only one that senders and cells deal with. */
export type Command = z.infer<(typeof VERSION_2)[keyof typeof VERSION_2]>;

/** A command as `commands` and the event records hold it, in the form of its own version. */
export type StoredCommand = Command;

export interface CommandVersion {
  /** The schema of each type of command. None holds a default or a transform, since stored bytes are hashed. */
  schemas: Record<string, z.ZodObject>;
  /** Gives a command of this version in the newest form. */
  read(stored: StoredCommand): Command;
  /** Gives a command in this version's form, for a partition whose rules accept no newer one. */
  write(command: Command): StoredCommand;
}

const unchanged = (command: Command): Command => command;

function firstMeter({ usage, rates, estimated }: MeteredUsage): MeteredUsage {
  const { imageInputTokens: _tokens, ...firstUsage } = usage;
  const { imageInput: _rate, ...firstRates } = rates;
  return { usage: firstUsage, rates: firstRates, estimated };
}

/** Leaves out what only describes a call. Whatever would change a decision, its sender must not ask of older rules. */
function asVersion1(command: Command): Command {
  const older = { ...command };
  if ('labels' in older) older.labels = { ...older.labels, client: undefined };
  if (older.type === 'Read' && 'labels' in older.query) {
    older.query = { ...older.query, labels: { ...older.query.labels, client: undefined } };
  }
  if ('demand' in older) older.demand = { ...older.demand, ceiling: undefined };
  if ('ending' in older) older.ending = firstEnding(older.ending);
  if ('meter' in older) older.meter = older.meter && firstMeter(older.meter);
  return older;
}

/** Oldest first. A build halts at a version that it does not know, so any change to a schema needs a new version. */
export const COMMAND_VERSIONS: readonly CommandVersion[] = [
  { schemas: VERSION_1, read: unchanged, write: asVersion1 },
  { schemas: VERSION_2, read: unchanged, write: unchanged },
];

/** The newest version that this build knows. */
export const COMMAND_VERSION = COMMAND_VERSIONS.length;

/** Every switch has this version: a build that knows only version 1 halts at it, where it would reject a new type. */
export const SWITCH_COMMAND_VERSION = 2;

export type CommandType = Command['type'];
export type CommandOf<Type extends CommandType> = Extract<Command, { type: Type }>;

/** A command as its sender writes it; the cell client adds the envelope. */
export type Draft<Type extends CommandType> = { type: Type; id?: string } & Omit<
  CommandOf<Type>,
  keyof typeof envelope
>;

/** What an event record holds in place of a command that could not be read. */
export interface Malformed {
  type: 'Malformed';
  sha256: string;
}
