import type { JsonNode } from '../../base/json/node.ts';
import { type Fields, nodeOf } from '../../dialects/realtime/client-events.ts';
import {
  bytesPerSecondOf,
  hasUnseenInput,
  inputOf,
  NO_SELF_START,
  type SelfStart,
  selfStartOf,
  setSelfStart,
  turnsPerSecondOf,
} from '../../dialects/realtime/settings.ts';

/** What the vendor has confirmed of a session's settings, and what the caller believes of them. */
export class Settings {
  /** As the vendor has them. */
  session: JsonNode = nodeOf({});
  /** What the gateway does in the vendor's place. */
  selfStart: SelfStart = NO_SELF_START;
  /** It stays set, since what a hosted tool has added stays in the conversation. */
  hasUnseenInput = false;

  get interrupts(): boolean {
    return inputOf(this.session).turns.get('interrupt_response').value !== false;
  }

  get turnsPerSecond(): number {
    return turnsPerSecondOf(this.session);
  }

  bytesPerSecond(side: 'input' | 'output', options?: JsonNode): number {
    return bytesPerSecondOf(this.session, side, options);
  }

  /** The caller takes the vendor's defaults as its own. */
  begin(session: JsonNode): void {
    this.selfStart = selfStartOf(inputOf(session).turns);
    this.confirm(session);
  }

  /** `asked` is the caller's update. It also stands in for whatever a vendor leaves out of its echo. */
  confirm(session: JsonNode, asked?: JsonNode): void {
    const { instructions, tools, prompt } = { ...(this.session.value as Fields), ...(asked?.value as Fields) };
    this.session = nodeOf({ instructions, tools, prompt, ...(session.value as Fields) });
    this.hasUnseenInput ||= hasUnseenInput(this.session);
    const turns = asked && inputOf(asked).turns;
    if (turns?.value !== undefined) this.selfStart = selfStartOf(turns);
  }

  /** Edits the vendor's echo into what the caller asked for. */
  show(session: JsonNode): void {
    setSelfStart(session, this.selfStart);
  }
}
