import { FIELD_NAME, type Layout, NOT_OPAQUE } from '../shared/layout.ts';

const ID_FIELDS = new Set(['id', 'call_id', 'event_id', 'item_id', 'previous_item_id', 'approval_request_id']);
const DATA_FIELDS = new Set(['metadata', 'variables']);
const BASE64 = /^[A-Za-z\d+/=]*$/;
const PICTURE = /^data:image\/[\w.+-]{1,100};base64,[A-Za-z\d+/=]*$/;

/** Tells the text of a caller's events from their ids, sound and pictures. */
export const REALTIME_LAYOUT: Layout = {
  isFieldName: (key) => FIELD_NAME.test(key),
  holdsData: (field) => DATA_FIELDS.has(field),
  kindOf({ field }, value) {
    if ((field === 'audio' && BASE64.test(value)) || (field === 'image_url' && PICTURE.test(value))) return 'media';
    return ID_FIELDS.has(field) && !NOT_OPAQUE.test(value) ? 'structure' : 'text';
  },
};
