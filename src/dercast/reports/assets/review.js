// The editor's entry point. The server owns the state; this module owns the selection and the keyboard.

import { ClipPlayer } from "./clip_player.js";
import { createElement } from "./dom.js";
import { clamp, formatTimestamp } from "./format.js";
import { SPEAKER_COLOR_COUNT, buildSpeakerLanes } from "./lanes.js";
import { requestState, sendRequest } from "./review_client.js";
import { promptForName, promptForSpeaker } from "./review_dialogs.js";
import { DIGIT_KEY_COUNT, createLineView, createProgress, createQueueView, createSpeakerView } from "./review_views.js";
import { Timeline } from "./timeline.js";

const QUEUE_ROW_COUNT = 6;
const SPLIT_PREVIEW_SECONDS = 3;
const DIALOG_COMMANDS = new Set(["assignByName", "rename", "merge"]);
const COMMAND_BY_KEY = {
  " ": ["togglePlayback"], enter: ["playLine"], a: ["accept"], r: ["reject"], n: ["assignByName"], s: ["split"],
  c: ["acceptConfident"], e: ["rename"], m: ["merge"], u: ["undo"], ",": ["playBeforeSplit"], ".": ["playAfterSplit"],
  arrowdown: ["selectNext"], arrowup: ["selectNext", -1], arrowleft: ["moveSplitTime", -0.1], arrowright: ["moveSplitTime", 0.1],
};

const getLineKey = ({ turnIndex, start }) => `${turnIndex}:${start}`;
const replaceContent = (element, children) => element.replaceChildren(...children.filter(Boolean));

