/** Runs in the page before its own script, and notes in `labelFaults` each text on a canvas that is cut or covered. */
export function watchLabels() {
  window.labelFaults = [];
  const written = new WeakMap();
  const context = CanvasRenderingContext2D.prototype;
  const { fillText, scale } = context;
  // Each drawing starts by setting its scale.
  context.scale = function (...factors) {
    written.set(this, []);
    scale.apply(this, factors);
  };
  context.fillText = function (text, x, y) {
    const size = this.measureText(text);
    const [left, right] = [x - size.actualBoundingBoxLeft, x + size.actualBoundingBoxRight];
    const [top, bottom] = [y - size.actualBoundingBoxAscent, y + size.actualBoundingBoxDescent];
    const [width, height] = [this.canvas.width / devicePixelRatio, this.canvas.height / devicePixelRatio];
    if (left < -1 || top < -1 || right > width + 1 || bottom > height + 1) window.labelFaults.push(`cut: ${text}`);
    for (const other of written.get(this)) {
      const overlap = other.left < right && left < other.right && other.top + 1 < bottom && top + 1 < other.bottom;
      if (overlap) window.labelFaults.push(`overlap: ${text} and ${other.text}`);
    }
    written.get(this).push({ text, left, right, top, bottom });
    fillText.call(this, text, x, y);
  };
}
