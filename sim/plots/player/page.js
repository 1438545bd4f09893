// Plays the tables of script.py on the plots of charts.py. Text is only ever set as textContent.
"use strict";

const SECONDS_IN_VIEW = 12; // Real seconds that an element takes to cross an agent's plot.
const NUDGE = 1 + 1e-10; // Times are rounded, and what happens at a time counts by then.
const MOST_DOTS = 60;
const MOST_CHIPS = 12;
const byId = (id) => document.getElementById(id);

// Tables

const stops = (table) => table.stop ?? table.start;

/** The numbers of the rows that overlap a stretch of time. */
function during(table, from, to) {
  const ends = stops(table);
  const rows = [];
  table.start.forEach((start, row) => start <= to && ends[row] >= from && rows.push(row));
  return rows;
}

const covering = (table, now) => during(table, now, now).filter((row) => stops(table)[row] > now);

function interpolate(xs, ys, x) {
  let low = 0;
  let high = xs.length - 1;
  if (x >= xs[high]) return ys[high];
  if (x < xs[low]) return ys[low];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (xs[middle] <= x) low = middle;
    else high = middle;
  }
  return ys[low] + ((ys[high] - ys[low]) * (x - xs[low])) / (xs[high] - xs[low]);
}

const arrivedBy = ({ arrivals }, time) => interpolate(arrivals.times, arrivals.counts, time);
const arrivalOf = ({ arrivals }, count) => interpolate(arrivals.counts, arrivals.times, count * (1 - 1e-14));

/** A counter's total. A trace counts elements by the stretch, so inside one it is an estimate. */
function total(agent, { key, rows }, now) {
  let value = 0;
  let isEstimate = false;
  for (const row of during(rows, -Infinity, now)) {
    let amount = rows.amount?.[row] ?? 1;
    if (stops(rows)[row] > now && key === "money") {
      amount *= (now - rows.start[row]) / (rows.stop[row] - rows.start[row]);
    } else if (stops(rows)[row] > now) {
      const before = arrivedBy(agent, rows.start[row]);
      const share = (arrivedBy(agent, now) - before) / (arrivedBy(agent, rows.stop[row]) - before);
      amount = Math.floor(amount * (share || 0) + 1e-6);
      isEstimate ||= now - rows.start[row] > 1e-9 * now;
    }
    value += amount;
  }
  return { value, isEstimate };
}

function timeSpent({ rows }, now) {
  return rows.start.reduce((sum, time, row) => sum + Math.max(Math.min(rows.stop[row], now) - time, 0), 0);
}

// Text

const number = (value, digits = 0) => value.toLocaleString("en", { maximumFractionDigits: digits });

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const first = units.findIndex(([size]) => seconds >= size);
  if (first < 0 || first === 3) return `${Number(seconds.toPrecision(3))} s`;
  const [[large, name], [small, smallName]] = units.slice(first);
  const rest = Math.floor((seconds % large) / small);
  return `${number(Math.floor(seconds / large))} ${name}` + (rest ? ` ${rest} ${smallName}` : "");
}

function clock(run, now) {
  if (!run.has_weekdays) return duration(now);
  const day = Math.floor(now / 86400);
  const weekday = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"][day % 7];
  const time = new Date((now % 86400) * 1000).toISOString().slice(11, 16);
  return `${weekday} ${time}, week ${Math.floor(day / 7) + 1}`;
}

function element(className, ...children) {
  const made = Object.assign(document.createElement("span"), { className });
  made.append(...children);
  return made;
}

// Agents

/** How far ahead an agent sees: as far as its channel reaches, or else as far as it has read. */
function edgeOfSight(agent, now) {
  if (!agent.reach) return agent.peeks.stop[covering(agent.peeks, now).at(-1)] ?? now;
  const { elements = Infinity, seconds = Infinity } = agent.reach;
  return Math.min(arrivalOf(agent, Math.floor(arrivedBy(agent, now)) + elements) * NUDGE, now + seconds);
}

