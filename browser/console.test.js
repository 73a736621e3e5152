// The console in Chromium, in front of the QEMU board at its shell. The tests run in order, and the
// last ones crash the board. With BOARDHAND_SCREENSHOTS set to a folder, they leave pictures there.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, afterEach, test } from "node:test";
import { chromium } from "playwright-core";

const { BOARDHAND_URL: url = "", BOARDHAND_SCREENSHOTS: pictures, CHROMIUM, PATH = "" } = process.env;
const executablePath = CHROMIUM ?? PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
assert(executablePath, "chromium is not on the PATH, and CHROMIUM names no other browser");

const QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"].map((it) => `--disable-${it}`);
const browser = await chromium.launch({ executablePath, args: [...QUIET, "--no-first-run"] });
const context = await browser.newContext({ viewport: { width: 1280, height: 760 }, colorScheme: "light" });
await context.grantPermissions(["clipboard-read", "clipboard-write"]);
const page = await context.newPage();
page.setDefaultTimeout(90_000);
after(() => browser.close());

/** Exceptions, breaches of the content security policy, dialogs, and requests that leave the site. @type {string[]} */
const trouble = [];
page.on("pageerror", (error) => trouble.push(error.message));
page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && trouble.push(message.text()));
page.on("dialog", (dialog) => trouble.push(dialog.message()) && dialog.dismiss());
page.on("request", (request) => request.url().startsWith(url) || trouble.push(request.url()));
afterEach(() => assert.deepEqual(trouble.splice(0), []));

/**
 * Calls a tool as an agent does.
 * @param {string} name
 * @param {object} given
 */
async function call(name, given) {
  const revision = "2026-07-28";
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientInfo": { name: "agent", version: "0" },
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const headers = {
    Accept: "application/json, text/event-stream",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": revision,
    "Mcp-Method": "tools/call",
    "Mcp-Name": name,
  };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: given, _meta } });
  const text = await (await fetch(`${url}mcp`, { method: "POST", headers, body })).text();
  const answer = JSON.parse(text.slice(text.indexOf("{")));
  return answer.result?.structuredContent ?? answer;
}

/** @param {string} line */
const type = (line) => page.keyboard.type(`${line}\n`, { delay: 10 });

/**
 * @param {string} selector
 * @param {string | RegExp} hasText
 */
const shows = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** @param {string} name */
async function picture(name) {
  if (!pictures) return;
  for (const colorScheme of /** @type {const} */ (["dark", "light"])) {
    await page.emulateMedia({ colorScheme });
    await page.waitForFunction((scheme) => document.documentElement.style.colorScheme === scheme, colorScheme);
    await page.screenshot({ path: join(pictures, `${name}-${colorScheme}.png`) });
  }
}

test("a command is typed with the keyboard alone, and its output shows", async () => {
  await page.goto(url);
  await shows("#sessions .state", "shell");
  const session = page.locator("#sessions button:focus");
  for (let tabs = 0; tabs < 10 && !(await session.count()); tabs++) await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await type("echo $((6 * 7)) on $(uname -s)");
  await shows(".xterm-rows", "42 on Linux");
  await page.keyboard.press("Control+]");
  assert.equal(await page.locator(":focus").textContent(), "Log");
});

test("the agent's call is listed, and shows in the terminal", async () => {
  assert.equal((await call("console_run", { command: "ls /no-such" })).exit_code, 1);
  await shows("#calls li", /console_run.*exit 1.*ls \/no-such.*agent#1/);
  await shows(".xterm-rows", "No such file");
});

test("a taken console keeps the agent off until it is given back", async () => {
  await page.getByRole("button", { name: "Take console" }).click();
  await shows("#take", "Give back");
  assert.equal((await call("console_run", { command: "true" })).executed, "no");
  await page.getByRole("button", { name: "Give back" }).click();
  await shows("#take", "Take console");
  assert.equal((await call("console_run", { command: "true" })).exit_code, 0);
});

test("a target is opened, if the agent could open it", async () => {
  await page.locator("#target").fill("shell");
  await page.keyboard.press("Enter");
  await shows("#open-error", "allow.local");
  await page.locator("#target").fill("board/ssh");
  await page.keyboard.press("Enter");
  await shows("#session-name", "ssh_1");
});

test("a board's output is only ever text", async () => {
  const markup = "<img src=x onerror=alert(1)>";
  await page.evaluate(() => navigator.clipboard.writeText("mine"));
  const escapes = String.raw`\033]8;;http://link.invalid\007LINK\033]8;;\007 \033]52;c;dGhlaXJz\007\033]0;theirs\007`;
  await call("console_run", { session: "ssh_1", command: `printf '${escapes}\\nBus %s ${markup}\\n' error` });
  await shows(".xterm-rows", `Bus error ${markup}`);
  await page.locator(".xterm-rows > div", { hasText: /^LINK/ }).click({ force: true, position: { x: 8, y: 8 } });
  await page.locator("#alerts button", { hasText: markup }).click();
  await shows("#log mark", `Bus error ${markup}`);

  assert.equal(await page.locator("main :is(img, a)").count(), 0);
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "mine");
  assert.match(await page.title(), /^board \(\w+\) · boardhand$/);
  assert.equal(context.pages().length, 1);
});

