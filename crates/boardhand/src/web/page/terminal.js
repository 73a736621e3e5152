// The live terminal: attached to one session.

import { Terminal } from "../xterm/xterm.mjs";
import { byId } from "./dom.js";
import { Line } from "./server.js";
import { keepTheme } from "./theme.js";

/**
 * @typedef {{type: "output", text: string} | {type: "missed", bytes: number} | {type: "size", cols: number, rows: number}
 *   | {type: "notice", text: string} | {type: "taken", is_taken: boolean} | {type: "closed"}} ViewUpdate
 */

const FONT_PX = { least: 10, most: 15 };
/** A character's width as a share of its font's size, and the scroll bar's width. */
const [CHARACTER_WIDTH, SCROLL_BAR_PX] = [0.61, 16];
const NOTICE_MS = 8000;
/** The operating system commands that make a link, and that reach the clipboard. */
const [OSC_LINK, OSC_CLIPBOARD] = [8, 52];

const holder = byId("terminal");
const terminal = new Terminal({
  fontFamily: getComputedStyle(holder).fontFamily,
  lineHeight: 1.15,
  minimumContrastRatio: 3,
  scrollback: 10_000,
});
/** @type {Line | undefined} */
let line;
let size = { cols: 80, rows: 24 };
let isTaken = false;
let noticeTimer = 0;

for (const command of [OSC_LINK, OSC_CLIPBOARD]) terminal.parser.registerOscHandler(command, () => true);
terminal.onData((text) => line?.send({ type: "keys", text }));
terminal.attachCustomKeyEventHandler(isForBoard);
terminal.buffer.onBufferChange(fit);
keepTheme((theme) => (terminal.options.theme = theme));
new ResizeObserver(fit).observe(holder);
byId("take").onclick = () => {
  line?.send({ type: isTaken ? "give_back" : "take" });
  if (!isTaken) terminal.focus();
};

/** Detaches, which gives a taken console back, and attaches to `session`. @param {string} [session] */
export function attach(session) {
  line?.close();
  line = undefined;
  if (!session) return;
  if (!terminal.element) terminal.open(holder);
  // Unlike `reset()`, it waits its turn behind what is still being drawn.
  const clear = () => {
    terminal.write("\x18\x1bc");
    showTaken(false);
    notify("");
  };
  clear();
  const own = new Line(`api/seat?session=${encodeURIComponent(session)}`, {
    opened: clear,
    heard: (update) => see(update, own),
    lost: () => {
      showTaken(false);
      notify("The terminal is not connected, so what you type goes nowhere.");
    },
  });
  line = own;
}

export const focusTerminal = () => terminal.focus();

/**
 * @param {ViewUpdate} update
 * @param {Line} from
 */
function see(update, from) {
  switch (update.type) {
    case "output":
      return terminal.write(update.text, () => from.send({ type: "drawn" }));
    case "missed": {
      const text = `This page fell behind, and skipped ${update.bytes.toLocaleString("en")} bytes.`;
      // CAN ends an escape sequence that the gap has cut.
      terminal.write(`\x18\r\n\x1b[0;7m ${text} \x1b[0m\r\n`);
      return notify(text);
    }
    case "size":
      return terminal.write("", () => {
        size = update;
        fit();
      });
    case "notice":
      return notify(update.text);
    case "taken":
      return showTaken(update.is_taken);
    case "closed":
      from.close();
      showTaken(false);
      return byId("notice").textContent || notify("The session has ended.");
  }
}

/** @param {boolean} taken */
function showTaken(taken) {
  isTaken = taken;
  byId("take").textContent = taken ? "Give back" : "Take console";
  byId("take").title = taken ? "Let the agent use this console again" : "Keep the agent off this console";
  byId("session").classList.toggle("taken", taken);
}

/** @param {string} text */
function notify(text) {
  byId("notice").textContent = byId("notice").title = text;
  clearTimeout(noticeTimer);
  if (text) noticeTimer = window.setTimeout(notify, NOTICE_MS, "");
}

/** Tab belongs to the board, so another key has to lead out. @param {KeyboardEvent} event */
function isForBoard(event) {
  if (!event.ctrlKey || event.altKey) return true;
  if (event.key === "]" || event.code === "BracketRight") {
    event.preventDefault();
    byId("show-log").focus();
    return false;
  }
  const isCopy = event.key === "c" && terminal.hasSelection();
  // After the browser has copied it, so that the next Ctrl-C interrupts.
  if (isCopy) setTimeout(() => terminal.clearSelection());
  return !isCopy;
}

/**
 * The board wraps lines at its own width, so the font gives way and the columns do not. Text that
 * scrolls may use more rows than the board knows of.
 */
function fit() {
  const screen = holder.querySelector(".xterm-screen");
  if (!screen || !holder.clientHeight) return;
  const fitting = Math.floor((holder.clientWidth - SCROLL_BAR_PX) / size.cols / CHARACTER_WIDTH);
  terminal.options.fontSize = Math.min(FONT_PX.most, Math.max(FONT_PX.least, fitting));
  const room = Math.floor(holder.clientHeight / (screen.clientHeight / terminal.rows)) || size.rows;
  terminal.resize(size.cols, terminal.buffer.active.type === "alternate" ? size.rows : Math.max(2, room));
}
