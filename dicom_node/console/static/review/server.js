// The page's line to the node. Changes go in order, and each stays in the tab's storage until it has been answered, so
// that neither a lost connection nor an ended login loses one.

const POLL_MS = 2000;

class Refusal extends Error {}

export class Server {
  review = null;
  colleagues = [];
  isCutOff = false;
  #token = "";
  #isLeaving = false;
  #wake = () => {};

  /** `page` hears of each `update` of the review, of a change that is `done` or `refused`, and of each new `standing`. */
  constructor({ study, user, byProxy }, page) {
    Object.assign(this, { address: `/review/${study}`, user, byProxy, page });
    this.storageKey = `review ${study} ${user}`;
    this.unsent = JSON.parse(sessionStorage.getItem(this.storageKey) ?? "[]");
    addEventListener("beforeunload", (event) => this.unsent.length && !this.#isLeaving && event.preventDefault());
    addEventListener("pageshow", (event) => event.persisted && location.reload());
    document.addEventListener("visibilitychange", () => this.#wake());
  }

  /** Queues an `edit`, an `undo` or the `sign_off`. An undo of `null` is of whatever this user has done last by then. */
  send(change, seen = this.review.version) {
    this.unsent.push({ ...change, seen, request: crypto.getRandomValues(new Uint32Array(3)).join("-") });
    this.#store();
    this.#wake();
  }

  get lastOwnEdit() {
    return this.review.edits.findLast((edit) => edit.by === this.user && !edit.is_signed);
  }

  async slices(analysis) {
    return (await this.#ask(`/slices/${analysis}`)).json();
  }

  async slice(analysis, number) {
    return new Uint8Array(await (await this.#ask(`/slices/${analysis}/${number + 1}`)).arrayBuffer());
  }

  leave(address) {
    this.#isLeaving = true;
    location.assign(address);
  }

  /** One request at a time, so that an older answer never replaces a newer one. */
  async run() {
    while (!this.#isLeaving) {
      try {
        if (this.#token && this.unsent.length) await this.#sendFirst();
        else if (!this.#token || !document.hidden) await this.#poll();
        this.isCutOff = false;
      } catch (error) {
        // The page's own address says why the study can no longer be reviewed.
        if (error instanceof Refusal) return this.leave(this.address);
        console.warn(error);
        this.isCutOff = true;
      }
      this.page.standing();
      if (this.isCutOff || (this.#token && !this.unsent.length)) {
        await new Promise((resolve) => setTimeout((this.#wake = resolve), POLL_MS));
      }
    }
  }

  async #poll() {
    const state = await (await this.#ask(`/state?${new URLSearchParams(this.review?.version)}`)).json();
    if (state.user !== this.user) return this.leave(this.address);
    this.colleagues = state.colleagues;
    if (state.review) await this.#take(state.review);
    this.#token = state.token;
  }

  async #sendFirst() {
    const [change] = this.unsent;
    if (change.undo === null) {
      change.undo = this.lastOwnEdit?.id;
      if (change.undo === undefined) return this.#drop();
      this.#store();
    }
    try {
      const body = new URLSearchParams({ token: this.#token, change: JSON.stringify(change) });
      const before = this.review, review = await (await this.#ask("/changes", { method: "POST", body })).json();
      await this.#take(review);
      this.#drop();
      this.page.done(change, before);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // After a new login in another tab, the poll brings the new token, and the change goes again.
      const token = this.#token;
      await this.#poll();
      if (token !== this.#token || this.#isLeaving) return;
      this.#drop();
      this.page.refused(error.message);
    }
  }

  async #take(review) {
    await this.page.prepare(review);
    const before = this.review;
    this.review = review;
    this.page.update(before);
  }

  async #ask(path, options) {
    const response = await fetch(this.address + path, { headers: { Accept: "application/json" }, redirect: "manual", ...options });
    if (response.ok) return response;
    if (response.status === 401 || response.type === "opaqueredirect") {
      this.leave(this.byProxy ? this.address : `/login?${new URLSearchParams({ next: this.address, kept: "yes" })}`);
    } else if (response.status === 500 && options) {
      throw new Refusal("The node failed at it, and its log says why."); // repeating it would hold up all later changes
    } else if (response.status < 500) {
      throw new Refusal((await response.json()).detail);
    }
    throw new Error(`The node answered ${response.status}.`);
  }

  #drop() {
    this.unsent.shift();
    this.#store();
  }

  #store() {
    sessionStorage.setItem(this.storageKey, JSON.stringify(this.unsent));
    this.page.standing();
  }
}
