// What a person has written and not yet sent. It lasts as long as their tab, and their session.

const OWNER = "owner";

/** @param {string} key @returns {any} */
export function draft(key) {
  return JSON.parse(sessionStorage.getItem(key) ?? "null") ?? undefined;
}

/** @param {string} key @param {unknown} value */
export function saveDraft(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // The storage is full. The form still has the text, and an older one must not replace it.
    dropDraft(key);
  }
}

/** @param {string} key */
export function dropDraft(key) {
  sessionStorage.removeItem(key);
}

/** Drops all drafts, unless they are this person's. @param {string} name */
export function claimDrafts(name) {
  const owner = draft(OWNER);
  if (owner === name) return;
  if (owner !== undefined) sessionStorage.clear();
  saveDraft(OWNER, name);
}
