// Zoomable lanes. Labels and tracks are DOM elements, so that long names wrap; items are drawn on a canvas
// over the tracks, which stays fast with tens of thousands of turns.

import { createElement } from "./dom.js";
import { clamp, findMax, formatTimestamp, selectTickStep } from "./format.js";
import { describeItem, getDuration } from "./lanes.js";

const AXIS_HEIGHT = 26;
const TRACK_HEIGHT = 24;
const MIN_VIEW_SECONDS = 2;
const STRIPED_RISK = 0.5;
const TIME_STEPS = [0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];

export class Timeline {
  // `groups` is [{ title, lanes }], `duration` is in seconds, and `onSelect(item)` runs when an item is clicked.
  constructor(groups, duration, player, onSelect) {
    const endTimes = groups.flatMap(({ lanes }) => lanes.flatMap(({ items }) => items.map(({ end }) => end)));
    Object.assign(this, { player, onSelect, duration: findMax(endTimes, duration || 1), viewStart: 0, selectedItem: null });
    this.viewDuration = this.duration;
    this.canvas = createElement("canvas", {
      tabindex: 0, role: "application", "aria-label": "Timeline", "aria-describedby": "timeline-help",
      onkeydown: (event) => this.handleKey(event),
      onpointerdown: (event) => this.handlePointerDown(event),
      onpointermove: (event) => this.handlePointerMove(event),
      onpointerleave: () => this.updateReadout(this.selectedItem),
      onclick: (event) => this.handleClick(event),
    });
    this.canvas.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    this.playhead = createElement("div.playhead", { hidden: "" });
    this.readout = createElement("p.readout", { role: "status" });
    this.scrollbar = createElement("input.scrollbar", {
      type: "range", min: 0, step: "any", "aria-label": "Scroll the timeline",
      oninput: () => this.setView(Number(this.scrollbar.value)),
    });
    const createButton = (label, text, onclick) => createElement("button", { type: "button", "aria-label": label, onclick }, text);
    this.controls = createElement("div.buttons", {},
      createButton("Zoom out", "−", () => this.zoom(2)),
      createButton("Zoom in", "+", () => this.zoom(0.5)),
      createButton("Fit the whole recording", "Fit", () => this.setView(0, this.duration)));
    this.grid = createElement("div.lanes", { style: { paddingTop: `${AXIS_HEIGHT}px` } },
      createElement("div.plot", {}, this.canvas, this.playhead));
    this.element = createElement("div.timeline", {}, this.grid, this.scrollbar, this.readout);
    this.setGroups(groups);
    new ResizeObserver(() => this.setView(this.viewStart)).observe(this.canvas);
    player.addEventListener("timeupdate", () => this.followPlayback());
  }

  // Replaces the lanes, and keeps the zoom and the selection.
  setGroups(groups) {
    for (const row of this.grid.querySelectorAll(".group, .lane, .track")) row.remove();
    this.tracks = [];
    for (const { title, lanes } of groups.filter((group) => group.lanes.length)) {
      this.grid.append(createElement("div.group", {}, title));
      for (const lane of lanes) {
        const element = createElement("div.track", { style: { height: `${TRACK_HEIGHT}px` } });
        this.tracks.push({ lane, element });
        this.grid.append(createElement("div.lane", {}, lane.label), element);
      }
    }
    this.draw();
  }

  convertTimeToX(time) { return ((time - this.viewStart) / this.viewDuration) * this.canvas.clientWidth; }
  convertXToTime(x) { return this.viewStart + (x / this.canvas.clientWidth) * this.viewDuration; }
  isInView(time) { return time >= this.viewStart && time <= this.viewStart + this.viewDuration; }
  updateReadout(item) { this.readout.textContent = item ? describeItem(item) : ""; }

  setView(start, duration = this.viewDuration) {
    this.viewDuration = clamp(duration, MIN_VIEW_SECONDS, this.duration);
    const maxStart = this.duration - this.viewDuration;
    this.viewStart = clamp(start, 0, maxStart);
    Object.assign(this.scrollbar, { max: maxStart, value: this.viewStart, disabled: maxStart <= 0 });
    this.draw();
  }

  // Multiplies the visible duration by `factor`; `anchorTime` keeps its position on screen.
  zoom(factor, anchorTime = this.getAnchorTime()) {
    const duration = clamp(this.viewDuration * factor, MIN_VIEW_SECONDS, this.duration);
    this.setView(anchorTime - ((anchorTime - this.viewStart) * duration) / this.viewDuration, duration);
  }

  getAnchorTime() {
    const time = this.selectedItem ? (this.selectedItem.start + this.selectedItem.end) / 2 : NaN;
    return this.isInView(time) ? time : this.viewStart + this.viewDuration / 2;
  }

  // Highlights `item`, and scrolls and zooms until it is visible.
  selectItem(item) {
    this.selectedItem = item;
    this.updateReadout(item);
    const isTooNarrow = this.convertTimeToX(item.end) - this.convertTimeToX(item.start) < 3;
    const duration = isTooNarrow ? Math.min(this.viewDuration, Math.max(30, 8 * getDuration(item))) : this.viewDuration;
    this.setView(!isTooNarrow && this.isInView(item.start) ? this.viewStart : item.start - duration / 4, duration);
  }

