// Forms, which keep what was typed into them until it has been accepted.

import { call, explain, refresh } from "./api.js";
import { h, redraw } from "./dom.js";
import { draft, saveDraft } from "./drafts.js";

/** @typedef {Record<string, string>} Fields A box that is not ticked is absent. */

/** @param {HTMLFormElement} form @returns {Fields} */
function read(form) {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, `${value}`]));
}

/** A handler that reads a form's fields. @param {(fields: Fields) => void} handle */
export function submitted(handle) {
  return (/** @type {SubmitEvent & { target: HTMLFormElement }} */ event) => {
    event.preventDefault();
    handle(read(event.target));
  };
}

/**
 * A form whose fields are the draft with this key. Only those that were touched are kept, so that the
 * others show what the server has now.
 * @param {string} key @param {(fields: Fields) => void} send @param {Child[]} content
 */
export function form(key, send, ...content) {
  const born = (/** @type {HTMLFormElement} */ element) => {
    for (const [name, value] of Object.entries(draft(key) ?? {})) {
      const input = element.elements.namedItem(name);
      if (input) Object.assign(input, typeof value === "boolean" ? { checked: value } : { value });
    }
  };
  const oninput = (/** @type {{ target: HTMLInputElement }} */ { target }) =>
    saveDraft(key, {
      ...draft(key),
      [target.name]: target.type === "checkbox" ? target.checked : target.value,
    });
  const onkeydown = (/** @type {KeyboardEvent & { currentTarget: HTMLFormElement }} */ event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
  };
  return h("form", { key, born, oninput, onkeydown, onsubmit: submitted(send) }, content);
}

/** @param {string} label @param {View} input @param {Child} [error] */
export function field(label, input, error) {
  const marked = error ? { ...input, props: { ...input.props, "aria-invalid": true } } : input;
  return h("div.field", {}, h("label", {}, label, marked), error && h("div.error", { role: "alert" }, error));
}

/** @param {string} label @param {View["props"]} [props] */
export function textField(label, props) {
  return field(label, h("textarea", { name: "text", rows: 4, ...props }));
}

/** @param {string} name @param {[value: string, label: string][]} options */
export function select(name, options) {
  return h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value }, label)),
  );
}

/** @param {string} name @param {string} label */
export function option(name, label) {
  return h("label.option", {}, h("input", { type: "checkbox", name }), label);
}

/** The lines of a field that are not blank. @param {string | undefined} text */
export function lines(text = "") {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

/** @type {[string, string][]} */
export const REVIEWS = [
  ["standard", "Standard: four evaluators and an arbiter"],
  ["light", "Light: one evaluator"],
  ["none", "None"],
];

/** One form's sending. The same words sent twice, as after a lost reply, count once. */
export class Sender {
  error = "";
  isBusy = false;
  #last = { text: "", requestId: "" };

  /**
   * The reply, if it was accepted.
   * @template {keyof Replies} Name @param {Name} method @param {object} request
   */
  async send(method, request) {
    if (this.isBusy) return undefined;
    const text = JSON.stringify(request);
    if (text !== this.#last.text)
      this.#last = { text, requestId: crypto.getRandomValues(new Uint32Array(4)).join("-") };
    [this.isBusy, this.error] = [true, ""];
    redraw();
    try {
      const reply = await call(method, { ...request, requestId: this.#last.requestId });
      this.#last.text = "";
      return reply;
    } catch (error) {
      this.error = explain(error);
      return undefined;
    } finally {
      this.isBusy = false;
      refresh();
      redraw();
    }
  }

  /** @param {Child} buttons @param {string} [error] What is not shown beside a field. */
  footer(buttons, error = this.error) {
    return [
      error && h("p.error", { role: "alert" }, error),
      h("footer", { "aria-busy": this.isBusy }, buttons),
    ];
  }
}
