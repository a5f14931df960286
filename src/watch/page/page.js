// Fetches the game's snapshots as they come, and plays each one's frames on the browser's own clock.

import { element, setText, showActions, showObservation, showValue } from "./panels.js";
import { drawScene } from "./scenes.js";

const MOST_SECONDS_BEHIND = 1;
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
let paused = false;
let trouble = null;
let awaitsStep = false;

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
    ({ seen, paused } = news);
    queue.push(...(await Promise.all(news.snapshots.map(withImages))));
    element("warning").hidden = !news.warning;
    setText(element("warning"), news.warning ? `Note: ${news.warning}` : "");
    showStatus();
  }
}

function animate(now) {
  const backlog = () => queue.reduce((sum, snapshot) => sum + snapshot.seconds, 0);
  while (queue.length > 0 && (!current || now >= current.end || backlog() > MOST_SECONDS_BEHIND)) {
    // A snapshot that came in time starts where the last one ended, so that no time is lost.
    const start = current && Math.abs(now - current.end) < 50 ? Math.min(now, current.end) : now;
    current = { ...queue.shift(), start };
    current.end = start + 1000 * current.seconds;
    showSnapshot(current);
  }
  if (current?.screens) showScreen(current, (now - current.start) / (current.end - current.start));
  requestAnimationFrame(animate);
}

function showScreen({ screens, frames }, share) {
  const [canvas, height] = [element("screen"), screens.height / frames];
  const { width } = screens;
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const frame = Math.min(Math.floor(share * frames), frames - 1);
  canvas.getContext("2d").drawImage(screens, 0, -frame * height);
}

function showSnapshot(snapshot) {
  const trained = snapshot.trained_steps?.toLocaleString("en");
  const texts = {
    env: snapshot.env,
    checkpoint: snapshot.checkpoint,
    trained: trained ? `, trained for ${trained} steps` : "",
    score: Number(snapshot.score.toFixed(2)),
    "step-number": snapshot.step,
    episode: snapshot.episodes ? `${snapshot.episode} of ${snapshot.episodes}` : snapshot.episode,
    "mean-score": snapshot.mean_score?.toFixed(1) ?? "–",
  };
  for (const [id, text] of Object.entries(texts)) setText(element(id), text);
  document.title = `${snapshot.env} – paac`;
  awaitsStep = false;
  if (!snapshot.screens) drawScene(element("screen"), snapshot.env, snapshot.observation);
  showActions(snapshot);
  showValue(snapshot);
  showObservation(snapshot);
  showStatus();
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

const send = (control) => fetch(control, { method: "POST" }).catch(() => {});
element("pause").onclick = () => send(paused ? "play" : "pause");
element("step").onclick = () => {
  awaitsStep = true;
  send("step");
};
addEventListener("keydown", (event) => {
  const focused = event.target.closest("button");
  const button = { " ": focused ?? element("pause"), Enter: focused, ArrowRight: element("step") }[event.key];
  if (!button || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // A held key toggles once, and steps no faster than the steps are shown.
  if (!event.repeat || (button === element("step") && !awaitsStep)) button.click();
});
// Some browsers press the focused button when Space comes up, though its keydown was handled.
addEventListener("keyup", (event) => event.key === " " && event.preventDefault());

listen();
requestAnimationFrame(animate);
