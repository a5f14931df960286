// Fetches the game's moments as they come, and plays each one's frames on the browser's own clock.

import { drawScene } from "./scenes.js";

const VALUES_SHOWN = 200;
const MOST_SECONDS_BEHIND = 1;
const FRAME_SIDE = 84;

const element = (id) => document.getElementById(id);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

const queue = [];
let current = null;
let values = [];
let paused = false;
let connected = false;

async function decode(url) {
  if (typeof url !== "string") return null;
  const image = Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

async function withImages(moment) {
  const [screens, frameStack] = await Promise.all([moment.screens, moment.observation].map(decode));
  return { ...moment, screens, frameStack };
}

async function listen() {
  for (let seen = ""; ; ) {
    try {
      // The game waits while nobody asks.
      while (document.hidden) await sleep(200);
      const news = await (await fetch(`news?seen=${seen}`)).json();
      ({ seen, paused } = news);
      queue.push(...(await Promise.all(news.moments.map(withImages))));
      connected = true;
    } catch {
      [seen, connected] = ["", false];
    }
    showStatus();
    if (!connected) await sleep(1000);
  }
}

function animate(now) {
  const backlog = () => queue.reduce((sum, moment) => sum + moment.seconds, 0);
  while (queue.length > 0 && (!current || now >= current.end || backlog() > MOST_SECONDS_BEHIND)) {
    // A moment that came in time starts where the last one ended, so that no time is lost.
    const start = current && Math.abs(now - current.end) < 50 ? Math.min(now, current.end) : now;
    current = { ...queue.shift(), start };
    current.end = start + 1000 * current.seconds;
    showMoment(current);
  }
  if (current?.screens) showScreen(current, (now - current.start) / (current.end - current.start));
  requestAnimationFrame(animate);
}

function showScreen({ screens, frames }, share) {
  const [canvas, height] = [element("screen"), screens.height / frames];
  if (canvas.height !== height) Object.assign(canvas, { width: screens.width, height });
  const frame = Math.min(Math.floor(share * frames), frames - 1);
  canvas.getContext("2d").drawImage(screens, 0, -frame * height);
}

function showMoment(moment) {
  const trained = moment.trained_steps?.toLocaleString("en");
  const texts = {
    env: moment.env,
    checkpoint: moment.checkpoint,
    trained: trained ? `, trained for ${trained} steps` : "",
    score: moment.score,
    value: moment.value.toFixed(2),
    "step-number": moment.step,
    game: moment.game,
    "mean-score": moment.mean_score?.toFixed(1) ?? "–",
  };
  for (const [id, text] of Object.entries(texts)) {
    // Rewriting the same text would clear the user's selection.
    if (element(id).textContent !== `${text}`) element(id).textContent = text;
  }
  document.title = `${moment.env} – paac`;
  if (!moment.screens) drawScene(element("screen"), moment.env, moment.observation);
  showActions(moment);
  showValues(moment);
  showObservation(moment);
  showStatus();
}

function showActions({ action_names: names, probabilities, action }) {
  const list = element("actions");
  if (list.children.length !== names.length) {
    list.replaceChildren(...names.map(() => element("action").content.cloneNode(true)));
  }
  probabilities.forEach((probability, index) => {
    const row = list.children[index];
    const [name, track, number] = row.children;
    name.textContent = names[index];
    number.textContent = track.firstChild.style.width = `${(100 * probability).toFixed(1)}%`;
    row.classList.toggle("chosen", index === action);
  });
}

function showValues({ step, value }) {
  values = step === 0 ? [value] : [...values.slice(1 - VALUES_SHOWN), value];
  const [lowest, highest] = [Math.min(0, ...values), Math.max(0, ...values)];
  const points = values.map((value, at) => `${at},${(highest - value) / (highest - lowest || 1)}`);
  element("values").setAttribute("points", points.join(" "));
}

function showObservation({ frameStack, observation, screens }) {
  element("frames").hidden = !frameStack;
  const asByte = (byte) => byte.toString(16).padStart(2, "0");
  const asFloat = (number) => number.toFixed(3).padStart(7);
  element("numbers").textContent = frameStack ? "" : observation.map(screens ? asByte : asFloat).join(" ");
  const [pen, side] = [element("frames").getContext("2d"), FRAME_SIDE];
  for (let age = 0; frameStack && age < frameStack.height / side; age++) {
    pen.drawImage(frameStack, 0, age * side, side, side, age * (side + 4), 0, side, side);
  }
}

function showStatus() {
  const playing = current?.is_over ? "Game over" : paused ? "Paused" : "";
  element("status").textContent = connected ? playing : "paac has stopped; waiting for it";
  element("pause").textContent = paused ? "Play" : "Pause";
}

const send = (control) => fetch(control, { method: "POST" }).catch(() => {});
element("pause").onclick = () => send(paused ? "play" : "pause");
element("step").onclick = () => send("step");
addEventListener("keydown", (event) => {
  const button = { " ": "pause", ArrowRight: "step" }[event.key];
  if (!button || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  // Or the key would press the button that has the focus, too.
  document.activeElement.blur();
  element(button).click();
});

listen();
requestAnimationFrame(animate);
