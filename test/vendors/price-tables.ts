// Small price tables in the two public formats.

/** One of genai-prices' models. Rates are dollars per million tokens. */
export function genaiModel(id: string, input: unknown, output: unknown, fields: object = {}): object {
  return { id, match: { equals: id }, prices: { input_mtok: input, output_mtok: output }, ...fields };
}

export function genaiTable(models: object[], id = 'openai', fields: object = {}): object[] {
  return [{ id, name: id, api_pattern: `https://api\\.${id}\\.com`, models, ...fields }];
}

/** One of LiteLLM's entries, from rates per million tokens. */
export function liteEntry(input: number, output: number, fields: object = {}): object {
  const costs = { input_cost_per_token: input / 1e6, output_cost_per_token: output / 1e6 };
  return { litellm_provider: 'openai', mode: 'chat', ...costs, ...fields };
}
