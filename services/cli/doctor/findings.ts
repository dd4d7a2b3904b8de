import { messageOf } from '../../../packages/base/errors.ts';
import { within } from '../../../packages/base/waiting.ts';

/** This is longer than any check's own timeouts, whose errors give better advice. */
const CHECK_WAIT_MS = 30_000;

export interface Finding {
  level: 'ok' | 'warn' | 'FAIL';
  /** What was found and, unless all is well, what to do about it. */
  text: string;
}

export type Check = [subject: string, findings: Promise<Finding[]>];

export const ok = (text: string): Finding => ({ level: 'ok', text });
export const warn = (text: string): Finding => ({ level: 'warn', text });
export const fail = (text: string): Finding => ({ level: 'FAIL', text });

/** Runs a check, and turns an error or a timeout into a failed finding. */
export async function examine(check: () => Promise<Finding[]>): Promise<Finding[]> {
  try {
    const findings = await within(check(), CHECK_WAIT_MS);
    return (
      findings ?? [fail(`No answer in ${CHECK_WAIT_MS / 1_000} s. Check the address, and any firewall on the way`)]
    );
  } catch (error) {
    return [fail(messageOf(error))];
  }
}
