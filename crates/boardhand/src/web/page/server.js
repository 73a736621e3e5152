// Talking to boardhand. Paths are relative, so that each request inherits the token from the page's URL.

/**
 * @typedef {{session: string, board?: string, target: string, state: string, job?: string, opened_at: string,
 *   ended: boolean}} Session
 * @typedef {{name: string, links: string[], sessions: string[], stop?: string[]}} Board
 * @typedef {{message: string, hint: string}} Fault
 * @typedef {{pattern: string, detail: string, severity: string, count: number, cursor: number, symbol?: string}} Finding
 * @typedef {Finding & {session: string, timestamp: string, printed?: boolean}} Alert
 * @typedef {{id: number, timestamp: string, client: ?string, tool: string, arguments: string, session: ?string,
 *   command: ?string, outcome: string, status: ?string, exit_code: ?number, error: ?string,
 *   duration_ms: ?number}} Call
 * @typedef {{boards: Board[], config_error: ?Fault, sessions: Session[], alerts: Alert[], more_alerts: number,
 *   calls: Call[]}} Overview
 */

const RETRY_MS = 1000;

/**
 * Gets `path`, or posts `body` to it. A refusal is thrown, in the server's words.
 * @param {string} path
 * @param {object} [body]
 */
export async function ask(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(`${answer.error.message}. ${answer.error.hint}`);
  return answer;
}

/** @param {unknown} error */
export const explain = (error) =>
  error instanceof Error && !(error instanceof TypeError) ? error.message : "boardhand cannot be reached.";

/** A WebSocket that connects again when it is lost. */
export class Line {
  /** @type {WebSocket | undefined} */
  #socket;
  #isClosed = false;

  /**
   * @param {string} path
   * @param {{opened: () => void, heard: (message: any) => void, lost: () => void}} listener
   */
  constructor(path, listener) {
    const connect = () => {
      if (this.#isClosed) return;
      this.#socket = new WebSocket(new URL(path, location.href).href.replace(/^http/, "ws"));
      this.#socket.onopen = listener.opened;
      this.#socket.onmessage = ({ data }) => this.#isClosed || listener.heard(JSON.parse(data));
      this.#socket.onclose = () => {
        if (!this.#isClosed) listener.lost();
        setTimeout(connect, RETRY_MS);
      };
    };
    connect();
  }

  /** Nothing is queued: keys that arrived late could do harm. @param {object} message */
  send(message) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  close() {
    this.#isClosed = true;
    this.#socket?.close();
  }
}
