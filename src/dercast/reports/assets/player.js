// Plays time ranges of one recording. It plays the requested audio or says why it cannot.
// Dispatches "timeupdate" on every animation frame of playback, and "sourcechange" when `hasAudio` may have changed.

import { createElement } from "./dom.js";
import { formatTimestamp } from "./format.js";
import { wrapMp3InMp4 } from "./mp3.js";

const SEEK_TOLERANCE_SECONDS = 0.25;

export class Player extends EventTarget {
  // `source` is null, { blob }, or { url, seek_error, warning }. `seek_error` is how many seconds a browser's seek in
  // the file may be off, and `warning` says how the file differs from the audio that was analyzed.
  constructor(source) {
    super();
    Object.assign(this, { source, stopTime: Infinity, pendingRange: null, abortController: new AbortController() });
    this.element = createElement("audio", {
      controls: "", preload: "metadata", hidden: "",
      onloadedmetadata: () => this.handleMetadata(),
      onplay: () => this.trackPlayback(),
      ontimeupdate: () => this.handleTimeUpdate(), // Animation frames stop in a hidden tab; this event does not.
      onseeking: () => { if (Math.abs(this.currentTime - this.startTime) > SEEK_TOLERANCE_SECONDS) this.stopTime = Infinity; },
      onerror: () => (this.canDownload() ? this.download() : this.reportLoadFailure()),
    });
    this.message = createElement("span", { role: "status" });
    this.fileInput = createElement("input", {
      type: "file", "aria-label": "Audio file",
      onchange: ({ target }) => target.files.length && this.loadBlob(target.files[0]),
    });
    this.notice = createElement("p.notice", {}, this.message, this.fileInput);
    if (!source) this.showNotice("This report has no audio. To listen, choose the recording:", { offersFile: true });
    else if (source.blob) this.loadUrl(URL.createObjectURL(source.blob));
    else this.loadUrl(source.url);
  }

  get currentTime() { return this.element.currentTime; }
  get hasAudio() { return !this.element.hidden; }
  get seekError() { return this.element.src.startsWith("file:") || this.canDownload() ? this.source.seek_error : 0; }

  // Pages opened from file: URLs cannot read other files.
  canDownload() { return this.element.src.startsWith("http"); }

  loadUrl(url) {
    this.releaseUrl();
    Object.assign(this.element, { src: url, hidden: false });
    this.showNotice("");
    this.dispatchEvent(new Event("sourcechange"));
  }

  async loadBlob(blob) {
    this.loadUrl(URL.createObjectURL(await wrapMp3InMp4(blob)));
  }

  // A local copy is seekable even if the server ignores range requests.
  async download() {
    const { src } = this.element;
    this.releaseUrl();
    this.showNotice("Downloading the audio, to play it from the exact time…");
    try {
      const response = await fetch(src, { signal: this.abortController.signal });
      if (response.ok) await this.loadBlob(await response.blob());
      else this.reportLoadFailure();
    } catch {
      this.reportLoadFailure();
    }
  }

  handleMetadata() {
    if ((this.seekError || !this.getSeekableEnd()) && this.canDownload()) this.download();
    else if (this.pendingRange) this.play(...this.pendingRange);
  }

  reportLoadFailure() {
    this.element.hidden = true;
    this.pendingRange = null;
    this.showNotice("The audio is not at the linked path, or this browser cannot decode it. To listen, choose a copy:", { offersFile: true });
    this.dispatchEvent(new Event("sourcechange"));
  }

  // Shows `text` with the warnings that apply to the loaded audio for as long as it is loaded.
  showNotice(text, { offersFile = false } = {}) {
    const seekWarning = this.hasAudio && this.seekError &&
      `The audio may play up to ${this.seekError.toFixed(1)} s away from the time shown: browsers cannot seek exactly in a ` +
      "linked variable-bit-rate MP3. For exact playback, write the report with --embed-audio, or choose the file here:";
    this.message.textContent = [this.source?.warning, text, seekWarning].filter(Boolean).join(" ");
    this.fileInput.hidden = !offersFile && !seekWarning;
    this.notice.hidden = !this.message.textContent;
    this.notice.classList.toggle("warning", this.hasAudio && !this.notice.hidden);
  }

  getSeekableEnd() {
    const { seekable } = this.element;
    return seekable.length ? seekable.end(seekable.length - 1) : 0;
  }

  // Plays from `start` to `end`, in seconds, as soon as the audio has loaded.
  play(start, end = Infinity) {
    if (!this.hasAudio) return;
    this.pendingRange = this.element.readyState ? null : [start, end];
    if (this.pendingRange) return;
    if (start > this.getSeekableEnd()) {
      this.element.pause();
      this.showNotice(`This browser cannot seek to ${formatTimestamp(start)} in this file. Write the report with --embed-audio, or choose a WAV copy.`,
        { offersFile: true });
      return;
    }
    this.showNotice("");
    Object.assign(this, { startTime: start, stopTime: end });
    this.element.currentTime = start;
    this.resume();
  }

  // A rejection means that a later call interrupted this one, or is an error that `onerror` reports.
  resume() { this.element.play().catch(() => {}); }

  togglePlayback() {
    if (!this.element.paused) this.element.pause();
    else if (this.hasAudio) this.resume();
  }

  // Pauses or resumes the range if it is in progress, and otherwise plays it from its start.
  toggleRange(start, end) {
    if (start === this.startTime && end === this.stopTime && !this.element.ended) this.togglePlayback();
    else this.play(start, end);
  }

  trackPlayback() {
    this.handleTimeUpdate();
    if (!this.element.paused) requestAnimationFrame(() => this.trackPlayback());
  }

  handleTimeUpdate() {
    if (this.currentTime >= this.stopTime) {
      this.element.pause();
      this.stopTime = Infinity;
    }
    this.dispatchEvent(new Event("timeupdate"));
  }

  releaseUrl() {
    if (this.element.src.startsWith("blob:")) URL.revokeObjectURL(this.element.src);
    this.element.removeAttribute("src");
    this.element.load();
    this.stopTime = Infinity;
  }

  close() {
    this.abortController.abort();
    this.releaseUrl();
  }
}
