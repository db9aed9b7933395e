// A change: its list of files, and the lines of those that have been opened.

import { call, explain, Poller } from "../api.js";
import { redraw } from "../dom.js";

/** A file with more changed lines, or a longer patch, is folded at first. */
const LARGE_LINES = 500;
const LARGE_BYTES = 100_000;
/** So many bytes, and so many files, are fetched at a time. */
const PAGE = 128 << 10;
const BATCH = 25;
const GENERATED = new RegExp(
  [
    /(\.lock|\.lockb|-lock\.json|-lock\.yaml|npm-shrinkwrap\.json|go\.sum)$/,
    /(\.min\.(js|css)|\.map|\.snap|\.pb\.(go|cc|h)|_pb2(_grpc)?\.pyi?|_pb\.[jt]s|\.generated\.\w+)$/,
    /(^|\/)(dist|vendor|node_modules|generated|__generated__)\//,
  ]
    .map((it) => it.source)
    .join("|"),
);

/** @param {string | undefined} base64 */
function decode(base64 = "") {
  return Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
}

export class ChangedFile {
  /** Its part of the patch, as far as that has arrived. */
  patch = "";
  /** How many bytes that is. */
  offset = 0;
  isWhole = false;
  /** Whether the viewer is waiting for more of it. */
  isWanted = false;
  error = "";
  /** A page may end within a character. */
  decoder = new TextDecoder();

  /** @param {FileSummary} summary @param {number} index */
  constructor(summary, index) {
    this.summary = summary;
    this.index = index;
    this.size = Number(summary.patchSize);
    this.changedLines = (summary.addedLines ?? 0) + (summary.removedLines ?? 0);
    const isLarge = this.changedLines > LARGE_LINES || this.size > LARGE_BYTES;
    /** Why it is folded at first, if it is. */
    this.fold = GENERATED.test(summary.path) ? "generated" : isLarge ? "large" : "";
    this.isOpen = !this.fold;
  }
}

export class Change {
  /** @type {ChangedFile[] | undefined} */
  files;
  /** The commit that it leads to. */
  commit = "";
  /** Why files or lines may be missing. */
  shortfall = "";
  #name;
  #signal;
  #isFetching = false;

  /** @param {{ runId: string, diff: object }} name @param {AbortSignal} signal */
  constructor(name, signal) {
    this.#name = name;
    this.#signal = signal;
    this.poller = new Poller(signal, () => this.#list());
  }

  /** The change between two commits stays as it is, so a whole list is asked for once. */
  async #list() {
    if (this.files && !this.shortfall) return 600_000;
    const first = await call("ListChangedFiles", this.#name, this.#signal);
    const summaries = first.files ?? [];
    let page = first;
    while (page.nextPageToken) {
      page = await call("ListChangedFiles", { ...this.#name, pageToken: page.nextPageToken }, this.#signal);
      summaries.push(...(page.files ?? []));
    }
    const shortfall = page.shortfall ?? "";
    if (!this.files || shortfall !== this.shortfall)
      this.files = summaries.map((summary, index) => new ChangedFile(summary, index));
    [this.commit, this.shortfall] = [first.commit ?? "", shortfall];
    return 3000;
  }

  /** Has a file's next lines fetched. @param {ChangedFile} file */
  async want(file) {
    [file.isWanted, file.error] = [!file.isWhole, ""];
    redraw();
    if (this.#isFetching) return;
    this.#isFetching = true;
    for (let next; !this.#signal.aborted && (next = this.files?.find((it) => it.isWanted));) {
      next.error = await this.#fetch(next).then(() => "", explain);
      next.isWanted = false;
      redraw();
    }
    this.#isFetching = false;
  }

  /** Each call has git go through the change, so the small files that follow come along.
   * @param {ChangedFile} file */
  async #fetch(file) {
    const request = { ...this.#name, commit: this.commit, firstFile: file.index };
    if (file.size > PAGE) {
      const part = { fileCount: 1, offset: file.offset, pageSize: PAGE };
      const { data, hasMore } = await call("GetPatch", { ...request, ...part }, this.#signal);
      const bytes = decode(data);
      file.patch += file.decoder.decode(bytes, { stream: true });
      [file.offset, file.isWhole] = [file.offset + bytes.length, !hasMore];
      return;
    }
    const [batch, following] = [[file], this.files?.slice(file.index + 1, file.index + BATCH) ?? []];
    let room = PAGE - file.size;
    for (const next of following) {
      room -= next.size;
      if (room < 0 || next.isWhole) break;
      batch.push(next);
    }
    const { data } = await call("GetPatch", { ...request, fileCount: batch.length }, this.#signal);
    const patches = file.decoder.decode(decode(data)).split(/(?<=\n)(?=diff --git )/);
    batch.forEach((it, at) =>
      Object.assign(it, { patch: patches[at] ?? "", isWhole: true, isWanted: false }),
    );
  }

  /** The whole patch, byte for byte. */
  async download() {
    const pages = [];
    for (let [offset, hasMore] = [0, true]; hasMore;) {
      const page = await call("GetPatch", { ...this.#name, commit: this.commit, offset });
      if (page.shortfall) throw new Error(`the patch is incomplete: ${page.shortfall}`);
      const bytes = decode(page.data);
      pages.push(bytes);
      [offset, hasMore] = [offset + bytes.length, page.hasMore ?? false];
    }
    return new Blob(pages);
  }
}