test("a session that ends says why, and can no longer be taken", async () => {
  await page.getByRole("button", { name: "Terminal" }).click();
  await type("exit 3");
  await shows("#notice", "code 3");
  await shows("#session-state", "ended");
  assert(await page.locator("#take").isHidden());
});

test("a tool is switched off and on again, but not one that the config has switched off", async () => {
  await page.getByRole("link", { name: "Tools" }).click();
  const toggle = (/** @type {boolean} */ checked) => page.getByRole("switch", { name: "board_list", checked });
  await toggle(true).press("Space");
  await toggle(false).waitFor();
  assert.match((await call("board_list", { kind: "boards" })).error.message, /switched this tool off/);
  assert(await page.getByRole("switch", { name: "console_close" }).isDisabled());
  await shows("#tools .reason", "tools.console_close.enabled");
  await picture("tools");
  await page.keyboard.press("Space");
  await toggle(true).waitFor();
  assert.equal((await call("board_list", { kind: "boards" })).status, "done");
  await page.getByRole("link", { name: "Console" }).click();
});

test("the theme follows the system until it is chosen", async () => {
  const isDark = () => page.evaluate(() => /^rgb\(\d\d?,/.test(getComputedStyle(document.body).backgroundColor));
  assert(!(await isDark()));
  await page.getByRole("button", { name: "Dark theme" }).click();
  await page.reload();
  assert(await isDark());
  await page.getByRole("button", { name: "Light theme" }).click();
  await page.emulateMedia({ colorScheme: "dark" });
  await shows("#theme", "Light theme");
  await page.emulateMedia({ colorScheme: "light" });
});

test("the boot is charted, and a stage leads to its place in the log", async () => {
  await page.locator("#sessions button", { hasText: "serial_1" }).click();
  // Until this session's boots have come, the rows are those drawn for the SSH session, whose bars lead nowhere.
  const kernel = page.locator("#boots .bar.kernel:enabled");
  await kernel.waitFor();
  await shows("#boots .state", "up");
  const [before, bar] = [await page.locator("#boots .bar.bootloader").boundingBox(), await kernel.boundingBox()];
  assert(before && bar && bar.width > 10 && Math.abs(before.x + before.width - bar.x) < 6);
  await kernel.click();
  await shows("#log mark", /Starting kernel|Booting Linux/);
  await page.keyboard.press("Escape");
});

test("a board that the debugger has halted shows its stop, until it runs again", async () => {
  const { stop } = await call("debug_run", { action: "halt" });
  await shows("#session-state", "halted");
  await shows("#stops", `#0 ${stop.frames[0].address}`);
  await picture("halted");
  await call("debug_run", { action: "detach" });
  await page.locator("#stops-panel").waitFor({ state: "hidden" });
  await shows("#session-state", "shell");
});

test("a panic raises an alert, which leads to its place in the log", async () => {
  await call("console_run", { command: "uname -srm; free -m" });
  await type("echo c > /proc/sysrq-trigger");
  const alert = page.locator("#alerts .row.fatal", { hasText: "kernel panic" });
  await alert.waitFor();
  await shows("#session-state", "crashed");
  await shows(".xterm-rows", "end Kernel panic");
  await picture("terminal");
  await alert.press("Enter");
  await shows("#log mark", "Kernel panic - not syncing");
  const [mark, log] = [await page.locator("#log mark").boundingBox(), await page.locator("#log").boundingBox()];
  assert(mark && log && mark.y > log.y && mark.y < log.y + log.height);
  await picture("log");
});
