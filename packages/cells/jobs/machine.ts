/** The states of a job. It only goes forward, so a process that finds one in `submitting` knows that it may have been sent. */
import { createMachine } from 'xstate';
import type { JobState } from '../../contracts/jobs.ts';

/** Each event is named after the state that it asks for. A move to the same state changes only the job's data. */
const jobMachine = createMachine({
  types: { events: {} as { type: JobState } },
  id: 'job',
  initial: 'holding',
  states: {
    holding: {
      on: {
        holding: 'holding',
        submitting: 'submitting',
        running: 'running',
        settling: 'settling',
        closing: 'closing',
      },
    },
    submitting: { on: { submitting: 'submitting', running: 'running', settling: 'settling', closing: 'closing' } },
    running: { on: { running: 'running', settling: 'settling', closing: 'closing' } },
    settling: { on: { settling: 'settling', closing: 'closing' } },
    closing: {},
  },
});

export function canMove(from: JobState, to: JobState): boolean {
  return jobMachine.resolveState({ value: from, context: {} }).can({ type: to });
}
