type LogMethod = (fields: Record<string, unknown>, message: string) => void;

/** The part of pino that packages use. Never pass it a secret, a prompt or an answer. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}
