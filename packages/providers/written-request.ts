/** A request's body in two halves, for `writeJson`. */
export interface WrittenRequest {
  /** What the model reads, which is also what a count endpoint takes. */
  prompt: object;
  /** The rest, which depends on the output limit. */
  settings(outputLimit: number): object;
}
