import type OpenAI from 'openai';
import type { LimitRow } from '../../packages/contracts/limits.ts';
import type { Call } from '../../packages/ledger/reports/call-row.ts';
import { CHAT, chatBody, keyOf, openAiFor } from './cases.ts';
import type { Gateway } from './gateway.ts';
import type { Reply } from './gateway-client.ts';
import type { MockProvider, MockRequest, Script } from './mock-provider.ts';

type HeaderMap = Record<string, string>;

/** One case's view of a gateway and a mock: its own key, alias, ledger rows and limits. */
export class CaseClient {
  readonly name: string;
  readonly gateway: Gateway;
  readonly mock: MockProvider;
  readonly key: string;

  constructor(name: string, gateway: Gateway, mock: MockProvider, key = keyOf(name)) {
    this.name = name;
    this.gateway = gateway;
    this.mock = mock;
    this.key = key;
  }

  /** The same case through another replica. */
  at(gateway: Gateway): CaseClient {
    return new CaseClient(this.name, gateway, this.mock, this.key);
  }

  /** The same case with one of its `otherKeys`. */
  withKey(key: string): CaseClient {
    return new CaseClient(this.name, this.gateway, this.mock, keyOf(this.name, key));
  }

  get sdk(): OpenAI {
    return openAiFor(this.gateway, this.name);
  }

  get seen(): MockRequest[] {
    return this.mock.seen(this.name);
  }

  get seenByBackup(): MockRequest[] {
    return this.mock.seen(`${this.name}-backup`);
  }

  script(script: Script): void {
    this.mock.on(this.name, script);
  }

  scriptBackup(script: Script): void {
    this.mock.on(`${this.name}-backup`, script);
  }

  ask(fields: object = {}, headers?: HeaderMap): Promise<Reply> {
    return this.post(chatBody(this.name, fields), headers);
  }

  post(body: unknown, headers?: HeaderMap): Promise<Reply> {
    return this.gateway.post(CHAT, this.key, body, headers);
  }

  /** Leaves the answer unread. */
  open(fields: object, signal?: AbortSignal): Promise<Response> {
    return this.gateway.open(CHAT, { key: this.key, body: chatBody(this.name, fields), signal });
  }

  rows(filter: HeaderMap = {}): Promise<Call[]> {
    return this.gateway.calls({ tenant: this.name, ...filter });
  }

  /** What the ledger's report says. */
  async spentMicros(): Promise<number> {
    const report = await this.gateway.spend({ by: 'tenant' });
    return report.find((row) => row.tenant === this.name)?.costMicros ?? 0;
  }

  /** The limit with this id, or else the only one. */
  async limit(id?: string, headers?: HeaderMap): Promise<LimitRow> {
    const all = await this.gateway.limits(this.key, headers);
    const [row, ...others] = all.filter((limit) => id === undefined || limit.id === id);
    if (row === undefined || others.length > 0) throw new Error(`Not exactly one limit: ${JSON.stringify(all)}`);
    return row;
  }
}
