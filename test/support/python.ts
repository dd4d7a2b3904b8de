import { startProcess } from './processes.ts';
import { hasPython, interpreter } from './python-environment.ts';
import { describeSlow, type Need } from './tiers.ts';

/** Allows for a first run, which installs the packages. */
export const PYTHON_TIMEOUT_MS = 400_000;

export const PYTHON: Need = { isMet: hasPython, advice: 'install Python 3.10 or later, with venv' };

export const describePython = describeSlow(PYTHON);

/** Runs a script to its end, and returns what it printed. */
export async function runPython(args: string[], input?: string): Promise<string> {
  const { code, stdout, stderr } = await startProcess(await interpreter(), args, { input, env: { PYTHONUTF8: '1' } })
    .finished;
  if (code !== 0) throw new Error(`Python ended with code ${code}:\n${stderr}`);
  return stdout;
}
