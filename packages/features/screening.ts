import type { Form } from '../dialects/form/form.ts';
import type { DialectName } from '../dialects/wire.ts';
import type { Incoming } from '../pipeline/call.ts';

/** What a caller sends to a provider outside a model call, such as an upload, so that no stage would see it. */
export interface Sent {
  json: string;
  form?: Form;
}

export interface Sender extends Pick<Incoming, 'requestId' | 'caller' | 'headers' | 'cancellation'> {
  /** The dialect whose fields the JSON has. */
  dialect: DialectName;
  /** The alias, if it names one. */
  model?: string;
}

/** Applies the tenant's data policy, and gives what the provider may have. Throws `CallError`. */
export type Screen = (sender: Sender, sent: Sent) => Promise<Sent>;
