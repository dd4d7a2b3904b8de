/** Claude Code's is about 200 characters. */
const MAX_PARSED_LENGTH = 2_048;

/** Claude Code wrote its ids like this before it changed to JSON. */
const JOINED_IDS = /^user_(?<device_id>[0-9a-f]{64})_account_(?<account_uuid>[0-9a-f-]*)_session_[0-9a-f-]+$/;

function idsIn(userId: string): Record<string, unknown> | undefined {
  if (userId.length > MAX_PARSED_LENGTH) return undefined;
  if (!userId.startsWith('{')) return JOINED_IDS.exec(userId)?.groups;
  try {
    return JSON.parse(userId);
  } catch {
    return undefined;
  }
}

/**
 * Claude Code's `metadata.user_id` includes its session, so as a whole it would make each session a new user. The user
 * is its account, or its device if nobody has signed in. Any other id stays as it is.
 */
export function stableUser(userId: string): string {
  const { account_uuid: account, device_id: device } = idsIn(userId) ?? {};
  return [account, device].find((id): id is string => typeof id === 'string' && id !== '') ?? userId;
}
