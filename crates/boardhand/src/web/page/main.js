// The page as a whole: what is on show, and keeping it current.

import { showAlerts, showCalls, showStops } from "./activity.js";
import { showBoots } from "./boots.js";
import { byId } from "./dom.js";
import { showLog } from "./log.js";
import { Line } from "./server.js";
import { showSessions, stateOf } from "./sessions.js";
import { focusTerminal, attach } from "./terminal.js";
import { showTools } from "./tools.js";

/** Nothing announces a boot's next stage, or an edit of the config. */
const REFRESH_MS = 2000;

/** @type {import("./server.js").Overview} */
const overview = { boards: [], config_error: null, sessions: [], alerts: [], more_alerts: 0, calls: [] };
/** @type {import("./server.js").Session | undefined} */
let current;
/** The session that the person has chosen, which may not be listed yet. */
let wanted = sessionStorage.getItem("session");

function draw() {
  const named = (/** @type {string | null | undefined} */ name) => overview.sessions.find((it) => it.session === name);
  const before = current;
  current = named(wanted) ?? named(before?.session) ?? overview.sessions[0];
  byId("session").hidden = !current;
  byId("no-session").hidden = Boolean(current);
  if (current) {
    byId("session-name").textContent = [current.board, current.session].filter(Boolean).join(" · ");
    byId("session-state").textContent = stateOf(current);
    byId("session-state").className = `state ${stateOf(current)}`;
    byId("session-job").textContent = current.job ?? "";
    byId("take").hidden = current.ended;
  }
  const isOther = current?.session !== before?.session || current?.opened_at !== before?.opened_at;
  if (isOther) {
    showView("terminal");
    attach(current?.session);
  }
  if (isOther || current?.state !== before?.state) showBoots(current, jump);
  document.title = current ? `${current.board ?? current.session} (${stateOf(current)}) · boardhand` : "boardhand";
  showSessions(overview, current?.session, (session) => {
    choose(session);
    toTerminal();
  });
  showStops(overview);
  showAlerts(overview, jump);
  showCalls(overview);
}

/** @param {string} session */
function choose(session) {
  sessionStorage.setItem("session", (wanted = session));
  draw();
}

/**
 * @param {string} session
 * @param {number} [cursor]
 */
function jump(session, cursor) {
  choose(session);
  showView("log");
  showLog(session, cursor);
}

function toTerminal() {
  showView("terminal");
  focusTerminal();
}

/** The log covers the terminal, which keeps its size and goes on drawing. @param {"terminal" | "log"} view */
function showView(view) {
  byId("log").hidden = view !== "log";
  byId("terminal").inert = view === "log";
  for (const name of ["terminal", "log"]) {
    byId(`show-${name}`).ariaPressed = String(name === view);
    byId(`${name}-hint`).hidden = name !== view;
  }
}

function showPage() {
  const page = location.hash === "#tools" ? "tools" : "console";
  for (const name of ["console", "tools"]) {
    byId(`${name}-page`).hidden = name !== page;
    byId(`to-${name}`).ariaCurrent = name === page ? "page" : null;
  }
  refresh();
}

function refresh() {
  if (document.hidden) return;
  if (location.hash === "#tools") showTools();
  else showBoots(current, jump);
}

/** @param {boolean} isUp */
function showConnection(isUp) {
  byId("connection").textContent = isUp ? "live" : "not connected; a restarted boardhand has a new URL";
  byId("connection").className = isUp ? "state up" : "state failed";
  document.body.classList.toggle("stale", !isUp);
}

byId("show-terminal").onclick = toTerminal;
byId("show-log").onclick = () => current && jump(current.session);
byId("log").onkeydown = (event) => void (event.key === "Escape" && toTerminal());
addEventListener("hashchange", showPage);
setInterval(refresh, REFRESH_MS);
showPage();
new Line("api/overview", {
  opened: () => showConnection(true),
  lost: () => showConnection(false),
  heard: (lists) => {
    Object.assign(overview, lists);
    draw();
  },
});
