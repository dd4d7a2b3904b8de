import type { Edit } from './builds.ts';

/** Bugs that the simulation must catch, which shows that its checks can fail. `symptom` matches the failure. */
export const PLANTED_BUGS: Record<string, { patch: Edit[]; symptom: RegExp }> = {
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
        find: 'context.spent + context.held + event.amount',
        replace: 'context.spent + event.amount',
      },
    ],
    symptom: /a cap holds/,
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
  'decision-reads-local-clock': {
    patch: [
      {
        file: 'services/decider/owner.ts',
        find: 'const { reply, sealed, entries } = handleCommand(',
        replace: 'appendTime = Date.now(); const { reply, sealed, entries } = handleCommand(',
      },
    ],
    symptom: /an owner stored|conflicts with|does not follow/,
  },
};
