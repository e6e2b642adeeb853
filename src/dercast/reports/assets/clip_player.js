// A Player that loads each range as a clip of its own, so that playback starts and ends on exact samples.

import { Player } from "./player.js";

const MAX_CLIP_SECONDS = 120; // A longer range is played as consecutive clips.

export class ClipPlayer extends Player {
  // `fetchClip(start, end)` resolves to an audio Blob. `duration` is the recording's, in seconds.
  constructor(fetchClip, duration) {
    super(null);
    Object.assign(this, { fetchClip, duration, clipStart: 0, clipEnd: 0, range: [0, 0], requestCount: 0 });
    this.showNotice("");
    this.element.addEventListener("ended", () => this.clipEnd < this.range[1] && this.playClip(this.clipEnd));
  }

  get currentTime() { return this.clipStart + this.element.currentTime; }
  get isPlaying() { return !this.element.paused; }

  play(start, end = Infinity) {
    this.range = [start, Math.min(end, this.duration)];
    this.playClip(start);
  }

  stop() {
    this.requestCount++;
    this.element.pause();
    this.range = [0, 0];
  }

  toggleRange(start, end) {
    const isInProgress = start === this.range[0] && Math.min(end, this.duration) === this.range[1] && !this.element.ended;
    if (this.isPlaying || isInProgress) this.togglePlayback();
    else this.play(start, end);
  }

  async playClip(start) {
    const requestNumber = ++this.requestCount;
    const end = Math.min(this.range[1], start + MAX_CLIP_SECONDS);
    this.element.pause();
    if (end <= start) return this.showNotice("This range contains no audio.");
    try {
      const blob = await this.fetchClip(start, end);
      if (requestNumber !== this.requestCount) return;
      Object.assign(this, { clipStart: start, clipEnd: end });
      this.loadUrl(URL.createObjectURL(blob));
      this.resume();
    } catch (error) {
      this.showNotice(`The audio cannot be loaded. ${error.message}`);
    }
  }

  reportLoadFailure() { this.showNotice("This browser cannot play the audio."); }
}
