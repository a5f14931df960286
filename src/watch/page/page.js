// Fetches the game's snapshots as they come, and plays each one's frames on the browser's own clock.

import { actionsPanel } from "./actions.js";
import { chartPanel } from "./chart.js";
import { observationPanel } from "./observation.js";
import { drawScene } from "./scenes.js";
import { element, setText } from "./text.js";

const MOST_SECONDS_BEHIND = 1;
// A wider screen is a drawing, and not pixel art.
const WIDEST_PIXELATED = 320;
// paac answers within half a second, even when it has no news.
const PATIENCE_MILLISECONDS = 3000;
const TROUBLES = {
  silent: "paac is not answering: it is suspended, or the connection has stalled",
  stopped: "paac has stopped",
  restarted: "paac was started again; open the new address that it printed",
};

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isLast = (snapshot) => snapshot?.is_over && snapshot.episode === snapshot.episodes;

const queue = [];
let current = null;
let panels = [];
let trouble = null;
let paused = false;
// paac is always a little ahead, so this page's own Pause holds back what is queued or on its way.
// This is how many more snapshots may be shown.
let allowance = Infinity;
// paac's number for this page's latest control, or Infinity while that is on its way.
let ownControl = -1;
let sending = Promise.resolve();

async function decode(url) {
  if (typeof url !== "string") return null;
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

async function withImages(snapshot) {
  const [screens, frameStack] = await Promise.all([snapshot.screens, snapshot.observation].map(decode));
  return { ...snapshot, screens, frameStack };
}

// Gives the news, or null with `trouble` saying why there is none.
async function fetchNews(seen) {
  // The request is left open, so that the page goes on as soon as paac does.
  const timer = setTimeout(() => setTrouble(TROUBLES.silent), PATIENCE_MILLISECONDS);
  try {
    const response = await fetch(`news?seen=${seen}`);
    const news = response.ok ? await response.json() : null;
    setTrouble(news ? null : TROUBLES.restarted);
    return news;
  } catch {
    setTrouble(TROUBLES.stopped);
    return null;
  } finally {
    clearTimeout(timer);
  }
}

async function listen() {
  for (let seen = ""; !isLast(queue.at(-1) ?? current); ) {
    // The game waits while nobody asks.
    while (document.hidden) await sleep(200);
    const news = await fetchNews(seen);
    if (!news) {
      await sleep(1000);
      continue;
    }
    seen = news.seen;
    (await Promise.all(news.snapshots.map(withImages))).forEach(enqueue);
    // Another viewer's control counts only if it came after this page's own.
    if (news.controls > ownControl) [paused, allowance] = [news.paused, Infinity];
    element("warning").hidden = !news.warning;
    setText(element("warning"), news.warning ? `Note: ${news.warning}` : "");
    showStatus();
  }
}

// A new agent is shown at once, even while paused, and nothing more of the one before it.
function enqueue(snapshot) {
  if (snapshot.agent === current?.agent) {
    queue.push(snapshot);
    return;
  }
  queue.length = 0;
  if (allowance < Infinity) allowance = 0;
  panels = [actionsPanel, chartPanel, observationPanel].map((panel) => panel(snapshot));
  show(snapshot, performance.now());
}

function animate(now) {
  // A page that has fallen behind, as a hidden one does, skips to the present.
  const isBehind = queue.reduce((sum, snapshot) => sum + snapshot.seconds, 0) > MOST_SECONDS_BEHIND;
  for (; queue.length > 0 && allowance > 0 && (isBehind || now >= current.end); allowance--) {
    // A snapshot that came in time starts where the last one ended, so that no time is lost.
    show(queue.shift(), Math.abs(now - current.end) < 50 ? Math.min(now, current.end) : now);
  }
  if (current?.screens) showScreen(current, Math.max(now - current.start, 0) / (current.end - current.start));
  requestAnimationFrame(animate);
}

function showScreen({ screens, frames }, share) {
  const [canvas, height] = [element("screen"), screens.height / frames];
  const { width } = screens;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  canvas.classList.toggle("smooth", width > WIDEST_PIXELATED);
  const frame = Math.min(Math.floor(share * frames), frames - 1);
  canvas.getContext("2d").drawImage(screens, 0, -frame * height);
}

function show(snapshot, start) {
  current = { ...snapshot, start, end: start + 1000 * snapshot.seconds };
  const trained = snapshot.trained_steps?.toLocaleString("en");
  const texts = {
    env: snapshot.env,
    checkpoint: snapshot.checkpoint,
    trained: trained ? `, trained for ${trained} steps` : "",
    score: snapshot.score_text,
    "step-number": snapshot.step,
    episode: snapshot.episodes ? `${snapshot.episode} of ${snapshot.episodes}` : snapshot.episode,
    "mean-score": snapshot.mean_score_text ?? "–",
    stalls: snapshot.stalls ?? "",
  };
  for (const [id, text] of Object.entries(texts)) setText(element(id), text);
  element("stalled").hidden = !snapshot.is_stalled;
  document.title = `${snapshot.env} – paac`;
  if (snapshot.scene) drawScene(element("screen"), snapshot.scene);
  document.body.classList.toggle("no-screen", !snapshot.screens && !snapshot.scene);
  panels.forEach((panel) => panel(snapshot));
  document.querySelectorAll("dd").forEach(keepWidth);
  showStatus();
}

// A tile only ever widens, so that the page does not jump as its figures change.
function keepWidth(tile) {
  const { length } = tile.innerText;
  if (length <= Number(tile.dataset.longest ?? 0)) return;
  const range = document.createRange();
  range.selectNodeContents(tile);
  tile.dataset.longest = length;
  tile.style.minWidth = `${range.getBoundingClientRect().width}px`;
}

function setTrouble(text) {
  trouble = text;
  showStatus();
}

function showStatus() {
  const done = current?.episodes === 1 ? "The episode is done" : `All ${current?.episodes} episodes are done`;
  const playing = current?.is_over ? "Episode over" : paused ? "Paused" : "";
  setText(element("status"), isLast(current) ? done : (trouble ?? playing));
  element("status").classList.toggle("trouble", Boolean(trouble));
  setText(element("pause"), paused ? "Play" : "Pause");
  element("pause").disabled = element("step").disabled = Boolean(trouble || isLast(current));
}

// Controls go one after another, so that paac gets them in order.
function send(control) {
  [paused, ownControl] = [control !== "play", Infinity];
  const post = async () => (await fetch(control, { method: "POST" })).json();
  const sent = sending.then(post).catch(() => -1);
  sending = sent;
  sent.then((number) => {
    if (sending === sent) ownControl = number;
  });
  showStatus();
}

element("pause").onclick = () => {
  allowance = paused ? Infinity : 0;
  send(paused ? "play" : "pause");
};
element("step").onclick = () => {
  allowance = allowance < Infinity ? allowance + 1 : 1;
  send(queue.length < allowance ? "step" : "pause");
};
addEventListener("keydown", (event) => {
  const focused = event.target.closest("button");
  const button = { " ": focused ?? element("pause"), Enter: focused, ArrowRight: element("step") }[event.key];
  if (!button || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // A held key toggles once, and steps no faster than the steps are shown.
  if (!event.repeat || (button === element("step") && allowance === 0)) button.click();
});
// Some browsers press the focused button when Space comes up, though its keydown was handled.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

listen();
requestAnimationFrame(animate);