function showStage(run, agent, present, past) {
  const now = Math.min(present, agent.stop); // An agent that has ended keeps its last picture.
  const from = Math.max(now - past, run.start);
  const fill = (name, table, rows = table.start.keys(), until = now) => {
    const source = agent.plot.get_model_by_name(name);
    const columns = { ...table, stop: stops(table) };
    const inView = (time) => Math.min(Math.max(time, from - past / 50), until) / run.unit;
    const numbers = [...rows];
    const cells = (key) => numbers.map((row) => columns[key][row]);
    const data = Object.fromEntries(Object.keys(source.data).map((key) => [key, cells(key)]));
    source.data = { ...data, start: data.start.map(inView), stop: data.stop.map(inView) };
  };
  const right = from + past * (1 + run.ahead);
  agent.plot.get_model_by_name("view").setv({ start: from / run.unit, end: right / run.unit });
  fill("now", { start: [now], text: [present > agent.stop ? "end" : "now"] });

  const edge = Math.max(Math.min(edgeOfSight(agent, now), right), now);
  const ahead = { start: [now], stop: [edge], text: ["sees ahead"] };
  fill("window", ahead, edge > now ? [0] : [], edge);
  if (agent.hold) {
    const oldest = Math.max(now - agent.hold, from);
    const text = now - oldest > past / 4 ? "held" : "";
    fill("hold", { start: [oldest], stop: [now], text: [text] });
  }

  const belt = { start: [], stop: [], colour: [] };
  for (const { spans, colour } of agent.activities) {
    for (const row of during(spans, from, now)) {
      belt.start.push(spans.start[row]);
      belt.stop.push(spans.stop[row]);
      belt.colour.push(colour);
    }
  }
  fill("belt", belt);
  const dots = [];
  const first = Math.floor(arrivedBy(agent, from) / run.stride) + 1;
  for (let count = first * run.stride; count <= arrivedBy(agent, edge) + 1e-6; count += run.stride) {
    dots.push(arrivalOf(agent, count));
  }
  fill("dots", { start: dots }, dots.keys(), edge);

  const { passing, bars, selections } = agent;
  fill("passing", passing, during(passing, from, now));
  fill("coming", passing, during(passing, now, edge).filter((row) => passing.start[row] > now), edge);
  fill("bars", bars, during(bars, from, now));
  const made = during(selections, from, now).filter((row) => selections.stop[row] <= now);
  fill("scored", selections, made.filter((row) => selections.score[row] !== null));
  fill("unscored", selections, made.filter((row) => selections.score[row] === null));
}

function showAgent(agent, now) {
  const find = (selector) => agent.card.querySelector(selector);
  let doing = agent.activities.find(({ spans }) => covering(spans, now).length);
  if (now < agent.start) doing = { sentence: "Not started yet." };
  if (now >= agent.stop) doing = { sentence: agent.ending };
  find(".doing").textContent = doing?.sentence ?? "Idle.";
  find(".doing").style.borderColor = doing?.colour ?? "#fff";

  const { selections, notes } = agent;
  const last = selections.stop.findLastIndex((time) => time <= now);
  const latest = `Selection ${last + 1}: ${selections.name[last]}${selections.why[last]}`;
  find(".latest").textContent = last < 0 ? "Nothing selected yet." : latest;
  find(".remark").textContent = notes.text[during(notes, -Infinity, now).at(-1)] ?? "";

  const until = Math.min(now, agent.stop * (1 + 1e-9));
  const write = ({ key }, value, textContent) =>
    Object.assign(find(`[data-counter="${key}"]`), { value, textContent });
  for (const counter of agent.counters) {
    const { value, isEstimate } = total(agent, counter, until);
    const digits = Math.abs(value) < 0.1 ? 6 : 2; // A price may be a fraction of a cent.
    write(counter, value, (isEstimate ? "≈ " : "") + number(Math.abs(value), digits));
  }
  for (const timer of agent.timers) {
    const seconds = timeSpent(timer, until);
    write(timer, seconds, duration(seconds > 1e-9 * now ? seconds : 0));
  }
}

// Oracles

function showDesk({ agents }, desk, now) {
  const { stays } = desk;
  const name = (row) => {
    const agent = agents[stays.agent[row]];
    const item = agent.selections.name[stays.ticket[row] - 1];
    return agents.length > 1 ? `${agent.name}: ${item}` : item;
  };
  const chip = (row, className, done = 0) => {
    const made = element(className, name(row));
    const { colour } = agents[stays.agent[row]];
    made.style.borderColor = colour;
    made.style.background = `linear-gradient(to right, ${colour}55 ${100 * done}%, #fff 0)`;
    return made;
  };
  const present = covering(stays, now);
  const waiting = present.filter((row) => stays.dequeued[row] > now);
  // A priority changes the order of those that will be served. The others keep their places.
  const served = waiting.filter((row) => stays.staff[row]).sort((a, b) => stays.dequeued[b] - stays.dequeued[a] || b - a);
  const queue = waiting.map((row) => (stays.staff[row] ? served.pop() : row));
  const work = new Map(present.filter((row) => stays.dequeued[row] <= now).map((row) => [stays.staff[row], row]));
  const cells = [
    element("line queue", `queue (${number(queue.length)})`),
    element("line", ...queue.slice(0, MOST_CHIPS).map((row) => chip(row, "chip"))),
  ];
  for (const person of desk.people.slice(0, MOST_CHIPS)) {
    const row = work.get(person.name);
    let doing = element("note", person.duty && !covering(person.duty, now).length ? "off duty" : "free");
    if (row !== undefined) {
      const done = (now - stays.dequeued[row]) / (stays.stop[row] - stays.dequeued[row]);
      doing = chip(row, "chip work", done);
    }
    cells.push(element("line person", person.name), element("line", doing));
  }
  const rest = desk.people.slice(MOST_CHIPS);
  if (rest.length + desk.unneeded > 0) {
    const busy = rest.filter((person) => work.has(person.name)).length;
    cells.push(element("line", `${number(rest.length + desk.unneeded)} more`), element("note", busy ? `${busy} at work` : "not at work"));
  }
  desk.card.querySelector(".seats").replaceChildren(...(desk.is_instant ? [element("instant", "Answers come at once.")] : cells));

  let last = -1;
  stays.stop.forEach((time, row) => time <= now && !(time < stays.stop[last]) && (last = row));
  desk.card.querySelector(".latest").textContent = last < 0 ? "" : `Latest: ${name(last)} → ${stays.ending[last]}`;
}

