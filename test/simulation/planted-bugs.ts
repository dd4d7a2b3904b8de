import type { Edit } from './builds.ts';

interface PlantedBug {
  patch: Edit[];
  /** Matches the failure that the simulation must report. */
  symptom: RegExp;
  /** Where the test begins its search for a rare bug. If this seed no longer shows it, the test only takes longer. */
  firstSeed?: number;
  /** The slow tests leave it out to save time. The quick ones still check that it fits. */
  isOnRequest?: true;
}

export const FORKED_CHAIN = /an owner stored|conflicts with|does not follow/;

/** Bugs that the simulation must catch, which shows that its checks can fail. */
export const PLANTED_BUGS: Record<string, PlantedBug> = {
  'snapshot-ahead-of-events': {
    patch: [
      { file: 'services/decider/owner.ts', find: 'save(lines, await this.#writer.flush(),', replace: 'save(lines, 0,' },
    ],
    symptom: /has no record|is missing before|ends at \d+ of/,
  },
  'settlement-applied-twice': {
    patch: [{ file: 'packages/cells/holds/books.ts', find: 'cell.expired.delete(call.id);', replace: '' }],
    symptom: /is reversed, and has no row|was refused by|past its limit/,
  },
  'budget-overlooks-holds': {
    patch: [
      {
        file: 'packages/cells/budgets/machine.ts',
        find: 'counter.spent + counter.held + amount',
        replace: 'counter.spent + amount',
      },
    ],
    symptom: /a cap holds/,
  },
  'slice-overlooks-the-ended-window': {
    patch: [
      {
        file: 'packages/cells/budgets/past-windows.ts',
        find: 'counter.holds > 0 && oldestAt < counter.endsAt',
        replace: 'false',
      },
    ],
    symptom: /grew \S+ past its limit/,
    firstSeed: 40,
  },
  'stream-outlives-its-hold': {
    patch: [
      {
        file: 'packages/pipeline/meter/stream-guard.ts',
        find: 'const STOP_MARGIN_MS = 200;',
        replace: 'const STOP_MARGIN_MS = -200;',
      },
    ],
    symptom: /ran past its hold|was charged less than it cost/,
  },
  'expiry-forgets-usage': {
    patch: [
      { file: 'packages/cells/holds/charges.ts', find: 'usedOutputOf(hold) + leaseTokens', replace: 'leaseTokens' },
    ],
    symptom: /was charged less than it cost/,
    firstSeed: 15,
  },
  'answer-before-settlement': {
    patch: [
      {
        file: 'packages/pipeline/meter/meter.ts',
        find: 'return isDurable || this.#allowsLogDown;\n  }\n\n  /** Ends the hold',
        replace: 'return true;\n  }\n\n  /** Ends the hold',
      },
    ],
    symptom: /answered before its settlement was durable/,
  },
  'leap-forgets-its-windows': {
    patch: [
      {
        file: 'packages/cells/budgets/past-windows.ts',
        find: 'if (endsAt <= from) return false;',
        replace: 'return false;',
      },
    ],
    symptom: /past its limit|was refused by/,
    firstSeed: 20,
  },
  'time-waits-for-the-log': {
    patch: [{ file: 'packages/cells/time/read.ts', find: 'correctsTime && isLogBehind', replace: 'false' }],
    symptom: /time goes on/,
  },
  'time-waits-for-the-sender': {
    patch: [{ file: 'packages/base/clock.ts', find: 'const RUN_ON_RATE = 0.95;', replace: 'const RUN_ON_RATE = 0;' }],
    symptom: /time goes on/,
  },
  'line-charged-twice': {
    patch: [{ file: 'packages/cells/jobs/lines.ts', find: ' || hasLine(hold.settled ?? {}, line)', replace: '' }],
    symptom: /each line is charged once|grew in/,
    firstSeed: 3,
  },
  'snapshot-forgets-lines': {
    patch: [
      {
        file: 'packages/cells/snapshot.ts',
        find: '({ ...(value as object) })',
        replace: '({ ...(value as object), settled: undefined })',
      },
    ],
    symptom: FORKED_CHAIN,
    firstSeed: 24,
    isOnRequest: true,
  },
  'lease-ends-a-jobs-hold': {
    patch: [{ file: 'packages/cells/holds/books.ts', find: 'hold.expiresAt = NEVER;', replace: '' }],
    symptom: /expired in its job/,
    firstSeed: 3,
  },
  'move-overlooks-the-version': {
    patch: [{ file: 'packages/cells/jobs/decide.ts', find: 'action.version !== job.version || ', replace: '' }],
    symptom: /each line is charged once/,
    firstSeed: 60,
    isOnRequest: true,
  },
  'organisation-is-not-told': {
    patch: [{ file: 'packages/cells/holds/books.ts', find: '{ ...job, isShared: true }', replace: 'job' }],
    symptom: /every hold ends|organisation holds/,
    firstSeed: 15,
  },
  'draw-overlooks-the-window': {
    patch: [
      {
        file: 'packages/cells/jobs/draws.ts',
        find: 'starts.get(ref.key) === counter.since',
        replace: 'starts.has(ref.key)',
      },
    ],
    symptom: /a cap holds|was refused by/,
    firstSeed: 87,
    isOnRequest: true,
  },
  'lines-are-not-counted': {
    patch: [
      {
        file: 'packages/cells/holds/books.ts',
        find: "{ type: 'resize', held, charged, now }",
        replace: "{ type: 'resize', held, charged: NOTHING, now }",
      },
    ],
    symptom: /past its limit|was refused by/,
    firstSeed: 3,
    isOnRequest: true,
  },
  'one-id-for-both-cells': {
    patch: [{ file: 'packages/contracts/jobs.ts', find: "hold.replace('.', '.o')", replace: 'hold' }],
    symptom: /cost the organisation|the provider billed/,
    firstSeed: 45,
  },
  'set-back-forgets-claims': {
    patch: [{ file: 'packages/cells/time/set-back.ts', find: 'dueAt: rewound(job.dueAt), ', replace: '' }],
    symptom: /every job ends/,
    firstSeed: 3,
    isOnRequest: true,
  },
  'decision-reads-local-clock': {
    patch: [
      {
        file: 'services/decider/owner.ts',
        find: 'const { reply, sealed, entries } = handleCommand(',
        replace: 'appendTime = Date.now(); const { reply, sealed, entries } = handleCommand(',
      },
    ],
    symptom: FORKED_CHAIN,
  },
};

/** Bugs that show only when a released decider meets the switch of rules. */
export const UPGRADE_BUGS: Record<string, PlantedBug> = {
  'switch-in-old-version': {
    patch: [
      {
        file: 'packages/contracts/commands.ts',
        find: 'SWITCH_COMMAND_VERSION = 2',
        replace: 'SWITCH_COMMAND_VERSION = 1',
      },
      {
        file: 'packages/contracts/commands.ts',
        find: 'Read: readSchemaOf(version),',
        replace: 'Read: readSchemaOf(version), SwitchRules: switchRulesSchema,',
      },
    ],
    // The new build announces a switch that the release has stored as rejected. A sender may meet that fork first.
    symptom: new RegExp(`was rejected: needs newer rules|${FORKED_CHAIN.source}`),
  },
  'snapshot-in-old-version': {
    patch: [{ file: 'packages/contracts/rules.ts', find: 'snapshotVersion: 3', replace: 'snapshotVersion: 2' }],
    // The release loads the snapshot and goes on by its own rules, and the new build may be the first to notice.
    symptom: /an owner stored|a partition has halted/,
  },
};