class Editor {
  constructor(state, alertElement) {
    Object.assign(this, { alertElement, line: null, skippedKeys: new Set(), pendingCommand: Promise.resolve(), failureCount: 0, dialogCount: 0 });
    this.run = this.run.bind(this);
    this.player = new ClipPlayer(async (start, end) => (await sendRequest(`/api/audio?start=${start}&end=${end}`)).blob(), state.duration);
    this.timeline = new Timeline([], state.duration, this.player, (line) => this.run("selectLine", line));
    this.statusElement = createElement("p.subtitle", { role: "status", id: "status" }, `Each decision is saved to ${state.output}.`);
    this.cards = Object.fromEntries(["progress", "line", "speakers", "queue"].map((id) => [id, createElement("section.card", { id })]));
    this.element = createElement("div", {},
      createElement("h1", {}, state.id), this.statusElement,
      state.notes.map((note) => createElement("p.note", {}, note)),
      this.cards.progress, this.player.notice, this.player.element,
      createElement("div.columns", {}, this.cards.line, this.cards.speakers),
      createElement("section.card", {},
        createElement("div.toolbar", {}, createElement("h2", {}, "Timeline"), this.timeline.controls), this.timeline.element,
        createElement("p.help", { id: "timeline-help" }, "Striped lines have a risk of 50% or more. Click a line to edit it. ",
          createElement("span.keys", {}, "↑ and ↓ move through the queue, Enter replays, and ← and → move the split point, as does pausing."))),
      this.cards.queue);
    addEventListener("keydown", (event) => this.handleKey(event));
    // After a pointer's click, Space controls playback instead of clicking the button again.
    addEventListener("click", ({ detail, target }) => detail && target.closest("button")?.blur());
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.timeline.draw());
    this.setState(state);
    this.run("selectLine", state.queue[0], false);
  }

  get labels() { return this.state.speakers.map(({ label }) => label); }

  // Commands run in order, so that a key pressed during a request applies to the line that follows it.
  // A failure cancels the commands behind it, which were meant for another line.
  run(name, ...commandArguments) {
    const { failureCount } = this;
    const command = this.pendingCommand
      .then(() => failureCount === this.failureCount && this[name](...commandArguments))
      .catch((error) => {
        this.failureCount++;
        this.showAlert(error.message);
      })
      .then(() => {
        if (DIALOG_COMMANDS.has(name)) this.dialogCount--;
        this.element.ariaBusy = command !== this.pendingCommand;
      });
    if (DIALOG_COMMANDS.has(name)) this.dialogCount++;
    this.pendingCommand = command;
    this.element.ariaBusy = true;
  }

  handleKey(event) {
    const key = event.key.toLowerCase();
    // A name that is typed before its dialog opens must not run as commands.
    if (event.defaultPrevented || event.altKey || this.dialogCount) return;
    if (["enter", " "].includes(key) && event.target.closest("button")) return;
    const digitIndex = Number(event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1]) - 1; // By position, on any keyboard layout.
    let command = COMMAND_BY_KEY[key];
    if (digitIndex >= 0 && digitIndex < DIGIT_KEY_COUNT) command = [event.shiftKey ? "playSample" : "assignByIndex", digitIndex];
    if (event.ctrlKey || event.metaKey) command = key === "z" && !event.shiftKey && ["undo"];
    if (!command) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) this.run(...command);
  }

  showAlert(message) { Object.assign(this.alertElement, { textContent: message ?? "", hidden: !message }); }

  setState(state) {
    this.state = state;
    const { labels } = this; // A renamed speaker keeps its position in `labels`, and so its lane and color.
    this.colors = new Map(labels.map((label, index) => [label, `speaker-${index % SPEAKER_COLOR_COUNT}`]));
    const getPosition = ({ label }) => (this.colors.has(label) ? labels.indexOf(label) : labels.length);
    const lanes = buildSpeakerLanes(state.lines)
      .map((lane) => ({ ...lane, color: this.colors.get(lane.label) ?? lane.color }))
      .sort((first, second) => getPosition(first) - getPosition(second));
    this.timeline.setGroups([{ title: "Speakers", lanes }]);
    this.showAlert(state.save_error && `The decisions are saved, but ${state.output} is out of date. ${state.save_error}`);
  }

  render() {
    const focusedId = document.activeElement.matches(":focus-visible") && document.activeElement.id;
    const firstRow = Math.max(this.state.queue.indexOf(this.line) - 1, 0);
    const queueRows = this.state.queue.slice(firstRow, firstRow + QUEUE_ROW_COUNT);
    replaceContent(this.cards.progress, createProgress(this.state));
    replaceContent(this.cards.line, createLineView(this, this.run));
    replaceContent(this.cards.speakers, createSpeakerView(this, this.run));
    replaceContent(this.cards.queue, createQueueView(this, queueRows, this.run));
    this.cards.queue.hidden = !queueRows.length;
    if (focusedId) document.getElementById(focusedId)?.focus({ preventScroll: true });
  }

  // Returns the current part of the input turn that contains the time `start`.
  findLine({ turnIndex, start }) { return this.state.lines.findLast((line) => line.turnIndex === turnIndex && line.start <= start); }

  async selectLine(target, startsPlayback = true) {
    const line = target && this.findLine(target);
    this.player.stop();
    Object.assign(this, { line, splitTime: line && (line.changeTime ?? (line.start + line.end) / 2) });
    if (line) this.timeline.selectItem(line);
    this.render();
    if (!line) return;
    if (startsPlayback) this.playLine();
    if (line.changeTime != null) return;
    const { time } = await (await sendRequest(`/api/split-time?start=${line.start}&end=${line.end}`)).json();
    this.setSplitTime(time);
  }

  // A skipped line is offered again after every other line.
  selectNext(step = 1) {
    const { queue } = this.state;
    const index = queue.indexOf(this.line);
    if (index >= 0 && step > 0) this.skippedKeys.add(getLineKey(this.line));
    return queue.length && this.selectLine(queue[clamp(index < 0 ? 0 : index + step, 0, queue.length - 1)]);
  }

  findNextLine(previousLine) {
    const { queue } = this.state;
    const candidates = queue.filter((line) => !this.skippedKeys.has(getLineKey(line)));
    return candidates.find(({ turnIndex }) => turnIndex === previousLine.turnIndex) ?? candidates[0] ?? queue[0];
  }

  playLine() { if (this.line) this.player.play(this.line.start, this.line.end); }
  playBeforeSplit() { if (this.line) this.player.play(Math.max(this.line.start, this.splitTime - SPLIT_PREVIEW_SECONDS), this.splitTime); }
  playAfterSplit() { if (this.line) this.player.play(this.splitTime, Math.min(this.line.end, this.splitTime + SPLIT_PREVIEW_SECONDS)); }

  togglePlayback() {
    if (!this.line) return this.player.stop();
    const { isPlaying, currentTime } = this.player;
    if (isPlaying && currentTime > this.line.start && currentTime < this.line.end) this.setSplitTime(currentTime);
    this.player.toggleRange(this.line.start, this.line.end);
  }

  // Repeating the command plays the speaker's next sample. The selected line is no sample, unless it is the only one.
  playSample(index) {
    const samples = this.state.speakers[index]?.samples ?? [];
    const others = samples.filter(([start]) => start !== this.line?.start);
    const sample = others[(others.findIndex(([start]) => start === this.player.range[0]) + 1) % others.length] ?? samples[0];
    if (sample) this.player.play(...sample);
  }

  moveSplitTime(seconds) { this.setSplitTime(this.splitTime + seconds); }

  setSplitTime(time) {
    if (!this.line) return;
    this.splitTime = Math.round(1000 * clamp(time, this.line.start, this.line.end)) / 1000;
    this.cards.line.querySelector("#split-time").value = this.splitTime;
    this.cards.line.querySelector("output").textContent = formatTimestamp(this.splitTime);
  }

  // Sends a change. If another tab changed the state first, shows that state and rejects.
  async submit(path, edit, description) {
    try {
      this.setState(await requestState(path, { revision: this.state.revision, edit }));
      this.statusElement.textContent = `Saved: ${description}.`;
    } catch (error) {
      if (error.code !== "stale_revision") throw error;
      this.setState(await requestState("/api/state"));
      await this.selectLine(this.state.queue[0], false);
      throw error;
    }
  }

  async assign(speaker) {
    const { line } = this;
    if (!line || speaker == null) return;
    await this.submit("/api/edits", { kind: "relabel", turn_index: line.turnIndex, time: line.start, speaker },
      `${formatTimestamp(line.start)} is ${speaker}`);
    await this.selectLine(this.findNextLine(line));
  }

  accept() { return this.assign(this.line?.suggestion ?? this.line?.label); }
  reject() { return this.assign(this.line?.label); }
  assignByIndex(index) { return this.assign(this.labels[index]); }

  async acceptConfident() {
    const count = this.state.confident_count;
    if (!count) return;
    await this.submit("/api/accept-confident", undefined, `confident suggestions accepted (${count.toLocaleString()})`);
    await this.selectLine(this.findNextLine({}));
  }

  async assignByName() {
    if (this.line) await this.assign(await promptForName("Who says this line?", "A new name adds a speaker.", "Choose", this.labels));
  }

  async split() {
    const { line, splitTime: time } = this;
    if (!line) return;
    await this.submit("/api/edits", { kind: "split", turn_index: line.turnIndex, time }, `split at ${formatTimestamp(time)}`);
    await this.selectLine(line);
  }

  async rename(speaker = this.line?.label) {
    if (speaker == null) return;
    await this.relabel(speaker, await promptForName(`Rename ${speaker}`, "Another speaker's name merges the two.", "Rename", [], speaker));
  }

  async merge() {
    const { speaker, new_speaker: target } = this.state.merge ?? { speaker: this.line?.label };
    const targets = this.labels.filter((label) => label !== speaker);
    if (speaker == null || !targets.length) return;
    await this.relabel(speaker, await promptForSpeaker(`Merge ${speaker} into`, "Merge", targets, target));
  }

  async relabel(speaker, newSpeaker) {
    if (newSpeaker == null || newSpeaker === speaker) return;
    const isMerge = this.labels.includes(newSpeaker);
    await this.submit("/api/edits", { kind: "rename", speaker, new_speaker: newSpeaker },
      `${speaker} ${isMerge ? "merged into" : "renamed to"} ${newSpeaker}`);
    await this.selectLine(isMerge ? this.findNextLine({}) : this.line, isMerge);
  }

  async undo() {
    const edit = this.state.last_edit;
    if (!edit) return;
    await this.submit("/api/undo", undefined, "the last decision is undone");
    await this.selectLine(edit.kind === "rename" ? this.line : { turnIndex: edit.turn_index, start: edit.time ?? Infinity });
  }
}

const alertElement = createElement("p.notice.warning", { role: "alert", hidden: "" });
const editorContainer = createElement("main", {}, alertElement);
document.body.prepend(
  createElement("header", {}, createElement("span.logo", { "aria-hidden": "true" }), createElement("strong", {}, "dercast review")),
  editorContainer);
requestState("/api/state").then((state) => {
  document.title = `${state.id} · dercast review`;
  editorContainer.append(new Editor(state, alertElement).element);
}, (error) => Object.assign(alertElement, { textContent: error.message, hidden: false }));
