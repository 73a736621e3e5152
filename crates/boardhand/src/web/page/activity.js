// The debugger's stops, the alerts and the agent's calls, newest first.

import { byId, clock, duration, followArrows, make, showRows, span, words } from "./dom.js";

/** @import {Call, Overview} from "./server.js" */

followArrows(byId("alerts"));

/**
 * @param {Overview} overview
 * @param {(session: string, cursor: number) => void} jump
 */
export function showAlerts({ alerts, more_alerts, sessions }, jump) {
  const total = alerts.length + more_alerts;
  byId("alert-count").textContent = more_alerts ? `${alerts.length} of ${total}` : total ? String(total) : "";
  const hasLog = (/** @type {string} */ name) => sessions.some(({ session }) => session === name);
  showRows(
    byId("alerts"),
    alerts.map((alert) => ({ ...alert, hasLog: hasLog(alert.session) })).reverse(),
    (alert) => `${alert.session} ${alert.cursor} ${alert.pattern}`,
    (alert) => {
      const remarks = [
        alert.session,
        alert.symbol && `in ${alert.symbol}`,
        alert.count > 1 && `${alert.count} times`,
        alert.printed && "only printed by a command",
        !alert.hasLog && "closed",
      ];
      const severity = alert.printed ? "" : alert.severity;
      const row = make(
        "button",
        { className: `row ${severity}`, disabled: !alert.hasLog, onclick: () => jump(alert.session, alert.cursor) },
        span("head", make("strong", {}, words(alert.pattern)), span(`state ${severity}`, severity), clock(alert.timestamp)),
        make("code", { title: alert.detail }, alert.detail),
        span("muted", remarks.filter(Boolean).join(" · ")),
      );
      return make("li", {}, row);
    },
  );
}

/** @param {Overview} overview */
export function showStops({ boards }) {
  const halted = boards.filter((board) => board.stop);
  byId("stops-panel").hidden = halted.length === 0;
  showRows(
    byId("stops"),
    halted,
    ({ name }) => name,
    ({ name, stop = [] }) => make("li", { className: "row" }, make("strong", {}, name), make("pre", {}, stop.join("\n"))),
  );
}

/** @param {Overview} overview */
export function showCalls({ calls }) {
  showRows(
    byId("calls"),
    calls.toReversed(),
    (call) => call.id,
    (call) => {
      const what = call.command ?? call.arguments;
      const remarks = [call.client, call.session, call.duration_ms !== null && duration(call.duration_ms)];
      return make(
        "li",
        { className: "row" },
        span("head", make("strong", {}, call.tool), verdict(call), clock(call.timestamp)),
        what && make("code", { title: what }, what),
        call.error && span("problem", call.error),
        span("muted", remarks.filter(Boolean).join(" · ")),
      );
    },
  );
}

/** @param {Call} call */
function verdict({ outcome, status, exit_code }) {
  if (outcome !== "answered") return span(`state ${outcome}`, outcome);
  if (exit_code !== null) return span(exit_code ? "state warning" : "state done", `exit ${exit_code}`);
  return span(`state ${status ?? "done"}`, words(status ?? "done"));
}
