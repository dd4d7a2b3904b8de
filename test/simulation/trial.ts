// A trial change of the rules and of a command's schema, as a patch of the source. It is never part of the product.
import type { EventRecord } from '../../packages/contracts/events.ts';
import type { Edit } from './builds.ts';

/** The trial's rule is that a call which sets no output limit is granted no more than this. */
const OPEN_ENDED_OUTPUT_TOKENS = 120;

const RULES = 'packages/contracts/rules.ts';
const COMMANDS = 'packages/contracts/commands.ts';

const NEXT_RULES: Edit[] = [
  {
    file: RULES,
    find: 'export interface Rules {',
    replace: 'export interface Rules {\n  boundsOpenEndedOutput?: boolean;',
  },
  {
    file: RULES,
    find: '[FIRST_RULES, RULES_2]',
    replace: `[
      FIRST_RULES,
      RULES_2,
      { ...RULES_2, version: 3, commandVersion: 3, snapshotVersion: 4, boundsOpenEndedOutput: true },
    ]`,
  },
];

function decideDifferently(gate: string): Edit {
  return {
    file: 'packages/cells/decide.ts',
    find: 'return decideReserve(cell, command,',
    replace: `if (${gate} && !command.demand.callerSetOutput) {
        const outputTokens = Math.min(command.demand.outputTokens, ${OPEN_ENDED_OUTPUT_TOKENS});
        command = { ...command, demand: { ...command.demand, outputTokens } };
      }
      return decideReserve(cell, command,`,
  };
}

/** The trial's schema renames a Reserve's `proof` to `keyProof`. Senders and cells know only the new name. */
const RENAME_FIELD: Edit[] = [
  {
    file: 'packages/pipeline/meter/meter.ts',
    find: 'labels: hold.labels,\n        proof:',
    replace: 'labels: hold.labels,\n        keyProof:',
  },
  { file: 'packages/cells/holds/reserve.ts', find: 'command.proof', replace: 'command.keyProof' },
  {
    file: COMMANDS,
    find: 'export type Command = z.infer<(typeof VERSION_2)[keyof typeof VERSION_2]>;',
    replace: `const VERSION_3 = {
        ...VERSION_2,
        Reserve: VERSION_2.Reserve.omit({ proof: true }).extend({ keyProof: proofSchema }),
      };

      export type Command = z.infer<(typeof VERSION_3)[keyof typeof VERSION_3]>;`,
  },
  {
    file: COMMANDS,
    find: 'export type StoredCommand = Command;',
    replace: `export type StoredCommand = Command | z.infer<typeof VERSION_2.Reserve>;

      function readProof(stored: StoredCommand): Command {
        if (stored.type !== 'Reserve' || !('proof' in stored)) return stored;
        const { proof, ...rest } = stored;
        return { ...rest, keyProof: proof };
      }

      function writeProof(command: Command): StoredCommand {
        if (command.type !== 'Reserve') return command;
        const { keyProof, ...rest } = command;
        return { ...rest, proof: keyProof };
      }`,
  },
];

function listCommandVersions(writeEarlier: string, earlierSchemas: [string, string]): Edit[] {
  const version3 = '{ schemas: VERSION_3, read: readProof, write: unchanged },';
  return ['asVersion1', 'unchanged'].map((write, index) => ({
    file: COMMANDS,
    find: `{ schemas: VERSION_${index + 1}, read: unchanged, write: ${write} },`,
    replace: `{
        schemas: ${earlierSchemas[index]},
        read: readProof,
        write: (command) => ${writeEarlier}(${write}(command)),
      },${index === 1 ? version3 : ''}`,
  }));
}

const GATED_RULE = decideDifferently('rules.boundsOpenEndedOutput');
const GATED_SCHEMA = listCommandVersions('writeProof', ['VERSION_1', 'VERSION_2']);

/** The change made properly, and with each of its two version gates left out. */
export const TRIALS: Record<string, Edit[]> = {
  trial: [...NEXT_RULES, ...RENAME_FIELD, GATED_RULE, ...GATED_SCHEMA],
  'trial-ungated-rule': [...NEXT_RULES, ...RENAME_FIELD, decideDifferently('true'), ...GATED_SCHEMA],
  'trial-ungated-schema': [
    ...NEXT_RULES,
    ...RENAME_FIELD,
    GATED_RULE,
    ...listCommandVersions('unchanged', ['VERSION_1', 'VERSION_3']),
  ],
};

export function trialTraitsOf({ command, events }: EventRecord): string[] {
  const grant = events.find((event) => event.type === 'Reserved');
  if (command.type !== 'Reserve' || grant === undefined) return [];
  const form = 'keyProof' in command ? 'grants to the new form' : 'grants to the old form';
  if (command.demand.callerSetOutput) return [form];
  return [form, `open-ended grants ${grant.outputLimit > OPEN_ENDED_OUTPUT_TOKENS ? 'over' : 'within'} the bound`];
}
