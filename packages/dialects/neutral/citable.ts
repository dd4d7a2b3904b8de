import type { AssistantPart, Citable, NeutralRequest, UserPart } from './request.ts';

function citablesIn(part: UserPart | AssistantPart): Citable[] {
  if (part.type === 'toolResult') return part.content.flatMap(citablesIn);
  return 'citable' in part && part.citable ? [part.citable] : [];
}

/** The documents that the caller wants the answer to cite. */
export function citablesOf({ messages }: NeutralRequest): Citable[] {
  return messages.flatMap(({ parts }) => parts.flatMap(citablesIn));
}