  findItem({ offsetX, offsetY }) {
    const track = this.tracks.find(({ element }) => Math.abs(offsetY - element.offsetTop - TRACK_HEIGHT / 2) <= TRACK_HEIGHT / 2 + 2);
    const time = this.convertXToTime(offsetX);
    const findWithin = (tolerance) => track?.lane.items.findLast(({ start, end }) => time >= start - tolerance && time <= end + tolerance);
    return findWithin(0) ?? findWithin(this.convertXToTime(4) - this.viewStart);
  }

  handlePointerDown(event) {
    this.drag = { x: event.clientX, viewStart: this.viewStart, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  handlePointerMove(event) {
    if (event.buttons && this.drag) {
      const deltaX = this.drag.x - event.clientX;
      this.drag.hasMoved ||= Math.abs(deltaX) > 4;
      if (this.drag.hasMoved) this.setView(this.drag.viewStart + this.convertXToTime(deltaX) - this.viewStart);
      return;
    }
    const item = this.findItem(event);
    this.canvas.style.cursor = item ? "pointer" : "";
    this.updateReadout(item ?? this.selectedItem);
  }

  handleClick(event) {
    if (this.drag?.hasMoved) return;
    const item = this.findItem(event);
    if (item) this.onSelect(item);
    else this.player.play(this.convertXToTime(event.offsetX));
  }

  // A vertical wheel event scrolls the page. A trackpad pinch arrives as a wheel event with `ctrlKey`.
  handleWheel(event) {
    if (event.ctrlKey || event.metaKey) this.zoom(2 ** (clamp(event.deltaY, -50, 50) / 100), this.convertXToTime(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.setView(this.convertXToTime(event.deltaX));
    else return;
    event.preventDefault();
  }

  handleKey(event) {
    const action = {
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      0: () => this.setView(0, this.duration),
      ArrowLeft: () => this.setView(this.viewStart - this.viewDuration / 4),
      ArrowRight: () => this.setView(this.viewStart + this.viewDuration / 4),
      " ": () => this.player.togglePlayback(),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  // Scrolls when a visible playhead passes the right edge. A view that the user moved elsewhere is left there.
  followPlayback() {
    const { currentTime } = this.player;
    if (!this.playhead.hidden && currentTime > this.viewStart + this.viewDuration) this.setView(currentTime);
    this.updatePlayhead();
  }

  updatePlayhead() {
    const { currentTime } = this.player;
    this.playhead.hidden = !currentTime || !this.isInView(currentTime);
    this.playhead.style.left = `${this.convertTimeToX(currentTime)}px`;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    Object.assign(this.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const context = this.canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(this.canvas);
    const getColor = (name) => style.getPropertyValue(`--${name}`);
    const pixelsPerSecond = width / this.viewDuration;
    const computeExtent = ({ start, end }) => {
      const left = Math.max((start - this.viewStart) * pixelsPerSecond, -8);
      return [left, Math.max(Math.min((end - this.viewStart) * pixelsPerSecond, width + 8) - left, 0.4)];
    };

    context.font = `11px ${style.fontFamily}`;
    const step = selectTickStep(this.viewDuration, width / 60, TIME_STEPS);
    for (let tick = Math.ceil(this.viewStart / step); tick * step < this.viewStart + this.viewDuration; tick++) {
      const x = Math.round((tick * step - this.viewStart) * pixelsPerSecond);
      const label = formatTimestamp(tick * step, step < 1 ? 1 : 0);
      context.fillStyle = getColor("border");
      context.fillRect(x, 6, 1, height);
      context.fillStyle = getColor("muted");
      if (x + 5 + context.measureText(label).width < width) context.fillText(label, x + 5, 16);
    }

    const stripePattern = createStripePattern(context, getColor("card"));
    for (const { lane, element: { offsetTop } } of this.tracks) {
      context.fillStyle = getColor(lane.color);
      for (const item of lane.items) {
        if (item.end < this.viewStart || item.start > this.viewStart + this.viewDuration) continue;
        const [left, itemWidth] = computeExtent(item);
        if (lane.drawsRisk) context.fillRect(left, offsetTop + TRACK_HEIGHT, Math.max(itemWidth, 1), -Math.max(TRACK_HEIGHT * item.risk, 1));
        else drawSegment(context, left, offsetTop, itemWidth, item.risk >= STRIPED_RISK && stripePattern);
      }
    }

    if (this.selectedItem) {
      const [left, itemWidth] = computeExtent(this.selectedItem);
      Object.assign(context, { fillStyle: getColor("selection"), strokeStyle: getColor("text") });
      context.fillRect(left, AXIS_HEIGHT, itemWidth, height);
      context.strokeRect(left, AXIS_HEIGHT, itemWidth, height - AXIS_HEIGHT - 1);
    }
    this.updatePlayhead();
  }
}

function drawSegment(context, left, trackTop, width, pattern) {
  if (width < 5) return context.fillRect(left, trackTop + 3, width, TRACK_HEIGHT - 6);
  context.beginPath();
  context.roundRect(left, trackTop + 3, width - 1, TRACK_HEIGHT - 6, 3);
  context.fill();
  if (!pattern) return;
  context.save();
  context.fillStyle = pattern;
  context.fill();
  context.restore();
}

function createStripePattern(context, color) {
  const tile = new OffscreenCanvas(6, 6).getContext("2d");
  Object.assign(tile, { strokeStyle: color, lineWidth: 1.6 });
  tile.stroke(new Path2D("M-1 7L7-1M-1 1L1-1M5 7L7 5"));
  return context.createPattern(tile.canvas, "repeat");
}
