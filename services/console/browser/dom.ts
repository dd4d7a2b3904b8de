/// <reference lib="dom" />

export type Child = Node | string | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | undefined | ((event: Event) => void)>;

function nodesOf(child: Child): (Node | string)[] {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  return child ? [child] : [];
}

/** Replaces an element's children. Strings become text, never markup. */
export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...nodesOf(children));
}

/** Makes an element. `onNAME` is a listener, and `--NAME` a CSS variable, since the policy forbids `style`. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (name.startsWith('--')) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? '' : String(value));
  }
  fill(element, children);
  return element;
}

/** The commonest element: a `div` with a class. */
export function box(className: string, ...children: Child[]): HTMLDivElement {
  return h('div', { class: className }, children);
}

/** One of the symbols in icons.svg. */
export function icon(name: string): SVGElement {
  const namespace = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(namespace, 'svg');
  const use = document.createElementNS(namespace, 'use');
  use.setAttribute('href', `console/icons.svg#${name}`);
  svg.setAttribute('class', 'icon');
  svg.setAttribute('aria-hidden', 'true');
  svg.append(use);
  return svg;
}

/** A control that a redraw removed, and where the focus waits for it. */
let awaited: { id: string; standIn: Element | null } | undefined;

/**
 * Gives the focus back to the control with this id. If it is not drawn yet, a later call with no id does so, unless
 * the user has moved on.
 */
export function restoreFocus(id?: string): void {
  if (id !== undefined) awaited = { id, standIn: document.activeElement };
  if (awaited?.standIn !== document.activeElement) return;
  document.getElementById(awaited.id)?.focus({ preventScroll: true });
}
