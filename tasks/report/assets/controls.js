// What cards and the torus share: lazy drawing and the movie player.

const FRAME_MILLISECONDS = 140;

export const pause = (milliseconds = 0) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Runs `draw` one call at a time; requests made meanwhile become one more call. `host` says when it is busy. */
export function queued(host, draw) {
  let running = null;
  let wanted = false;
  async function work() {
    host.ariaBusy = "true";
    try {
      while (wanted) {
        wanted = false;
        await draw();
      }
    } finally {
      running = null;
      host.ariaBusy = "false";
    }
  }
  return () => {
    wanted = true;
    running ??= work();
    return running;
  };
}

/** Calls `draw` whenever `host` comes near the screen, or changes its size there. Returns a call that draws only there. */
export function whenSeen(host, draw) {
  let near = false;
  const sight = (entries) => {
    near = entries.at(-1).isIntersecting;
    if (near) draw();
  };
  new IntersectionObserver(sight, { rootMargin: "200px" }).observe(host);
  const drawIfNear = () => near && draw();
  new ResizeObserver(() => pause(300).then(drawIfNear)).observe(host); // a passing size is not drawn
  return drawIfNear;
}

export class Player {
  constructor(host, draw) {
    this.bar = host.querySelector(".player");
    [this.button, this.slider, this.clock] = this.bar.children;
    this.draw = draw;
    this.playing = null;
    this.slider.addEventListener("input", draw);
    this.button.addEventListener("click", () => (this.playing ? this.stop() : this.play()));
  }

  /** Sets the frames to choose from, and returns the chosen one. */
  frameOf(labels) {
    this.bar.hidden = labels.length < 2;
    this.slider.max = Math.max(0, labels.length - 1);
    const frame = this.slider.valueAsNumber;
    this.clock.value = this.slider.ariaValueText = labels[frame] ?? "";
    return frame;
  }

  stop() {
    this.playing = null;
    this.button.textContent = "Play";
  }

  async play() {
    const turn = (this.playing = Symbol());
    this.button.textContent = "Pause";
    while (this.playing === turn) {
      const { top, bottom } = this.bar.closest(".card").getBoundingClientRect();
      if (!this.bar.offsetParent || bottom < 0 || top > innerHeight) return this.stop();
      this.slider.value = (this.slider.valueAsNumber + 1) % (Number(this.slider.max) + 1);
      await Promise.all([this.draw().then(() => pause(20)), pause(FRAME_MILLISECONDS)]);
    }
  }
}
