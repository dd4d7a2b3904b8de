/** How much a request depends on an object, from least to most. */
export const USES = [
  /** The request has the object's content too, so the vendor need not look it up. */
  'quoted',
  /** It is part of the history. Its vendor looks it up, and another can do without it. */
  'recalled',
  /** Only the vendor that keeps it can answer. */
  'required',
] as const;

export type Use = (typeof USES)[number];