// Controls

/** The least of ..., 0.5, 1, 2, 5, 10, ... that is at least a value. */
function roundUp(value) {
  const power = Math.floor(Math.log10(value));
  return [1, 2, 5, 10].map((step) => Number(`${step}e${power}`)).find((round) => round >= value);
}

async function embed(item, place) {
  const views = await Bokeh.embed.embed_item(structuredClone(item), place);
  return views.roots[0].model.document;
}

async function main() {
  const bytes = atob(byId("run").textContent);
  const packed = new Uint8Array(bytes.length).map((_, place) => bytes.charCodeAt(place));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const run = await new Response(unpacked).json();
  const agents = run.worlds.flatMap((world) => world.agents);
  const desks = run.worlds.flatMap((world) => world.desks);
  document.querySelectorAll(".agent").forEach((card, place) => (agents[place].card = card));
  document.querySelectorAll(".desk").forEach((card, place) => (desks[place].card = card));
  for (const agent of agents) agent.plot = await embed(run.stage, agent.card.querySelector(".stage"));
  const timeline = await embed(run.timeline, byId("timeline"));

  const [play, slider, speed] = ["play", "time", "speed"].map(byId);
  Object.assign(slider, { min: run.start, max: run.end });
  const usual = roundUp(run.past / SECONDS_IN_VIEW / 1.5);
  const fastest = Math.max((2.5 * (run.end - run.start)) / SECONDS_IN_VIEW, usual);
  for (let factor = roundUp(usual / 101); factor <= fastest; factor = roundUp(1.5 * factor)) {
    speed.add(new Option(`× ${number(factor, 12)}`, factor, false, factor === usual));
  }
  const rates = agents.map(({ arrivals }) => arrivals.counts.at(-1) / (arrivals.times.at(-1) - run.start || 1));

  let now = run.opening;
  function show(time) {
    slider.value = now = Math.min(Math.max(time, run.start), run.end);
    const moment = now * NUDGE;
    const past = speed.value * SECONDS_IN_VIEW;
    run.stride = roundUp(Math.max((past * Math.max(...rates)) / MOST_DOTS, 1));
    byId("stride").textContent = run.stride > 1 ? `, ${number(run.stride)} to a dot` : "";
    byId("clock").textContent = clock(run, moment);
    timeline.get_model_by_name("cursor").location = now / run.unit;
    for (const agent of agents) {
      showAgent(agent, moment);
      showStage(run, agent, moment, past);
    }
    for (const world of run.worlds) world.desks.forEach((desk) => showDesk(world, desk, moment));
  }

  let frame = null;
  function pause() {
    cancelAnimationFrame(frame);
    frame = null;
    play.textContent = "Play";
  }
  function advance(since) {
    frame = requestAnimationFrame(() => {
      const stamp = performance.now();
      const seconds = Math.min(stamp - since, 500) / 1000; // A hidden tab gets no frames.
      show(now + seconds * speed.value);
      if (now < run.end) advance(stamp);
      else pause();
    });
  }
  play.onclick = () => {
    if (frame !== null) return pause();
    if (now >= run.end) show(run.start);
    play.textContent = "Pause";
    advance(performance.now());
  };
  slider.oninput = () => show(Number(slider.value));
  speed.onchange = () => show(now);
  byId("restart").onclick = () => show(run.start);
  byId("step").onclick = () => {
    pause();
    const later = agents.map(({ selections }) => selections.stop.find((time) => time > now * NUDGE));
    show(Math.min(...later.map((time) => time ?? run.end)));
  };
  timeline.get_model_by_name("timeline").on_event("tap", ({ x }) => show(x * run.unit));
  show(now);
  play.disabled = false;
}

main();
